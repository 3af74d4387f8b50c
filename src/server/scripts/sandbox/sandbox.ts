import { type JSValueHandle, MAX_STACK_SIZE, QuickJS, type QuickJSOptions } from "quickjs-wasi";
import { takeStart } from "../../../system/excerpt.ts";
import { MAX_MEMORY_BYTES, MAX_MESSAGE_CHARS, MAX_VALUE_CHARS } from "../limits.ts";
import type { ScriptFailure, ScriptResult, ScriptStart } from "../messages.ts";
import guestSource from "./guest.js" with { type: "text" };
import { Rejections } from "./rejections.ts";
import type { GuestValue } from "./values.ts";

const SCRIPT_FILE = "script";
const SCRIPT_FRAME = /\bscript:(\d+)/;
const WASI_BAD_FILE = 8;
/** Free heap in a new sandbox, so that most scripts do not grow its memory. */
const INITIAL_HEAP_BYTES = 2 ** 20;

/** What a script can ask of the thread. Whatever these throw is thrown in the script. */
export interface SandboxHost extends Pick<ScriptStart, "names" | "unavailable"> {
  /** Takes over `args`, a string of JSON in the script's memory. Returns the call's id. */
  call(name: string, args: JSValueHandle, isRaw: boolean): number;
  log(line: JSValueHandle): void;
}

export function findScriptLine(stack: string | undefined): number | undefined {
  return Number(SCRIPT_FRAME.exec(stack ?? "")?.[1]) || undefined;
}

/** Converting any other kind of value would run the script's code. */
function readString(handle: JSValueHandle | undefined): string | undefined {
  return handle?.isString ? handle.toString() : undefined;
}

const collators = new Map<string, Intl.Collator>();

/** A collator takes memory outside the script's limit, so only these few kinds exist. An unknown `sensitivity` throws. */
function getCollator(numeric: boolean, sensitivity = "variant"): Intl.Collator {
  const key = `${numeric} ${sensitivity}`;
  const collator = collators.get(key) ?? new Intl.Collator("en", { numeric, sensitivity } as Intl.CollatorOptions);
  collators.set(key, collator);
  return collator;
}

let guestBytecode: Uint8Array | undefined;

/** A WebAssembly instance of QuickJS, for one script at a time. Only strings, numbers and booleans cross into it or out of it. */
export class Sandbox {
  /** Set once the script has returned or thrown. */
  ending: ScriptResult | undefined;
  private host!: SandboxHost;
  private callable = new Set<string>();
  private missed: { name: string; line: number | undefined } | undefined;
  private readonly guest: Record<"setInput" | "run" | "answer", JSValueHandle>;
  private lent: JSValueHandle | undefined;
  private blank: Uint8Array | undefined;

  private constructor(
    readonly vm: QuickJS,
    private readonly memory: { buffer: ArrayBuffer },
    private readonly rejections: Rejections,
  ) {
    const exports = vm.newObject();
    for (const [name, hostFunction] of Object.entries(this.createHostFunctions()))
      exports.setProp(
        name,
        vm.newFunction(name, (...args) => this.lend(hostFunction(...args) ?? vm.undefined)),
      );
    guestBytecode ??= vm.compile(guestSource, "guest");
    const guest = vm.callFunction(vm.evalBytecode(guestBytecode), vm.undefined, exports);
    this.guest = { setInput: guest.getProp("setInput"), run: guest.getProp("run"), answer: guest.getProp("answer") };
  }

  static async create(wasm: QuickJSOptions["wasm"], interruptHandler: () => boolean): Promise<Sandbox> {
    let memory!: Sandbox["memory"];
    const wasi = (given: Sandbox["memory"]) => {
      memory = given;
      // By default the engine writes its own messages to stdout, which may be the client's connection.
      return { fd_write: () => WASI_BAD_FILE };
    };
    const limits = { memoryLimit: MAX_MEMORY_BYTES, maxStackSize: MAX_STACK_SIZE };
    const rejections = new Rejections();
    const vm = await QuickJS.create({
      wasm,
      wasi,
      interruptHandler,
      onUnhandledRejection: rejections.track,
      ...limits,
    });
    return new Sandbox(vm, memory, rejections);
  }

