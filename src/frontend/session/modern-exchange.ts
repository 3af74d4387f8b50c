import { MODERN_ERRORS } from "../../backend/modern.ts";
import type { InputRound, Settle } from "../../protocol/call.ts";
import { META, RPC } from "../../protocol/eras.ts";
import { dropMeta, setMeta } from "../../protocol/meta.ts";
import {
  type Failure,
  failure,
  type InputRequired,
  isFailure,
  type Outcome,
  type RoundOutcome,
  readError,
  recode,
  type Success,
} from "../../protocol/outcome.ts";
import { type Question, requiredCapabilitiesOf, undeliverable } from "../../protocol/question.ts";
import { decode, enclose, encode, joinMembers, type Members } from "../../protocol/raw.ts";
import { createRequestState } from "../../protocol/request-state.ts";
import { membersOf } from "../../protocol/split.ts";
import type { JsonObject } from "../../system/json.ts";
import { PRODUCT } from "../../system/product.ts";
import { Exchange, meetsLogLevel, type PendingRequest } from "./exchange.ts";
import { HeldCalls } from "./held-calls.ts";
import { listNameOf } from "./lists.ts";
import type { ClientMeta } from "./modern-meta.ts";

const MAY_ASK = new Set(["tools/call", "resources/read", "prompts/get"]);
const ENDED = "The request ended before the client answered.";
/** Codes that the modern era reserves. From a legacy backend they mean something else, so they are not passed on. */
const RESERVED_CODES = [...MODERN_ERRORS, RPC.urlElicitationRequired];

export const heldCalls = new HeldCalls<ModernExchange>();

const serverInfos = new WeakMap<object, { info: string; meta: string }>();

/** An endpoint's `serverInfo`, alone and as a whole `_meta`. Every result carries it, so it is encoded once. */
function describeServer(endpoint: { name: string }): { info: string; meta: string } {
  let texts = serverInfos.get(endpoint);
  if (!texts) {
    const info = { name: endpoint.name, version: PRODUCT.version };
    texts = { info: encode(info), meta: encode({ [META.serverInfo]: info }) };
    serverInfos.set(endpoint, texts);
  }
  return texts;
}

function isCacheable(method: string): boolean {
  // The common case skips the search of the lists.
  if (method === "tools/call") return false;
  return method === "resources/read" || method === "server/discover" || listNameOf(method) !== undefined;
}

/** A modern client's request. When there are questions, the call is held until the client retries with answers. */
export class ModernExchange extends Exchange {
  readonly era = "modern";
  /** Set while the client has a modern backend's round to answer. */
  private resumeRound: ((params: Members) => void) | undefined;
  private questions: Map<string, { question: Question; answer: Settle; isSent?: boolean }> | undefined;
  private questionCount = 0;
  /** True from an `input_required` answer until the client's retry. */
  private isHeld = false;
  private missing: JsonObject | undefined;
  /** The call's outcome, if it came while the client was answering. */
  private earlyOutcome: Outcome | undefined;

  get isAsked(): boolean {
    return this.resumeRound !== undefined || (this.questions?.size ?? 0) > 0;
  }

  log(params: Members): void {
    if (this.logLevel !== undefined && meetsLogLevel(params, this.logLevel))
      this.notify("notifications/message", params);
  }

  /** Drops the notification, since a modern client gets only those that its request asked for. */
  sendNotification(): void {}

  reportMissing(capabilities: JsonObject): void {
    this.missing = { ...this.missing, ...capabilities };
  }

  ask(question: Question, answer: Settle): () => void {
    const hasEnded = !this.pending && !this.isHeld;
    if (hasEnded || !MAY_ASK.has(this.method)) {
      answer(undeliverable(hasEnded ? ENDED : `The client cannot be asked anything during ${this.method}.`));
      return () => {};
    }
    const key = `input-${++this.questionCount}`;
    this.questions ??= new Map();
    this.questions.set(key, { question, answer });
    // Questions that the backend sent together go to the client together.
    setImmediate(() => this.sendQuestions());
    return () => this.questions?.delete(key);
  }

  relayRound(round: InputRound, resume: (params: Members) => void): boolean {
    if (!this.pending || !MAY_ASK.has(this.method)) return false;
    this.resumeRound = resume;
    this.requireInput(this.pending, round.result, createRequestState(round));
    return true;
  }

