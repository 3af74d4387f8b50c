import type { Call, Settle } from "../protocol/call.ts";
import { Cancellation } from "../protocol/cancellation.ts";
import { META, RPC } from "../protocol/eras.ts";
import { createLocalContext } from "../protocol/local-call.ts";
import type { Id } from "../protocol/message.ts";
import { dropMeta } from "../protocol/meta.ts";
import { type Failure, faultOutcome, type Outcome, type RoundOutcome, readError, recode } from "../protocol/outcome.ts";
import { decodeString, encode, encodeMembers, joinMembers, type Members, type Raw } from "../protocol/raw.ts";
import { membersOf } from "../protocol/split.ts";
import { toTimerMs } from "../system/clock.ts";
import { type ErrorCode, ProxyError } from "../system/error.ts";
import { asObject, type JsonObject } from "../system/json.ts";
import type { Attribution } from "./attribution.ts";
import type { Connection, RunningTask } from "./connection.ts";
import { askAll, readQuestions } from "./rounds.ts";

// A backend may answer a tool call with a task to poll. The task is run here, below the pipeline, so that clients and
// rules see one call with one outcome.
// https://modelcontextprotocol.io/specification/2025-11-25/basic/utilities/tasks
// https://modelcontextprotocol.io/extensions/tasks/overview

const DEFAULT_POLL_MS = 1000;
const SHORTEST_POLL_MS = 20;
/** Asking about a task repeats no work, so a request that fails is retried, this many times in a row. */
const MAX_RETRIES = 4;
/** Progress must increase. A status message adds this little, to stay below the backend's own next figure. */
const STATUS_STEP = 0.001;

/** The running backend that a task belongs to. */
export interface TaskHost {
  readonly connection: Connection;
  readonly attribution: Attribution;
  readonly config: { name: string; callTimeout: number; forwardRoots: boolean };
  /** The capabilities that the backend declared. */
  readonly capabilities: JsonObject;
}

/** Follows one task from its creation to the call's outcome. */
class TaskPoller implements RunningTask {
  private readonly isModern: boolean;
  /** Parent of every request and question that is open for the task. */
  private readonly open = new Cancellation();
  private readonly asked = new Map<string, Cancellation>();
  private readonly watchdog: NodeJS.Timeout;
  private pollTimer: NodeJS.Timeout | undefined;
  private pollMs = DEFAULT_POLL_MS;
  private isPolling = false;
  private isFetching = false;
  private readonly failures = new Map<string, number>();
  private status: string | undefined;
  private statusMessage: string | undefined;
  private updatedAt: string | undefined;
  private total: Raw | undefined;

  constructor(
    private readonly host: TaskHost,
    readonly call: Call,
    readonly progressToken: Id | undefined,
    private readonly taskId: string,
    private readonly settle: Settle,
  ) {
    this.isModern = host.connection.era === "modern";
    this.watchdog = setTimeout(() => this.timeOut(), toTimerMs(host.config.callTimeout));
    host.connection.tasks.set(taskId, this);
  }

  /** Takes the task's state, from its creation, a poll or a notification. */
  update(state: Members): void {
    if (this.open.isCancelled) return;
    const isFirst = this.status === undefined;
    this.noteChanges(state);
    const { status, isModern } = this;
    if (status === "cancelled") return this.end(this.fault("lost", `cancelled the task${this.reason}`));
    if (isModern) {
      // The answer that creates a task need not hold its result, even when it is over already.
      if (this.hasEnded) return isFirst && !state.has("result") ? this.poll() : this.end(this.readOutcome(state));
      this.askQuestions(state);
    } else if (this.hasEnded || status === "input_required") this.fetchResult();
    this.schedulePoll();
  }

  progress(params: Members): void {
    this.watchdog.refresh();
    this.total = params.get("total");
    this.report(params);
  }

  end(outcome: Outcome): void {
    if (this.release()) this.settle(outcome);
  }

  /** Stops following the task, and asks the backend to stop it. */
  abandon(outcome?: Outcome): void {
    if (!this.release()) return;
    this.host.attribution.noteCancellation(this.call.context);
    this.host.connection.send(this.createRequest("tasks/cancel", new Cancellation()), () => {});
    if (outcome) this.settle(outcome);
  }

  private get hasEnded(): boolean {
    return this.status === "completed" || this.status === "failed";
  }

  private get reason(): string {
    return this.statusMessage ? `: ${this.statusMessage}` : ".";
  }