  /** Copies the unused sandbox's memory, for `reset`. */
  keepBlank(): void {
    const { vm } = this;
    vm.newArrayBuffer(new Uint8Array(INITIAL_HEAP_BYTES)).dispose();
    // The library makes these handles on first use and keeps them, so they must be in the copy.
    void [vm.undefined, vm.null, vm.true, vm.false, vm.global];
    this.blank = new Uint8Array(this.memory.buffer).slice();
  }

  /**
   * Overwrites all of the engine's state with the blank copy, which takes a fraction of the time of a new instance. Memory
   * that has grown cannot shrink again, and then this returns false.
   */
  reset(): boolean {
    if (this.blank?.length !== this.memory.buffer.byteLength) return false;
    new Uint8Array(this.memory.buffer).set(this.blank);
    this.ending = undefined;
    this.missed = undefined;
    this.lent = undefined;
    this.rejections.forget();
    return true;
  }

  /** Runs the script until it first waits. Like `answer`, it throws what the script cannot catch. */
  start(source: string, input: GuestValue | undefined, host: SandboxHost): void {
    const { vm, guest } = this;
    this.host = host;
    this.callable = new Set([...host.names, ...host.unavailable]);
    if (input) this.enter(guest.setInput, vm.newString(input.text), vm.newString(input.syntax));
    this.enter(guest.run, vm.evalCode(source, SCRIPT_FILE));
  }

  answer(call: number, { text, syntax }: GuestValue): void {
    const { vm } = this;
    this.enter(this.guest.answer, vm.newNumber(call), vm.newString(text), vm.newString(syntax));
  }

  private enter(guestFunction: JSValueHandle, ...args: JSValueHandle[]): void {
    const { vm } = this;
    vm.callFunction(guestFunction, vm.undefined, ...args).dispose();
    for (const handle of args) handle.dispose();
    while (!this.ending && vm.executePendingJobs(1) > 0);
  }

  /** Frees a host function's previous result. The library copies each result, and does not free our handle. */
  private lend(result: JSValueHandle): JSValueHandle {
    this.lent?.dispose();
    this.lent = result;
    return result;
  }

  private describeFailure(message: string, line?: number): ScriptFailure {
    const failure: ScriptFailure = { message: takeStart(message, MAX_MESSAGE_CHARS), line };
    // A script may look for a tool and go on without it, so only a miss that can have caused the failure is named.
    const { missed } = this;
    if (missed && (missed.line === line || message === "TypeError: not a function")) failure.missingTool = missed.name;
    return failure;
  }

  private fail(message: string, line?: number): undefined {
    this.ending ??= { failure: this.describeFailure(message, line) };
  }

  private createHostFunctions(): Record<string, (...args: (JSValueHandle | undefined)[]) => JSValueHandle | undefined> {
    const { vm } = this;
    return {
      has: (name) => (this.callable.has(readString(name) ?? "") ? vm.true : vm.false),
      random: () => vm.newNumber(Math.random()),
      collate: (left, right, isNumeric, sensitivity) => {
        const { compare } = getCollator(isNumeric?.toBoolean() === true, readString(sensitivity));
        return vm.newNumber(compare(readString(left) ?? "", readString(right) ?? ""));
      },
      names: () => vm.newString(JSON.stringify(this.host.names)),
      miss: (name, stack) => {
        this.missed = { name: takeStart(readString(name) ?? "", 200), line: findScriptLine(readString(stack)) };
      },
      call: (name, args, isRaw) => {
        const tool = readString(name) ?? "";
        if (!this.callable.has(tool) || !args?.isString) throw new TypeError("A tool's arguments must be an object.");
        return vm.newNumber(this.host.call(tool, args.dup(), isRaw?.toBoolean() === true));
      },
      log: (line) => void (line?.isString && this.host.log(line)),
      findUncaught: () => this.rejections.findFirst(),
      finish: (value, error, stack) => {
        if (value?.isString && value.length > MAX_VALUE_CHARS)
          return this.fail("Its value is longer than the limit of 16 MiB. Return only what you need.");
        const message = readString(error);
        const uncaught = message ? this.describeFailure(message, findScriptLine(readString(stack))) : undefined;
        this.ending ??= { value: readString(value), uncaught };
      },
      fail: (message, stack) => this.fail(readString(message) ?? "It threw.", findScriptLine(readString(stack))),
    };
  }
}
