import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import type { JSValueHandle } from "quickjs-wasi";
import { noteGarbage } from "../../../groups/worker/garbage.ts";
import { packText, transferListOf, unpack } from "../../../groups/worker/payload.ts";
import { type Raw, toText } from "../../../protocol/raw.ts";
import { SMALL_VALUE } from "../../../protocol/split.ts";
import { takeStart } from "../../../system/excerpt.ts";
import { describeTimeout, MAX_LOG_CHARS, MAX_MEMORY_BYTES, MAX_MESSAGE_CHARS, OUT_OF_MEMORY } from "../limits.ts";
import type { CallAnswer, MessageFromWorker, MessageToWorker, ScriptResult, ScriptStart } from "../messages.ts";
import { RunningTime } from "../running-time.ts";
import { toFunctionSource } from "../source.ts";
import { CallQueue } from "./call-queue.ts";
import { findScriptLine, Sandbox } from "./sandbox.ts";
import { type GuestValue, readAnswer, readJson } from "./values.ts";

// The thread that runs one script and the scripts that it calls, and holds them together to their limits. thread.ts
// starts it, and ends it when a limit is passed.

const MAX_SHAPES_PER_TOOL = 3;
const MAX_LOG_LINES = 10_000;
/** WebAssembly memory never shrinks, and the gaps between allocations count against no other limit. */
const MAX_RESERVED_BYTES = 2 * MAX_MEMORY_BYTES;
/** A thread whose scripts reserved more than this is not used again. */
const GROWN_BYTES = 16 * 2 ** 20;

interface RunningScript extends ScriptStart {
  sandbox: Sandbox;
  openCalls: Set<number>;
  shapes: Map<string, Set<string>>;
}

interface OpenCall {
  owner: RunningScript;
  name: string;
  /** Kept in the script's memory until the call ends, so that calls in flight count against its limit. */
  args: JSValueHandle;
}

/** What the outermost script and those that it calls have used. */
interface SharedUsage extends Pick<ScriptStart, "limits"> {
  calls: number;
  logChars: number;
  logLines: number;
  /**
   * Queue 0 is for backends' tools. Calls to scripts have a queue for each depth, because in one queue they could
   * deadlock on their own calls.
   */
  queues: Map<number, CallQueue>;
  /** Says which limit was passed. */
  excess?: string;
}

const port = parentPort as MessagePort;
const time = new RunningTime(workerData.time);
const scripts = new Map<number, RunningScript>();
const calls = new Map<number, OpenCall>();
let usage: SharedUsage;
let lastCall = 0;
let hasGrown = false;
/** Where each outermost script runs. It is made ready while the thread is idle. */
let outermost: Sandbox | undefined;

function post(message: MessageFromWorker, transferred?: ArrayBuffer[]): void {
  port.postMessage(message, transferred);
}

function measureMemory(): { allocated: number; reserved: number } {
  const memory = { allocated: 0, reserved: 0 };
  for (const { sandbox } of scripts.values()) {
    memory.allocated += sandbox.vm.getAllocatedSize();
    memory.reserved += sandbox.vm.getLinearMemorySize();
  }
  return memory;
}

/** `incoming` is the memory that a script is about to need. */
function isOverLimit(incoming = 0): boolean {
  if (scripts.size === 0) return false;
  const { allocated, reserved } = measureMemory();
  if (reserved > GROWN_BYTES && !hasGrown) post({ kind: "grown" });
  hasGrown ||= reserved > GROWN_BYTES;
  if (allocated + incoming > MAX_MEMORY_BYTES || reserved > MAX_RESERVED_BYTES) usage.excess ??= OUT_OF_MEMORY;
  if (time.ms > usage.limits.seconds * 1000) usage.excess ??= describeTimeout(usage.limits.seconds);
  return usage.excess !== undefined;
}

function queueCall(owner: RunningScript, name: string, args: JSValueHandle, isRaw: boolean): number {
  if (++usage.calls > usage.limits.calls)
    usage.excess ??= `It made more than its limit of ${usage.limits.calls} calls.`;
  if (usage.excess) throw new Error(usage.excess);
  const call = ++lastCall;
  calls.set(call, { owner, name, args });
  owner.openCalls.add(call);
  const level = owner.saved.includes(name) ? owner.depth : 0;
  const queue = usage.queues.get(level) ?? new CallQueue();
  usage.queues.set(level, queue);
  queue.add(call, () => {
    const payload = packText(args.toString());
    post({ kind: "call", script: owner.script, call, name, args: payload, isRaw }, transferListOf(payload));
  });
  return call;
}

function forwardLog(script: number, text: JSValueHandle): void {
  const room = MAX_LOG_CHARS - usage.logChars;
  if (room < 0) return;
  const line = text.toString();
  const isLast = line.length > room || ++usage.logLines >= MAX_LOG_LINES;
  usage.logChars += isLast ? Infinity : line.length;
  post({ kind: "log", script, line: isLast ? `${takeStart(line, room)}\n[The rest of the log was dropped.]` : line });
}

