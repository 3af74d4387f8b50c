import type { JsonObject } from "../system/json.ts";
import type { CallerSecret } from "../system/secrets.ts";
import type { Cancellation } from "./cancellation.ts";
import type { Tool } from "./catalog.ts";
import type { Era } from "./eras.ts";
import type { Outcome } from "./outcome.ts";
import type { Question } from "./question.ts";
import type { Members } from "./raw.ts";

/** Who makes a call, as the proxy knows it and not as the client claims. One caller is always the same object. */
export interface Caller {
  readonly name: string;
  readonly door: "stdio" | "http" | "daemon" | "shell" | "admin" | "internal";
  /** Set for a person of the HTTP service. It spans all their sessions and tokens, and owns their `isolate` processes. */
  readonly personSession?: ClientSession;
  /** The values for `${header:…}` that this caller has sent, while they are in use. */
  secrets?: Set<CallerSecret>;
}

/** The state that a client's requests share: a legacy session, a stdio connection, or a modern HTTP client's token. */
export interface ClientSession {
  readonly caller: Caller;
  /** Set for a legacy client, which can be sent questions and notifications outside a call. */
  readonly channel: ClientChannel | undefined;
  /** Run once when the session ends. */
  readonly onClose: Set<() => void>;
  /** True once a modern client has asked to hear of changes. */
  hasListened?: boolean;
}

export type Settle = (outcome: Outcome) => void;

/** Where a backend's logs and questions go. */
export interface ClientChannel {
  readonly capabilities: JsonObject;
  readonly clientInfo?: JsonObject;
  /** The lowest severity that the client wants, if it named one. */
  readonly logLevel: string | undefined;
  log(params: Members): void;
  /** Returns a function that withdraws the question. */
  ask(question: Question, answer: Settle): () => void;
  /** Reports that a question was refused because the client did not declare these capabilities. */
  reportMissing?(capabilities: JsonObject): void;
  /** Passes on a legacy notification that has no other route, such as the end of a URL elicitation. */
  sendNotification(method: string, params: Members): void;
}

/** A modern backend's `input_required` result. */
export interface InputRound {
  server: string;
  result: Members;
}

/** The client's end of one request. Every call that the request leads to shares it. */
export interface RequestContext extends ClientChannel {
  readonly session: ClientSession;
  /** Identifies the client. Two requests share it only when they are known to come from the same one. */
  readonly connection: object;
  readonly era: Era;
  /** The request's `_meta`, without the progress token and the keys that belong to an era. */
  readonly meta: Members | undefined;
  /** The tool, prompt or resource that the request names, as the client spelt it. */
  readonly subject?: string;
  /** For a request that the proxy makes for a client: that client's, which decides the era but is asked nothing. */
  readonly onBehalfOf?: RequestContext;
  readonly wantsProgress: boolean;
  /** True while the client has a question to answer for this request. */
  readonly isAsked: boolean;
  progress(params: Members): void;
  /**
   * Gives a round to a modern client as the backend wrote it, and calls `resume` with the client's `inputResponses`.
   * Where this is absent or returns false, the round's questions go through `ask` one by one.
   */
  relayRound?(round: InputRound, resume: (params: Members) => void): boolean;
}

/** A request, independent of era and transport. */
export interface Call {
  method: string;
  /** Without `_meta`. A step that changes them makes a copy, because a client's retry is compared with the original. */
  params: Members;
  context: RequestContext;
  cancel: Cancellation;
  /** For a tool call on its way to a backend: that backend's own definition. */
  tool?: Tool;
  /** True when the proxy will run a task that the backend answers with. */
  acceptsTask?: boolean;
  /** How many rounds of questions the proxy has put to the client for this call. */
  rounds?: number;
  /** The highest progress value that the client has been sent. */
  progress?: number;
}

/**
 * Handlers take a callback and return no promise, so that a relayed call costs no turn of the microtask queue. `settle`
 * runs at most once, and need not run after the call is cancelled.
 */
export type Handler<Request = Call> = (call: Request, settle: Settle) => void;
