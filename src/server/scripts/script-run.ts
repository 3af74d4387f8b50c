import type { ScriptLimits } from "../../config/model.ts";
import { isAppOnly } from "../../groups/exposure/visibility.ts";
import type { ToolIdentity, ToolRoute } from "../../groups/group.ts";
import { packRaw, transferListOf, unpack } from "../../groups/worker/payload.ts";
import { createToolCall, type GroupCall, type ToolCall } from "../../middleware/rule.ts";
import type { Settle } from "../../protocol/call.ts";
import type { Cancellation } from "../../protocol/cancellation.ts";
import { isFailure, messageOf, type Outcome, textResult, toolError } from "../../protocol/outcome.ts";
import { byteLength, encode, joinMembers, type Raw } from "../../protocol/raw.ts";
import { takeStart } from "../../system/excerpt.ts";
import { findNearest } from "../../system/nearest.ts";
import type { HelperHost } from "../helpers/helper.ts";
import { ScriptContext } from "./context.ts";
import { MAX_RESULT_BYTES } from "./limits.ts";
import type { CallAnswer, CallRequest, ScriptEnd, ScriptEvent, ScriptFailure } from "./messages.ts";
import type { ScriptThread } from "./thread.ts";
import { Transcript } from "./transcript.ts";

const MAX_QUOTED_LINE = 200;
/** What a script written for Node or a browser fails with. */
const ASKS_FOR_PLATFORM =
  /^ReferenceError: (require|process|fetch|Buffer|URL\w*|Intl|Text\w+coder|set(Timeout|Interval)|crypto|structuredClone) is not|load module/;

export interface ScriptJob {
  /** The request that runs the script. */
  call: ToolCall;
  /** Serves the tools that the script calls. */
  host: HelperHost;
  code: string;
  input?: Raw;
  /** Which of the host's tools the script has. */
  isOffered(tool: ToolIdentity): boolean;
  limits: ScriptLimits;
  depth: number;
  /** Called as each question of the script's calls is asked or ends, with whether any is open. */
  onAsked?(isAsked: boolean): void;
}

/** A call gives `structuredContent` if there is any, and else its text. `.raw` also gives a tool's own error whole. */
function selectAnswer(outcome: Outcome, isRaw: boolean): [CallAnswer["form"], Raw] {
  if (outcome.kind === "error" || (isRaw ? outcome.isRefusal : isFailure(outcome)))
    return ["error", encode(messageOf(outcome) || "The tool failed, and did not say why.")];
  const { result } = outcome;
  const structured = isRaw ? joinMembers(result) : (result.get("structuredContent") ?? "null");
  const payload = structured === "null" ? (result.get("content") ?? "[]") : structured;
  if (byteLength(payload) > MAX_RESULT_BYTES)
    return ["error", encode("The tool ran, but its result is larger than the 32 MiB that a script can take.")];
  return [payload === structured ? "value" : "content", payload];
}

/** A chunk that can be moved to another thread. One that shares its memory with other bytes is copied. */
function toOwnChunk(piece: string | Buffer): Uint8Array {
  if (typeof piece === "string") return new Uint8Array(Buffer.from(piece, "latin1"));
  return piece.length === piece.buffer.byteLength ? piece : new Uint8Array(piece);
}

function spellAccess(name: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(name) ? `tools.${name}` : `tools[${JSON.stringify(name)}]`;
}

let lastId = 0;
const callers = new WeakMap<GroupCall, ScriptRun>();

/** The running script that made this call, if one did. */
export function findCallingScript(call: GroupCall): ScriptRun | undefined {
  return callers.get(call);
}

/** The main thread's side of one script: it makes the script's calls, and formats its result. */
export class ScriptRun {
  private readonly id = ++lastId;
  private readonly transcript = new Transcript();
  private readonly context: ScriptContext;
  private readonly openCalls = new Set<Cancellation>();
  private readonly names: string[];

  constructor(
    readonly job: ScriptJob,
    readonly thread: ScriptThread,
  ) {
    this.context = new ScriptContext(job.call.context, job.onAsked);
    const routes = [...job.host.plan.compiled.tools.values()];
    this.names = routes.filter(this.isOffered).map((route) => route.name);
  }

  private readonly isOffered = (route: ToolRoute): boolean => this.job.isOffered(route) && !isAppOnly(route);