function removeScript(running: RunningScript): void {
  for (const queue of usage.queues.values()) queue.remove(running.openCalls);
  for (const call of running.openCalls) calls.delete(call);
  scripts.delete(running.script);
}

/** Lets a script run until it waits again, and then reports how it ended if it did. */
function takeTurn(running: RunningScript, proceed: () => void): void {
  const { script, sandbox, openCalls } = running;
  let ending: ScriptResult | undefined;
  time.start();
  try {
    proceed();
    isOverLimit();
    ending = sandbox.ending;
  } catch (error) {
    const { name, message, stack } = error as Error;
    if (message === "out of memory" || message === "wasm_malloc failed") usage.excess ??= OUT_OF_MEMORY;
    ending = { failure: { message: takeStart(`${name}: ${message}`, MAX_MESSAGE_CHARS), line: findScriptLine(stack) } };
    // The engine may have stopped in mid-call, so it is not used again.
    if (sandbox === outermost) outermost = undefined;
  }
  time.stop();
  if (usage.excess)
    return post({ kind: "limit", script, failure: { message: usage.excess, line: ending?.failure?.line } });
  if (!ending && openCalls.size > 0) return;
  for (const ended of running.depth === 1 ? scripts.values() : [running]) removeScript(ended);
  ending ??= { failure: { message: "It waits for a promise that nothing can settle, since no call is open." } };
  post({ kind: "end", script, ...ending });
}

async function prepareOutermost(): Promise<Sandbox> {
  if (outermost?.reset()) return outermost;
  outermost = await Sandbox.create(workerData.wasm, isOverLimit);
  outermost.keepBlank();
  return outermost;
}

async function startScript(start: ScriptStart): Promise<void> {
  const { script, limits, input } = start;
  if (start.depth === 1) usage = { limits, calls: 0, logChars: 0, logLines: 0, queues: new Map() };
  const sandbox = await (start.depth === 1
    ? (outermost ?? prepareOutermost())
    : Sandbox.create(workerData.wasm, isOverLimit));
  const running: RunningScript = { ...start, sandbox, openCalls: new Set(), shapes: new Map() };
  scripts.set(script, running);
  takeTurn(running, () => {
    const source = toFunctionSource(start.code);
    if (typeof source !== "string") sandbox.ending = { failure: source };
    else
      sandbox.start(source, input === undefined ? undefined : readJson(toText(unpack(input))), {
        ...start,
        call: (name, args, isRaw) => queueCall(running, name, args, isRaw),
        log: (line) => forwardLog(script, line),
      });
  });
}

/** Each new shape is sent before the script goes on, since the thread may be ended while it does. */
function noteShape({ script, shapes }: RunningScript, name: string, shape: string): void {
  const seen = shapes.get(name) ?? new Set();
  if (seen.has(shape) || seen.size >= MAX_SHAPES_PER_TOOL) return;
  shapes.set(name, seen.add(shape));
  post({ kind: "shape", script, name, shape });
}

function measureAnswer({ json }: CallAnswer): number {
  return typeof json === "string" ? json.length : json.reduce((sum, chunk) => sum + chunk.length, 0);
}

/** Takes the bytes out of the message, which would keep them in memory. */
function takeBytes(answer: CallAnswer): Raw {
  const { json } = answer;
  answer.json = "";
  return typeof json === "string" ? json : [Buffer.concat(json)];
}

/** Each step makes a copy of the answer. The one before it is freed, so that there are never more than two. */
function readAnswerInSteps(answer: CallAnswer, size: number): GuestValue {
  let json = takeBytes(answer);
  noteGarbage(size);
  json = toText(json);
  noteGarbage(size);
  return readAnswer(answer.form, json);
}

function answerCall(answer: CallAnswer): void {
  const { call } = answer;
  const size = measureAnswer(answer);
  const open = calls.get(call);
  if (!open) return;
  const { owner, name, args } = open;
  calls.delete(call);
  owner.openCalls.delete(call);
  args.dispose();
  for (const queue of usage.queues.values()) queue.remove([call]);
  takeTurn(owner, () => {
    if (size > SMALL_VALUE && isOverLimit(2 * size)) return;
    const value = readAnswerInSteps(answer, size);
    noteGarbage(size);
    if (value.shape) noteShape(owner, name, value.shape);
    owner.sandbox.answer(call, value);
  });
  noteGarbage(2 * size);
}

async function receive(message: MessageToWorker): Promise<void> {
  const isOutermost = message.kind === "start" && message.depth === 1;
  // Messages about scripts that have ended can still be on their way.
  if (!isOutermost && (scripts.size === 0 || usage.excess)) return;
  if (message.kind === "start") await startScript(message);
  else if (message.kind === "answer") answerCall(message);
  else if (scripts.has(message.script)) removeScript(scripts.get(message.script) as RunningScript);
  if (usage.excess) return;
  for (const queue of usage.queues.values()) queue.sendNext();
  if (scripts.size === 0) await prepareOutermost();
}

let inTurn = Promise.resolve();
port.on("message", (message: MessageToWorker) => {
  inTurn = inTurn.then(() => receive(message));
});
