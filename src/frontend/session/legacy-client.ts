import type { Audience, Settle } from "../../protocol/call.ts";
import { RPC } from "../../protocol/eras.ts";
import { type Id, notificationText, requestText } from "../../protocol/message.ts";
import { failure, type Outcome } from "../../protocol/outcome.ts";
import type { Question } from "../../protocol/question.ts";
import type { Members, Raw } from "../../protocol/raw.ts";
import type { JsonObject } from "../../system/json.ts";
import { isLoudEnough } from "./exchange.ts";

/** A legacy client as something that can be asked and told things, within a call or outside one. */
export class LegacyClient implements Audience {
  capabilities: JsonObject = {};
  info: JsonObject | undefined;
  logLevel: string | undefined;
  private readonly asked = new Map<Id, Settle>();
  private nextId = 1;
  private isClosed = false;

  /** `send` takes the messages that belong to no request. */
  constructor(readonly send: (message: Raw) => void) {}

  log(params: Members): void {
    if (isLoudEnough(params, this.logLevel)) this.tell("notifications/message", params);
  }

  tell(method: string, params?: Members): void {
    if (!this.isClosed) this.send(notificationText(method, params));
  }

  ask({ method, params }: Question, answer: Settle, send: (message: Raw) => void = this.send): () => void {
    const id = String(this.nextId++);
    this.asked.set(id, answer);
    if (this.isClosed) this.close();
    else send(requestText(id, method, params));
    return () => {
      if (this.asked.delete(id)) send(notificationText("notifications/cancelled", new Map([["requestId", id]])));
    };
  }

  /** False when no question of ours has this id. */
  answered(id: Id | undefined, outcome: Outcome): boolean {
    const answer = id === undefined ? undefined : this.asked.get(id);
    this.asked.delete(id as Id);
    answer?.(outcome);
    return answer !== undefined;
  }

  close(): void {
    this.isClosed = true;
    for (const id of [...this.asked.keys()]) this.answered(id, failure(RPC.internal, "The client has gone."));
  }
}
