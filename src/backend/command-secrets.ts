import { spawn } from "node:child_process";
import { formatMasked, registerValues } from "../config/credentials.ts";
import { fillLaunch } from "../config/late-values.ts";
import { findHeaderFault, isWebUrl } from "../config/launch.ts";
import type { BackendConfig, RemoteLaunch, SecretCommands, StdioLaunch } from "../config/model.ts";
import { toTimerMs, waitAtMost } from "../system/clock.ts";
import { errnoOf, explain, ProxyError } from "../system/error.ts";
import { printable } from "../system/printable.ts";
import { MASK, registerSecret } from "../system/secrets.ts";
import { OUTPUT_HEADING } from "./advice.ts";
import { afterLastOutput, endGroup, guardGroup } from "./process-group.ts";

/** More than Linux lets a variable hold. */
const MAX_OUTPUT_BYTES = 128 << 10;
const SHOWN_CHARACTERS = 1500;
/** How long a program's other commands wait for its first. It is short, so that a hung one blocks no backend. */
const UNLOCK_MS = 3000;

/** The commands in progress, by all that decides their output. Backends that start together share them. */
const running = new Map<string, Promise<string>>();
/** Each program's first command in progress. The others wait while it unlocks the vault, to prompt only once. */
const unlocking = new Map<string, Promise<unknown>>();
const registered = new Set<string>();

interface CommandResult {
  stdout: string;
  stderr: string;
  /** What went wrong, as the end of a sentence about the command. */
  fault?: string;
}

/** The command gets no input and no terminal, because ours belong to the client. */
async function execute(
  [program = "", ...args]: string[],
  { env, cwd }: SecretCommands,
  seconds: number,
): Promise<CommandResult> {
  const isWindows = process.platform === "win32";
  const start = isWindows ? ((await import("cross-spawn")).default as typeof spawn) : spawn;
  const child = start(program, args, {
    cwd,
    env,
    stdio: ["ignore", "pipe", "pipe"],
    detached: !isWindows,
    windowsHide: true,
  });
  if (child.pid !== undefined) guardGroup(child.pid);
  const result: CommandResult = { stdout: "", stderr: "" };
  let timer: NodeJS.Timeout | undefined;
  result.fault = await new Promise<string | undefined>((end) => {
    timer = setTimeout(end, toTimerMs(seconds), `did not finish within ${seconds} s, the backend's "timeout"`);
    child.on("error", (error) =>
      end(
        errnoOf(error) === "ENOENT"
          ? "was not found. Install it or give its full path"
          : `could not run: ${explain(error)}`,
      ),
    );
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      result.stdout += text;
      if (Buffer.byteLength(result.stdout) > MAX_OUTPUT_BYTES) end("printed more than 128 KiB");
    });
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      result.stderr = (result.stderr + text).slice(-MAX_OUTPUT_BYTES);
    });
    child.on("exit", (code, signal) => {
      const report = (): void =>
        end(signal ? `was killed by ${signal}` : code ? `exited with code ${code}` : undefined);
      afterLastOutput(child, report);
    });
  });
  clearTimeout(timer);
  for (const stream of [child.stdout, child.stderr]) stream?.destroy();
  void endGroup(child);
  return result;
}

async function readSecret(words: string[], context: SecretCommands, seconds: number): Promise<string> {
  const { stdout, stderr, fault } = await execute(words, context, seconds);
  const value = stdout.replace(/\r?\n$/, "");
  const problem =
    fault ?? (value === "" ? "printed nothing" : value.includes("\0") ? "printed a NUL character" : undefined);
  if (problem) {
    // A command that traces its work may have printed the secret on both streams before it failed.
    const shown = printable(value.trim() ? stderr.replaceAll(value.trim(), MASK) : stderr)
      .trim()
      .slice(-SHOWN_CHARACTERS);
    const hint = shown ? OUTPUT_HEADING + shown : undefined;
    throw new ProxyError("unavailable", `The secret command (${formatMasked(words)}) ${problem}.`, { hint });
  }
  if (!registered.has(value)) {
    registered.add(value);
    registerSecret(value);
    // This also registers secrets inside the value, such as the password in a database's URL.
    registerValues({ secret: value });
  }
  return value;
}

function readAfterUnlock(words: string[], context: SecretCommands, seconds: number): Promise<string> {
  const key = JSON.stringify([words, context.cwd, context.env, seconds]);
  const known = running.get(key);
  if (known) return known;
  const [program = ""] = words;
  const first = unlocking.get(program);
  const run = waitAtMost(UNLOCK_MS, first ?? Promise.resolve())
    .then(() => readSecret(words, context, seconds))
    .finally(() => {
      running.delete(key);
      if (!first) unlocking.delete(program);
    });
  running.set(key, run);
  if (!first) unlocking.set(program, run);
  return run;
}

function findFault(launch: StdioLaunch | RemoteLaunch): string | undefined {
  if (launch.type === "stdio") return undefined;
  if (!isWebUrl(launch.url))
    return 'The "url" must be a valid one that starts with http:// or https://. In a password, percent-encode /, ? and #.';
  return Object.entries(launch.headers)
    .map(([name, value]) => findHeaderFault(name, value))
    .find(Boolean);
}

/** What one launch's `${cmd:…}` commands printed. It is kept in memory only. */
export class CommandSecrets {
  private values = new Map<string, string>();

  private constructor(private readonly config: BackendConfig) {}

  static async open(config: BackendConfig): Promise<CommandSecrets> {
    const secrets = new CommandSecrets(config);
    await secrets.fetch();
    return secrets;
  }

  /** Runs the commands one at a time, so that no prompt follows a refused one. True if a value has changed. */
  async fetch(): Promise<boolean> {
    const { secretCommands: context, launch, timeout } = this.config;
    if (!context || launch.type === "broken") return false;
    const values = new Map<string, string>();
    for (const [marker, words] of context.commands) values.set(marker, await readAfterUnlock(words, context, timeout));
    const fault = findFault(fillLaunch(launch, values));
    if (fault) throw new ProxyError("config", `What its secret command printed cannot be used. ${fault}`);
    const before = this.values;
    this.values = values;
    return [...values].some(([marker, value]) => before.get(marker) !== value);
  }

  fill<T extends StdioLaunch | RemoteLaunch>(launch: T): T {
    return fillLaunch(launch, this.values);
  }
}