  /** False if the task was released before. */
  private release(): boolean {
    if (this.open.isCancelled) return false;
    this.open.cancel();
    clearTimeout(this.watchdog);
    clearTimeout(this.pollTimer);
    this.host.connection.tasks.delete(this.taskId);
    this.call.cancel.abort = undefined;
    return true;
  }

  /** A stuck task still answers polls, so only a change restarts the timeout. */
  private noteChanges(state: Members): void {
    const [status = "working", message, updatedAt] = ["status", "statusMessage", "lastUpdatedAt"].map((key) =>
      decodeString(state.get(key)),
    );
    const isNewMessage = message !== this.statusMessage;
    const isChanged = isNewMessage || status !== this.status || updatedAt !== this.updatedAt;
    if (isChanged || this.call.context.isAsked) this.watchdog.refresh();
    this.status = status;
    this.statusMessage = message;
    this.updatedAt = updatedAt;
    const interval = Number(state.get(this.isModern ? "pollIntervalMs" : "pollInterval"));
    if (interval >= 0) this.pollMs = Math.max(interval, SHORTEST_POLL_MS);
    if (!isNewMessage || !message) return;
    const params = encodeMembers({ progress: Number(((this.call.progress ?? 0) + STATUS_STEP).toFixed(6)), message });
    this.report(this.total === undefined ? params : params.set("total", this.total));
  }

  private report(params: Members): void {
    const { call } = this;
    const reached = Number(params.get("progress"));
    if (!call.context.wantsProgress || !(reached > (call.progress ?? -1))) return;
    call.progress = reached;
    dropMeta(params, META.relatedTask);
    call.context.progress(params);
  }

  private timeOut(): void {
    // The timeout is paused while a person answers a question.
    if (this.call.context.isAsked) return void this.watchdog.refresh();
    const seconds = this.host.config.callTimeout;
    this.abandon(this.fault("timeout", `reported no progress on the task for ${seconds} s, so the request timed out.`));
  }

  private schedulePoll(): void {
    if (this.isPolling || this.pollTimer || this.open.isCancelled) return;
    // A longer wait would let a healthy task time out between two polls.
    const waitMs = Math.min(this.pollMs, toTimerMs(this.host.config.callTimeout / 2));
    this.pollTimer = setTimeout(() => this.poll(), waitMs);
  }

  private poll(): void {
    this.pollTimer = undefined;
    this.isPolling = true;
    this.request("tasks/get", (outcome) => {
      this.isPolling = false;
      if (outcome.kind === "result") return this.update(outcome.result);
      const { code, message } = readError(outcome.error);
      if (code !== RPC.invalidParams) return this.retryLater("tasks/get", outcome);
      // A backend may forget a task as soon as its result is on the way.
      if (this.isFetching && this.hasEnded) return;
      this.end(this.fault("lost", `no longer has the task, which expired or was lost: ${message}`));
    });
  }

  /** A legacy backend holds this request until the task ends, and sends the task's questions meanwhile. */
  private fetchResult(): void {
    if (this.isFetching) return;
    this.isFetching = true;
    const answered: Settle = (outcome) => {
      this.isFetching = false;
      if (outcome.kind === "result") {
        dropMeta(outcome.result, META.relatedTask);
        this.end(outcome);
      } else if (!this.hasEnded) this.schedulePoll();
      else if (outcome.fault) this.retryLater("tasks/result", outcome);
      else this.end(this.explainFailure(outcome.error));
    };
    this.request("tasks/result", answered, undefined, Number.POSITIVE_INFINITY);
  }

  private readOutcome(state: Members): Outcome {
    const result = this.status === "completed" ? membersOf(state.get("result")) : undefined;
    if (!result) return this.explainFailure(state.get("error"));
    result.delete("resultType");
    dropMeta(result, META.serverInfo);
    return { kind: "result", result, cache: new Map() };
  }

  /** Some backends give the cause of a failure only in the status message. */
  private explainFailure(error: Raw | undefined): Outcome {
    const members = membersOf(error);
    if (error === undefined || !members) return this.fault("lost", `ended the task with no result${this.reason}`);
    const { code, message } = readError(error);
    const cause = this.status === "failed" ? this.statusMessage : undefined;
    if (cause && !message.includes(cause)) members.set("message", encode(`${message} (${cause})`));
    const whole = joinMembers(members);
    // This code asks for the call to be sent again, which would start a second task.
    return { kind: "error", error: code === RPC.urlElicitationRequired ? recode(whole, RPC.internal) : whole };
  }

