import { readFileSync } from "node:fs";
import { join } from "node:path";
import { textOf } from "../../tests/support/client.ts";
import { CLI, NODE } from "../../tests/support/processes.ts";
import { scriptedBackend } from "../../tests/support/scripted-backend.ts";
import { Workspace } from "../../tests/support/workspace.ts";
import { inNode } from "../kit/in-node.ts";
import { installFromNpm } from "../kit/install.ts";
import { printFigures, printRatios, printTable } from "../kit/report.ts";
import { alternate, type Figures } from "../kit/rounds.ts";
import type { Settings } from "../kit/suite.ts";
import { measureNotesJob } from "../scripts/notes-job.ts";

/** `--executor` names the rival's program, which is otherwise installed from npm. `--alone` leaves it out. */
export const options = { alone: { type: "boolean" }, executor: { type: "string" } } as const;

const RIVAL = "executor@1.5.9";
const LOAD = join(import.meta.dirname, "../scripts/load.mjs");
/** The rival gets no network but its own loopback. Like the memory figures, this needs Linux. */
const OFFLINE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$0" "$@"'];
const MAX_MB = 250;

const RUNAWAYS = {
  "An endless loop": "for (;;);",
  "Endless strings": "const all = []; for (;;) all.push('x'.repeat(1e6) + all.length);",
  "Endless objects": "const all = []; for (;;) all.push({ n: all.length });",
  "Endless logs": "const line = 'x'.repeat(1e6); for (;;) console.log(line);",
  "Endless large arguments": "const text = 'x'.repeat(1e6); for (;;) tools.hang({ text });",
  "Keeping 10 MB results": "const all = []; for (;;) all.push(await tools.big_text({ size: 1e7 }));",
  "Keeping 30 MB results": "const all = []; for (;;) all.push(await tools.big_text({ size: 3e7 }));",
};

function createWorkspace(): Workspace {
  const space = new Workspace();
  const tools = [{ serverName: "a", originalName: "*", prefix: "" }];
  space.configure({ mcpServers: { a: scriptedBackend() }, groups: { g: { runScript: { seconds: 2 }, tools } } });
  return space;
}

function timeRival(program: string | undefined): () => Promise<Figures> {
  const path = program ?? join(installFromNpm(RIVAL), `executor-${process.platform}-${process.arch}/bin/executor`);
  const { env, dir: cwd } = new Workspace();
  return () => inNode(LOAD, { command: [...OFFLINE, path, "mcp"], env, cwd, tool: "execute", isRival: true });
}

/** The most resident memory that a new proxy ever has, up to the failure of one script. */
async function measurePeakMb(space: Workspace, code: string): Promise<number> {
  const client = await space.serve(["g"]);
  const result = await client.call("run_script", { code });
  if (!result.isError) throw new Error(`The script was not stopped: ${textOf(result)}`);
  const status = readFileSync(`/proc/${client.process.child.pid}/status`, "utf8");
  await client.close();
  return Number(/VmHWM:\s*(\d+)/.exec(status)?.[1]) / 1024;
}

export async function run({ rounds, alone, executor }: Settings): Promise<void> {
  const space = createWorkspace();
  const ours = { command: [NODE, CLI, "serve", "g"], env: space.env, cwd: space.dir, tool: "run_script" };
  const times = await alternate(
    { "mcp-proxy": () => inNode(LOAD, ours), ...(alone ? {} : { executor: timeRival(executor as string) }) },
    rounds,
  );
  printFigures(times, {
    firstMs: "First script, ms",
    emptyMs: "Empty script, ms",
    clientRate: "A client's calls/s",
    scriptRate: "A script's calls/s",
    textMs: "10 MB of text, ms",
    rowsMs: "5 MB of rows, ms",
  });

  const peaks: [string, number][] = [];
  for (const [name, code] of Object.entries(RUNAWAYS)) peaks.push([name, await measurePeakMb(space, code)]);
  printTable(["Runaway script", "Peak MB"], peaks);

  const job = await measureNotesJob();
  printTable(["", "By calls", "By a script"], [["Characters of the job", job.calls, job.script]]);

  const { emptyMs, scriptRate, clientRate } = times["mcp-proxy"];
  printRatios([
    ...(alone ? [] : [{ what: "Empty script / executor's", ratio: emptyMs / times.executor.emptyMs, atMost: 0.5 }]),
    { what: "Calls in turn: a script / a client", ratio: scriptRate / clientRate, atLeast: 0.5 },
    { what: "Characters: a script / calls", ratio: job.script / job.calls, atMost: 0.1 },
    { what: `Peak memory / ${MAX_MB} MB`, ratio: Math.max(...peaks.map(([, mb]) => mb)) / MAX_MB, atMost: 1 },
  ]);
}
