import type { Raw } from "../../protocol/raw.ts";
import { elapsedMs } from "../../system/clock.ts";
import { Session } from "../session/session.ts";
import type { Bearer } from "./access.ts";
import { Backlog } from "./backlog.ts";
import { Channel, type Client } from "./channel.ts";
import type { Endpoint } from "./endpoints.ts";
import { Replays } from "./replays.ts";
import type { Visit } from "./visit.ts";

const MAX_STREAMS = 4;

/** A legacy client's session, which belongs to the token and the path that opened it. */
export class HttpSession implements Client {
  readonly session: Session;
  readonly bearer: Bearer;
  readonly endpoint: Endpoint;
  readonly replays = new Replays();
  lastSeen = elapsedMs();
  private openChannels = 0;
  /** The GET streams, the newest last: an older one may be dead without our knowing yet. */
  private streams: Channel[] = [];
  private missed: Backlog | undefined;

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
    return this.openChannels > 0;
  }

  /** Takes the messages that no response is there to carry. */
  readonly send = (message: Raw): void => {
    const stream = this.streams.at(-1);
    if (stream) return stream.event(message);
    this.missed ??= new Backlog();
    this.missed.add(message);
  };

  openStream({ res, shared }: Visit): Channel {
    const stream = new Channel(res, shared.traffic, this);
    stream.startStream();
    if (this.streams.push(stream) > MAX_STREAMS) this.streams.shift()?.end();
    for (const [message] of this.missed?.after(0) ?? []) stream.event(message);
    this.missed = undefined;
    return stream;
  }

  opened(): void {
    this.openChannels++;
  }

  closed(channel: Channel): void {
    this.openChannels--;
    if (this.streams.includes(channel)) this.streams = this.streams.filter((stream) => stream !== channel);
    this.lastSeen = elapsedMs();
  }

  close(): void {
    this.session.close();
    for (const stream of this.streams) stream.end();
  }
}