  /** Each poll repeats a modern task's open questions. A key is asked once, and withdrawn when it is gone. */
  private askQuestions(state: Members): void {
    const questions = readQuestions(state);
    for (const [key, asking] of this.asked) if (!questions.has(key)) asking.cancel();
    for (const [key, question] of questions) {
      if (this.asked.has(key) || this.open.isCancelled) continue;
      if (question.method === "roots/list" && !this.host.config.forwardRoots)
        return this.abandon(this.fault("refused", "asked for the client's roots, but its forwardRoots is off."));
      const cancel = this.open.child();
      this.asked.set(key, cancel);
      askAll(
        { ...this.call, cancel, rounds: 0 },
        new Map([[key, question]]),
        (answers) => this.sendAnswers(joinMembers(answers)),
        (outcome) => this.abandon(outcome),
      );
    }
  }

  /** A backend ignores an answer that it has had already, so this is safe to retry. */
  private sendAnswers(answers: Raw): void {
    if (this.open.isCancelled) return;
    this.watchdog.refresh();
    const answered: Settle = (outcome) => {
      if (outcome.kind === "result" || !this.mayRetry("tasks/update", outcome)) return;
      setTimeout(() => this.sendAnswers(answers), toTimerMs(this.pollMs / 1000)).unref();
    };
    this.request("tasks/update", answered, answers);
  }

  private retryLater(method: string, outcome: Failure): void {
    if (this.mayRetry(method, outcome)) this.schedulePoll();
  }

  /** Counts a failed request, and abandons the task after too many. */
  private mayRetry(method: string, { error }: Failure): boolean {
    const count = (this.failures.get(method) ?? 0) + 1;
    this.failures.set(method, count);
    if (count <= MAX_RETRIES) return true;
    const why = `keeps failing ${method}, so the task's outcome is unknown: ${readError(error).message}`;
    this.abandon(this.fault("lost", why));
    return false;
  }

  private request(method: string, answered: Settle, inputResponses?: Raw, seconds?: number): void {
    if (this.open.isCancelled) return;
    const request = this.createRequest(method, this.open.child());
    if (inputResponses !== undefined) request.params.set("inputResponses", inputResponses);
    const settle = (outcome: RoundOutcome): void => {
      request.cancel.detach();
      if (outcome.kind === "result") this.failures.delete(method);
      answered(outcome.kind === "input" ? this.fault("lost", `asked for input during ${method}.`) : outcome);
    };
    this.host.connection.send(request, settle, seconds);
  }

  private createRequest(method: string, cancel: Cancellation): Call {
    const { capabilities, clientInfo } = this.call.context;
    const context = { ...createLocalContext(capabilities), clientInfo };
    return { method, params: encodeMembers({ taskId: this.taskId }), context, cancel, acceptsTask: true };
  }

  private fault(code: ErrorCode, predicate: string): Failure {
    return faultOutcome(new ProxyError(code, `Backend "${this.host.config.name}" ${predicate}`));
  }
}

/** The state of the task that a result announces, if it announces one. */
function readCreatedTask({ result }: { result: Members }, isModern: boolean): Members | undefined {
  if (!isModern) return membersOf(result.get("task"));
  return result.get("resultType") === '"task"' ? result : undefined;
}

/** Sends a tool call to a backend that offers tasks, and runs the task if the call becomes one. */
export function sendToolCall(host: TaskHost, call: Call, settle: (outcome: RoundOutcome) => void): void {
  const { connection, capabilities } = host;
  const isModern = connection.era === "modern";
  const request: Call = { ...call, acceptsTask: true };
  if (!isModern) {
    const takesTaskCalls = asObject(asObject(asObject(capabilities.tasks).requests).tools).call;
    if (!takesTaskCalls || asObject(call.tool?.execution).taskSupport !== "required")
      return void connection.send(call, settle);
    request.params = new Map(call.params).set("task", "{}");
    // Only its id can cancel a task, so a cancelled call still waits for the answer that holds the id.
    request.cancel = new Cancellation();
  }
  const id: Id | undefined = connection.send(request, (outcome) => {
    const state = outcome.kind === "result" ? readCreatedTask(outcome, isModern) : undefined;
    call.progress = request.progress;
    if (!state) return call.cancel.isCancelled ? undefined : settle(outcome);
    const taskId = decodeString(state.get("taskId"));
    if (taskId === undefined || connection.tasks.has(taskId)) {
      const message = `Backend "${host.config.name}" started a task without an id of its own, so its result is unknown.`;
      return settle(faultOutcome(new ProxyError("lost", message)));
    }
    const task = new TaskPoller(host, call, id, taskId, settle);
    if (call.cancel.isCancelled) return task.abandon();
    call.cancel.abort = () => task.abandon();
    task.update(state);
  });
}
