// Runs the official MCP conformance suite against the built product. docs/conformance.md says how, and what to expect.

import { copyFileSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { quote } from "shlex";
import { parse } from "yaml";
import { installFromNpm } from "../bench/kit/install.ts";
import { printTable } from "../bench/kit/report.ts";
import { type Era, LATEST_LEGACY_VERSION, MODERN_VERSION } from "../src/protocol/eras.ts";
import { afterTest, cleanUp } from "../tests/support/clean-up.ts";
import { NODE, ROOT, Running } from "../tests/support/processes.ts";
import { startService } from "../tests/support/service.ts";
import { until } from "../tests/support/until.ts";
import { Workspace } from "../tests/support/workspace.ts";
import { oneEraFront } from "./conformance-front.ts";

const USAGE =
  "Usage: npx bun scripts/conformance.ts <everythingServer.ts> [--node <Node 22.18+>] [--modules <node_modules>] [--only <text>]";
const SUITE = "@modelcontextprotocol/conformance";
const PACKAGES = [
  `${SUITE}@0.2.0-alpha.12`,
  ...["server", "node", "express"].map((name) => `@modelcontextprotocol/${name}@2`),
  ...["express@5", "cors@2", "zod@4"],
];
const REVISIONS: Record<Era, string> = { legacy: LATEST_LEGACY_VERSION, modern: MODERN_VERSION };
const ERAS = ["legacy", "modern"] as const;

/** The scenarios that need what the reference server cannot do in the other era. The docs explain each. */
const BEYOND_THE_BACKEND: Record<string, string[]> = {
  "legacy server over a modern backend": [
    "tools-call-sampling",
    "tools-call-elicitation",
    "elicitation-sep1034-defaults",
    "elicitation-sep1330-enums",
  ],
  "modern server over a legacy backend": [
    "input-required-result-basic-elicitation",
    "input-required-result-capability-check",
    "input-required-result-multiple-input-requests",
  ],
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    node: { type: "string", default: NODE },
    modules: { type: "string" },
    only: { type: "string", default: "" },
  },
});

interface Run {
  name: string;
  side: "server" | "client";
  era: Era;
  /** Starts what the suite is to test, and gives the suite's arguments for it. */
  prepare(space: Workspace): Promise<string[]>;
}

function start(space: Workspace, args: string[], env: NodeJS.ProcessEnv): Running {
  const running = new Running(values.node, args, { cwd: ROOT, env: { ...space.env, ...env } });
  afterTest(() => running.stop());
  return running;
}

function serverRun(server: string, era: Era, backendEra: Era): Run {
  const prepare = async (space: Workspace): Promise<string[]> => {
    // Given a port, the reference server would listen on every interface.
    const socket = space.path("reference.sock");
    const reference = start(space, [server], { PORT: socket });
    await until(() => existsSync(socket) || reference.child.exitCode !== null, "the reference server");
    if (!existsSync(socket)) throw new Error(`The reference server did not start:\n${reference.stderr}`);
    const { origin } = await startService(space, ["wrap", "--no-auth", await oneEraFront(socket, backendEra)]);
    return ["--url", `${origin}/mcp`];
  };
  return { name: `${era} server over a ${backendEra} backend`, side: "server", era, prepare };
}

function clientRun(era: Era): Run {
  const command = [values.node, join(ROOT, "scripts/conformance-client.ts")].map(quote).join(" ");
  // The suite starts every client scenario at once.
  return {
    name: `${era} client`,
    side: "client",
    era,
    prepare: async () => ["--command", command, "--timeout", "120000"],
  };
}

/** Why a scenario failed; nothing when it passed. */
function failuresOf(results: string, scenario: string): string[] {
  const folder = new RegExp(`^(server-)?${scenario}-\\d{4}-[^/]*/checks\\.json$`);
  const file = readdirSync(results, { recursive: true, encoding: "utf8" }).find((path) => folder.test(path));
  const checks: Record<string, string>[] = file ? JSON.parse(readFileSync(join(results, file), "utf8")) : [];
  if (checks.length === 0) return ["it left no result"];
  return checks.filter(({ status }) => status === "FAILURE").map((check) => `${check.id}: ${check.errorMessage}`);
}

async function score(suite: string, { name, side, era, prepare }: Run): Promise<(string | number)[]> {
  console.error(`Running: ${name}`);
  const space = new Workspace();
  const results = space.path("results");
  const args = [side, "--requirements", REVISIONS[era], "-o", results, ...(await prepare(space))];
  const { stderr } = await start(space, [join(suite, "dist/index.js"), ...args], { TEST_NODE: NODE }).finished;
  if (!existsSync(results)) throw new Error(`The suite did not run:\n${stderr}`);
  const required: string[] = parse(readFileSync(join(suite, `requirements/${REVISIONS[era]}.yaml`), "utf8"))[side];
  const missed = required.filter((scenario) => failuresOf(results, scenario).length > 0);
  const unexpected = missed.filter((scenario) => !BEYOND_THE_BACKEND[name]?.includes(scenario));
  for (const scenario of missed) {
    console.error(`  ${unexpected.includes(scenario) ? "FAILED" : "beyond the backend:"} ${scenario}`);
    for (const failure of failuresOf(results, scenario)) console.error(`    ${failure}`);
  }
  if (unexpected.length > 0) process.exitCode = 1;
  return [name, required.length - missed.length, required.length, unexpected.length];
}

const [reference] = positionals;
if (!reference) {
  console.error(USAGE);
  process.exit(2);
}
try {
  const modules = resolve(values.modules ?? installFromNpm(...PACKAGES));
  // Its imports are looked up from where it lies.
  const server = join(modules, "../reference-server.mts");
  copyFileSync(reference, server);
  const runs = [
    ...ERAS.flatMap((era) => ERAS.map((backend) => serverRun(server, era, backend))),
    ...ERAS.map(clientRun),
  ];
  const rows = [];
  for (const run of runs) if (run.name.includes(values.only)) rows.push(await score(join(modules, SUITE), run));
  printTable(["", "Passed", "Required", "Unexplained"], rows);
} finally {
  await cleanUp();
}