  /** Goes on with the client's retry. A question that it left unanswered is asked again. */
  resume(client: ClientMeta, pending: PendingRequest, params: Members, meta: Members | undefined): void {
    const { resumeRound } = this;
    this.client = client;
    this.meta = meta;
    this.resumeRound = undefined;
    this.isHeld = false;
    this.attach(pending);
    if (resumeRound && !this.earlyOutcome) return resumeRound(params);
    for (const [key, response] of membersOf(params.get("inputResponses")) ?? []) {
      const asked = this.questions?.get(key);
      const result = membersOf(response);
      // Keys can be guessed, and a question that came up while the client was away has not been shown to anyone.
      if (!asked?.isSent || !result) continue;
      this.questions?.delete(key);
      asked.answer({ kind: "result", result });
    }
    if (this.earlyOutcome) this.settle(this.earlyOutcome);
    else this.sendQuestions();
  }

  override cancel(reason?: string): void {
    this.isHeld = false;
    super.cancel(reason);
    this.refuseQuestions();
  }

  readonly settle = (outcome: Outcome): void => {
    const { pending } = this;
    this.earlyOutcome = pending ? undefined : outcome;
    if (!pending) return;
    // A refused question is blamed only if the call failed. A result is passed on as it is.
    if (this.missing && isFailure(outcome)) this.failForLackOf(this.missing, outcome);
    else if (outcome.kind === "error") this.fail(outcome);
    // A backend may finish without waiting for its question, as with roots at its start. It still gets the answer.
    else if (this.isAsked) {
      this.earlyOutcome = outcome;
      this.sendQuestions();
    } else this.answer(this.toModernForm(pending, outcome));
  };

  private toModernForm({ peer }: PendingRequest, outcome: Success | InputRequired): RoundOutcome {
    const { result } = outcome;
    result.set("resultType", outcome.kind === "input" ? '"input_required"' : '"complete"');
    if (outcome.kind === "result") {
      if (isCacheable(this.method)) result.set("ttlMs", "0").set("cacheScope", '"private"');
      for (const [hint, value] of outcome.cache ?? []) result.set(hint, value);
    }
    const { info, meta } = describeServer(peer.endpoint);
    if (result.has("_meta")) setMeta(result, META.serverInfo, info);
    else result.set("_meta", meta);
    return outcome;
  }

  private failForLackOf(requiredCapabilities: JsonObject, outcome: Outcome): void {
    this.refuseQuestions();
    const said = decode(outcome.kind === "error" ? outcome.error : joinMembers(outcome.result));
    const message = `The backend needs a client that supports ${Object.keys(requiredCapabilities).join(" and ")}.`;
    this.answer(failure(RPC.missingCapability, message, { requiredCapabilities, backendAnswer: said }));
  }

  private fail(outcome: Failure): void {
    this.refuseQuestions();
    const { code } = readError(outcome.error);
    const withCode = (modern: number): Failure => ({ kind: "error", error: recode(outcome.error, modern) });
    if (RESERVED_CODES.includes(code) && !requiredCapabilitiesOf(outcome.error)) this.answer(withCode(RPC.internal));
    else this.answer(code === RPC.resourceNotFound ? withCode(RPC.invalidParams) : outcome);
  }

  private sendQuestions(): void {
    const { pending, questions } = this;
    if (!pending || !questions?.size) return;
    const requests: Members = new Map();
    for (const [key, asked] of questions) {
      const { question } = asked;
      asked.isSent = true;
      question.params.delete("elicitationId");
      dropMeta(question.params, "progressToken");
      requests.set(key, enclose(`{"method":${encode(question.method)},"params":`, joinMembers(question.params), "}"));
    }
    this.requireInput(pending, new Map([["inputRequests", joinMembers(requests)]]), createRequestState());
  }

  /** Answers `input_required`, and holds the call until the client retries with `state`. */
  private requireInput(pending: PendingRequest, result: Members, state: string): void {
    const { peer, id } = pending;
    heldCalls.hold(state, this, { peer, id, method: this.method, params: this.params });
    this.isHeld = true;
    this.answer(this.toModernForm(pending, { kind: "input", result: result.set("requestState", encode(state)) }));
  }

  private refuseQuestions(): void {
    const open = [...(this.questions?.values() ?? [])];
    this.questions = undefined;
    for (const { answer } of open) answer(undeliverable(ENDED));
  }
}
