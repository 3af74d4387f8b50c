import type { Call, InputRound, Settle } from "../protocol/call.ts";
import { RPC } from "../protocol/eras.ts";
import { type Failure, failure, type InputRequired } from "../protocol/outcome.ts";
import {
  describeMissing,
  findMissingCapability,
  QUESTION_METHODS,
  type Question,
  urlElicitationsOf,
} from "../protocol/question.ts";
import { decodeString, encode, joinMembers, type Members } from "../protocol/raw.ts";
import { hasOwnState, readBackendState } from "../protocol/request-state.ts";
import { membersOf } from "../protocol/split.ts";

// Some backends ask a question by ending the request and having it sent again with the answer. Those rounds are made
// here, below the pipeline, so that every rule sees one call with one outcome.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/mrtr

const MAX_ROUNDS = 32;
/** The pause after a round that has no question and only asks us to come back. */
const EMPTY_ROUND_MS = 250;

type Resend = (call: Call) => void;

export function refuseRequestState(): Failure {
  return failure(RPC.invalidParams, "This requestState is unknown, used or expired. Start the request again.");
}

function withoutRound(params: Members): Members {
  return new Map([...params].filter(([key]) => key !== "requestState" && key !== "inputResponses"));
}

/** Prepares a retry whose earlier round another proxy process served. Only the backend that asked gets the state and answers. */
export function restoreBackendState(call: Call, server: string): Call {
  if (!hasOwnState(call.params)) return call;
  const asker = readBackendState(call.params);
  if (asker?.server !== server) return { ...call, params: withoutRound(call.params) };
  const params = new Map(call.params);
  if (typeof asker.state === "string") params.set("requestState", encode(asker.state));
  else params.delete("requestState");
  return { ...call, params };
}

export function readQuestions(result: Members): Map<string, Question> {
  const questions = new Map<string, Question>();
  for (const [key, raw] of membersOf(result.get("inputRequests")) ?? []) {
    const request = membersOf(raw);
    const method = decodeString(request?.get("method")) ?? "";
    questions.set(key, { method, params: membersOf(request?.get("params")) ?? new Map() });
  }
  return questions;
}

/** Asks the questions together, and gives the answers by key. The first error withdraws the rest and fails the call. */
export function askAll(
  call: Call,
  questions: Map<string, Question>,
  answered: (answers: Members) => void,
  fail: Settle,
): void {
  const { context, cancel, rounds = 0 } = call;
  if (rounds >= MAX_ROUNDS)
    return fail(failure(RPC.internal, `The backend still wanted input after ${MAX_ROUNDS} rounds.`));
  for (const question of questions.values()) {
    if (!QUESTION_METHODS.has(question.method))
      return fail(failure(RPC.internal, "The backend asked for a kind of input that does not exist."));
    const missing = findMissingCapability(question, context.capabilities);
    if (!missing) continue;
    context.reportMissing?.(missing);
    return fail(failure(RPC.internal, describeMissing(missing)));
  }
  const answers: Members = new Map();
  const withdrawals: (() => void)[] = [];
  let isOver = false;
  const finish = (then?: () => void): void => {
    if (isOver) return;
    isOver = true;
    cancel.abort = undefined;
    for (const withdraw of withdrawals) withdraw();
    then?.();
  };
  cancel.abort = () => finish();
  if (questions.size === 0) setTimeout(() => finish(() => answered(answers)), EMPTY_ROUND_MS);
  for (const [key, question] of questions) {
    const withdraw = context.ask(question, (outcome) => {
      if (outcome.kind === "error") return finish(() => fail(outcome));
      answers.set(key, joinMembers(outcome.result));
      if (answers.size === questions.size) finish(() => answered(answers));
    });
    if (isOver) return withdraw();
    withdrawals.push(withdraw);
  }
}

function answerRound(call: Call, round: InputRound, resend: Resend, settle: Settle): void {
  const params = withoutRound(call.params);
  const state = round.result.get("requestState");
  if (state !== undefined) params.set("requestState", state);
  const isRelayed = call.context.relayRound?.(round, (retry) => {
    const responses = retry.get("inputResponses");
    if (responses !== undefined) params.set("inputResponses", responses);
    resend({ ...call, params });
  });
  if (isRelayed) return;
  const answered = (answers: Members): void => {
    if (answers.size > 0) params.set("inputResponses", joinMembers(answers));
    resend({ ...call, params, rounds: (call.rounds ?? 0) + 1 });
  };
  askAll(call, readQuestions(round.result), answered, settle);
}

/** Resends the call once the user has opened the backend's URLs. This error means that nothing ran. */
function elicitThenResend(call: Call, elicitations: Question[], resend: Resend, settle: Settle): void {
  const answered = (answers: Members): void => {
    const isAccepted = [...answers.values()].every((answer) => membersOf(answer)?.get("action") === '"accept"');
    if (isAccepted) resend({ ...call, rounds: (call.rounds ?? 0) + 1 });
    else settle(failure(RPC.internal, "The request needs a step at a URL, which the user did not accept."));
  };
  askAll(call, new Map(elicitations.map((question, i) => [String(i), question])), answered, settle);
}

/** Gets the input that a backend's answer asks for and sends the call again. Any other error settles the call. */
export function continueCall(
  call: Call,
  server: string,
  answer: InputRequired | Failure,
  resend: Resend,
  settle: Settle,
): void {
  if (answer.kind === "input") return answerRound(call, { server, result: answer.result }, resend, settle);
  // A legacy client knows the error that asks for URL elicitations, and retries by itself.
  const elicitations = call.context.era === "modern" ? urlElicitationsOf(answer.error) : [];
  if (elicitations.length > 0) elicitThenResend(call, elicitations, resend, settle);
  else settle(answer);
}