  /** Resolves with undefined if the request is cancelled. */
  run(): Promise<Outcome | undefined> {
    const { id: script, thread, job, names } = this;
    const { code, limits, depth } = job;
    const { tools, unavailable, leftOut } = job.host.plan.compiled;
    const refused = [...unavailable.values(), ...leftOut.filter(({ cause }) => cause !== "readOnly")];
    return new Promise((resolve) => {
      const finish = (end?: ScriptEnd): void => {
        if (!thread.listeners.delete(script)) return;
        if (!end) thread.post({ kind: "cancel", script });
        for (const cancel of this.openCalls) cancel.cancel("The script has ended.");
        resolve(end && this.describeEnd(end));
      };
      thread.listeners.set(script, (event) => (event.kind === "end" ? finish(event) : this.receive(event)));
      job.call.cancel.onCancel(() => finish());
      const input = job.input && packRaw(job.input);
      const offered = {
        names,
        saved: names.filter((name) => tools.get(name)?.script),
        unavailable: refused.filter(job.isOffered).map((tool) => tool.name),
      };
      thread.post({ kind: "start", script, code, input, ...offered, limits, depth }, transferListOf(input));
    });
  }

  private receive(event: Exclude<ScriptEvent, ScriptEnd>): void {
    if (event.kind === "call") this.makeCall(event);
    else if (event.kind === "log") this.transcript.logs.push(event.line);
    else this.transcript.noteShape(event.name, event.shape);
  }

  private makeCall({ call: id, name, args, isRaw }: CallRequest): void {
    const { call: request, host } = this.job;
    const cancel = request.cancel.child();
    const base = { method: request.method, params: new Map(), context: this.context.forCall(name), cancel };
    const call = createToolCall(base, name, unpack(args), "run_script");
    const { script, group } = request.route;
    if (script) call.savedScript = { name: request.route.name, group: request.savedScript?.group ?? group.name };
    call.isOffered = this.isOffered;
    callers.set(call, this);
    this.openCalls.add(cancel);
    this.transcript.noteCall(name);
    const settle: Settle = (outcome) => {
      cancel.detach();
      this.openCalls.delete(cancel);
      this.transcript.noteEnding(name, outcome.isRefusal ? "refused" : isFailure(outcome) ? "failed" : "ok");
      this.sendAnswer(id, ...selectAnswer(outcome, isRaw));
      this.context.noteCallEnded(name);
    };
    host.router.dispatch(call, settle);
  }

  /** Moves a large answer's chunks to the thread, which frees them far sooner. They are empty here afterwards. */
  private sendAnswer(call: number, form: CallAnswer["form"], answer: Raw): void {
    if (typeof answer === "string") return this.thread.post({ kind: "answer", call, form, json: answer });
    const chunks = answer.map(toOwnChunk);
    const memory = new Set(chunks.map((chunk) => chunk.buffer as ArrayBuffer));
    this.thread.post({ kind: "answer", call, form, json: chunks }, [...memory]);
  }

  private describeEnd({ value, uncaught, failure }: ScriptEnd): Outcome {
    const { transcript } = this;
    if (failure) return toolError(transcript.describeFailure(this.describeError("The script failed", failure)));
    const warning = uncaught ? this.describeError("A promise that was never awaited failed", uncaught) : [];
    return textResult(transcript.describeSuccess(value, warning));
  }

  private describeError(lead: string, failure: ScriptFailure): string[] {
    const { message, line } = failure;
    const { call, code } = this.job;
    // Models miscount lines, so the agent's own line is quoted. A saved script's code is not the agent's to see.
    const source = line && !call.route.script && code.split("\n")[line - 1]?.trim();
    return [
      `${lead}${line ? ` at line ${line}` : ""}: ${message}`,
      ...(source ? [`> ${takeStart(source, MAX_QUOTED_LINE)}`] : []),
      ...this.advise(failure, source || ""),
    ];
  }

  private advise({ message, missingTool }: ScriptFailure, source: string): string[] {
    if (ASKS_FOR_PLATFORM.test(message) || source.startsWith("import "))
      return ["A script has only the JavaScript language and `tools`: no modules, files, network or timers."];
    if (source.startsWith("export ")) return ["The code is a function's body, so it has no exports. Return a value."];
    const bareName = /^ReferenceError: (\S+) is not defined/.exec(message)?.[1] ?? "";
    if (this.names.includes(bareName)) return [`Write ${spellAccess(bareName)}.`];
    if (missingTool === undefined) return [];
    const { plan, runtime } = this.job.host;
    if (plan.routes.get(missingTool)?.helper)
      return [`${missingTool} is not in \`tools\`. Call it outside the script.`];
    // In `tools.files.read` and `tools.get-sum`, the name that was meant goes on past the key that was looked up.
    const written = source.match(/(?<=tools\.)[\w.-]+/g)?.find((each) => each.startsWith(missingTool));
    const near = findNearest(written ?? missingTool, this.names, 2).map(spellAccess);
    const advice = near.length > 0 ? `Did you mean ${near.join(" or ")}?` : "Object.keys(tools) lists those that are.";
    const unlisted = [...plan.compiled.serversByTopic.tools].filter((server) => !runtime.catalogOf(server));
    return [
      `There is no ${spellAccess(missingTool)}. ${advice}`,
      ...unlisted.map((server) => `Backend "${server}" has not listed its tools.`),
    ];
  }
}
