import { byteLength, type Raw } from "../../protocol/raw.ts";
import { elapsedMs } from "../../system/clock.ts";
import { Session } from "../session/session.ts";
import type { Bearer } from "./access.ts";
import { Channel, type Client } from "./channel.ts";
import type { Endpoint } from "./endpoints.ts";
import type { Visit } from "./visit.ts";

/** What is kept for a client that has no stream open. The oldest messages give way. */
const MAX_KEPT_BYTES = 256 << 10;
const MAX_STREAMS = 4;

/** A legacy client's session, which belongs to the token and the path that opened it. */
export class HttpSession implements Client {
  readonly session: Session;
  readonly bearer: Bearer;
  readonly endpoint: Endpoint;
  lastSeen = elapsedMs();
  private readonly channels = new Set<Channel>();
  /** The GET streams, the newest last: an older one may be dead without our knowing yet. */
  private streams: Channel[] = [];
  private kept: Raw[] = [];
  private keptBytes = 0;

  /** `isSse` marks a session of HTTP+SSE, whose one stream carries answers too. */
  constructor(
    readonly id: string,
    { bearer, endpoint, surface, shared }: Visit,
    readonly isSse: boolean,
  ) {
    this.bearer = bearer;
    this.endpoint = endpoint;
    this.session = new Session(surface, shared.pool, { send: this.send, era: isSse ? undefined : "legacy" });
  }

  get isConnected(): boolean {
    return this.channels.size > 0;
  }

  /** Takes the messages that no response is there to carry. */
  readonly send = (message: Raw): void => {
    const stream = this.streams.at(-1);
    if (stream) return stream.event(message);
    this.kept.push(message);
    this.keptBytes += byteLength(message);
    while (this.keptBytes > MAX_KEPT_BYTES) this.keptBytes -= byteLength(this.kept.shift() as Raw);
  };

  openStream({ res, shared }: Visit): Channel {
    const stream = new Channel(res, shared.traffic, this);
    stream.startStream();
    if (this.streams.push(stream) > MAX_STREAMS) this.streams.shift()?.end();
    for (const message of this.kept.splice(0)) stream.event(message);
    this.keptBytes = 0;
    return stream;
  }

  opened(channel: Channel): void {
    this.channels.add(channel);
  }

  closed(channel: Channel): void {
    this.channels.delete(channel);
    if (this.streams.includes(channel)) this.streams = this.streams.filter((stream) => stream !== channel);
    this.lastSeen = elapsedMs();
  }

  close(): void {
    this.session.close();
    for (const stream of this.streams) stream.end();
  }
}
