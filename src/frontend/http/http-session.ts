import type { ServerResponse } from "node:http";
import type { Pool } from "../../backend/pool.ts";
import type { Raw } from "../../protocol/raw.ts";
import type { ServerEndpoint } from "../../server/group-server.ts";
import { elapsedMs } from "../../system/clock.ts";
import { ClientConnection } from "../session/connection.ts";
import { Backlog } from "./backlog.ts";
import type { Admission, Credential } from "./credential.ts";
import type { McpPath } from "./mcp-paths.ts";
import { Replays } from "./replays.ts";
import { type HttpPeer, type OpenResponses, ResponseStream } from "./response-stream.ts";

const MAX_STREAMS = 4;

/** What a session needs of a request that opens or resumes it. */
export interface SessionRequest {
  res: ServerResponse;
  credential: Credential;
  mcpPath: McpPath;
  endpoint: ServerEndpoint;
  service: { pool: Pool; responses: OpenResponses; isDraining: boolean };
}

/** A legacy client's session, which belongs to the token's holder and the path that opened it. */
export class HttpSession implements HttpPeer, Admission {
  readonly connection: ClientConnection;
  /** The longest-lived token that has been used in the session. */
  credential: Credential;
  readonly mcpPath: McpPath;
  readonly replays = new Replays();
  lastSeen = elapsedMs();
  private openStreams = 0;
  /** The GET streams. Messages go to the last, because an older one may have been dropped without our noticing. */
  private streams: ResponseStream[] = [];
  private missed: Backlog | undefined;

  /** `isSse` marks a session of HTTP+SSE, whose one stream carries answers too. */
  constructor(
    readonly id: string,
    { credential, mcpPath, endpoint, service }: SessionRequest,
    readonly isSse: boolean,
  ) {
    this.credential = credential;
    this.mcpPath = mcpPath;
    this.connection = new ClientConnection(endpoint, service.pool, {
      caller: credential.holder.caller,
      send: this.send,
      era: isSse ? undefined : "legacy",
    });
  }

  get isConnected(): boolean {
    return this.openStreams > 0;
  }

  /** Takes the messages that belong to no open request, and queues them while there is no stream. */
  readonly send = (message: Raw): void => {
    const stream = this.streams.at(-1);
    if (stream) return stream.event(message);
    this.missed ??= new Backlog();
    this.missed.add(message);
  };

  /** Notes a request in the session, whose token may be a renewed one. */
  touch(credential: Credential): this {
    const known = this.credential;
    this.lastSeen = elapsedMs();
    if (credential.expiresAt >= known.expiresAt || !known.currentGroups()) this.credential = credential;
    return this;
  }

  /** A stream that the client can open again lasts only as long as the token that opened it. */
  createStream({ res, service, credential }: SessionRequest): ResponseStream {
    return new ResponseStream(res, service.responses, this, this.isSse ? this : { credential, mcpPath: this.mcpPath });
  }

  openStream(request: SessionRequest): ResponseStream {
    const stream = this.createStream(request);
    stream.startStream();
    if (this.streams.push(stream) > MAX_STREAMS) this.streams.shift()?.end();
    for (const [message] of this.missed?.after(0) ?? []) stream.event(message);
    this.missed = undefined;
    return stream;
  }

  opened(): void {
    this.openStreams++;
  }

  closed(ended: ResponseStream): void {
    this.openStreams--;
    if (this.streams.includes(ended)) this.streams = this.streams.filter((stream) => stream !== ended);
    this.lastSeen = elapsedMs();
  }

  close(): void {
    this.connection.close();
    for (const stream of this.streams) stream.end();
  }
}
