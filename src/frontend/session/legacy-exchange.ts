import type { Settle } from "../../protocol/call.ts";
import { RPC } from "../../protocol/eras.ts";
import { failure, type Outcome, readError } from "../../protocol/outcome.ts";
import { missingCapability, type Question } from "../../protocol/question.ts";
import { decodeString, encode, joinMembers, type Members } from "../../protocol/raw.ts";
import { membersOf } from "../../protocol/split.ts";
import { delay } from "../../system/clock.ts";
import { asObject, type JsonObject } from "../../system/json.ts";
import { Exchange, isLoudEnough, type Leg } from "./exchange.ts";
import type { LegacyClient } from "./legacy-client.ts";
import { wrapOutput } from "./legacy-output.ts";

const MAX_ROUNDS = 32;
/** A round with no question only asks us to come back. */
const EMPTY_ROUND_MS = 250;

function lacking(capabilities: JsonObject): string {
  return `The backend needs a client that supports ${Object.keys(capabilities).join(" and ") || "more"}, and this one does not.`;
}

/** A legacy client's request. A modern backend's rounds of questions happen behind it. */
export class LegacyExchange extends Exchange {
  private openQuestions = 0;
  private rounds = 0;

  constructor(
    private readonly client: LegacyClient,
    leg: Leg,
    method: string,
    params: Members,
    meta: Members | undefined,
  ) {
    super(leg, method, params, meta);
  }

  get capabilities(): JsonObject {
    return this.client.capabilities;
  }

  get clientInfo(): JsonObject | undefined {
    return this.client.info;
  }

  get logLevel(): string | undefined {
    return this.client.logLevel;
  }

  get isAsked(): boolean {
    return this.openQuestions > 0;
  }

  log(params: Members): void {
    if (isLoudEnough(params, this.logLevel)) this.notify("notifications/message", params);
  }

  tell(method: string, params: Members): void {
    if (this.leg) this.notify(method, params);
    else this.client.tell(method, params);
  }

  ask(question: Question, answer: Settle): () => void {
    this.openQuestions++;
    let isOpen = true;
    const close = (): void => {
      if (isOpen) this.openQuestions--;
      isOpen = false;
    };
    const answered: Settle = (outcome) => {
      close();
      answer(outcome);
    };
    const withdraw = this.client.ask(question, answered, (text) => (this.leg?.outlet ?? this.client).send(text));
    return () => {
      close();
      withdraw();
    };
  }

  readonly settle = (outcome: Outcome): void => {
    const { leg } = this;
    if (!leg) return;
    if (outcome.kind === "input") return void this.gatherInput(leg, outcome.result);
    if (outcome.kind === "error") return this.answer(this.explained(outcome));
    wrapOutput(outcome.result, () => leg.peer.surface.tool(decodeString(this.params.get("name")) ?? "", this.owner));
    this.answer(outcome);
  };

  /** A legacy client does not know the modern code for a missing capability. */
  private explained(outcome: Extract<Outcome, { kind: "error" }>): Outcome {
    const { code, message, data } = readError(outcome.error);
    if (code !== RPC.missingCapability) return outcome;
    return failure(RPC.internal, `${lacking(asObject(asObject(data).requiredCapabilities))} ${message}`, data);
  }

  /** https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/mrtr, done on the client's behalf. */
  private async gatherInput({ peer }: Leg, result: Members): Promise<void> {
    if (++this.rounds > MAX_ROUNDS)
      return this.answer(failure(RPC.internal, `The backend still wanted input after ${MAX_ROUNDS} rounds.`));
    const requests = [...(membersOf(result.get("inputRequests")) ?? [])].map(([key, raw]) => {
      const request = membersOf(raw);
      const question = {
        method: decodeString(request?.get("method")) ?? "",
        params: membersOf(request?.get("params")) ?? new Map(),
      };
      return { key, question };
    });
    const missing = requests.map(({ question }) => missingCapability(question, this.capabilities)).find(Boolean);
    if (missing) return this.answer(failure(RPC.internal, lacking(missing)));

    const responses: Members = new Map();
    if (requests.length === 0) await delay(EMPTY_ROUND_MS);
    for (const { key, question } of requests) {
      // 2025-11-25 requires an id on a URL elicitation, and the modern era has none.
      if (question.params.get("mode") === '"url"') question.params.set("elicitationId", encode(crypto.randomUUID()));
      const outcome = await new Promise<Outcome>((answered) => {
        this.abort = this.ask(question, answered);
      });
      this.abort = undefined;
      if (outcome.kind === "error") return this.answer(outcome);
      responses.set(key, joinMembers(outcome.result));
    }
    if (this.isCancelled) return;
    const params = new Map(this.params);
    const state = result.get("requestState");
    if (responses.size > 0) params.set("inputResponses", joinMembers(responses));
    if (state !== undefined) params.set("requestState", state);
    this.run(peer.surface.handle, params);
  }
}
