// npm run bench -- [suite...] [options]. A suite is a file in suites/ that exports what kit/suite.ts describes.
import { readdirSync } from "node:fs";
import { cpus } from "node:os";
import { basename, join } from "node:path";
import { parseArgs } from "node:util";
import { cleanUp } from "../tests/support/clean-up.ts";
import { NODE, Running } from "../tests/support/processes.ts";
import type { Suite } from "./kit/suite.ts";

const folder = join(import.meta.dirname, "suites");
const suites = new Map<string, Suite>();
for (const file of readdirSync(folder).sort()) suites.set(basename(file, ".ts"), await import(join(folder, file)));

const options = {
  rounds: { type: "string", default: "5" },
  catalogs: { type: "string" },
  ...Object.fromEntries([...suites.values()].flatMap((suite) => Object.entries(suite.options ?? {}))),
} as const;

function refuse(reason: string): never {
  const flags = Object.keys(options).map((name) => `--${name}`);
  console.error(`${reason}\nSuites: ${[...suites.keys()].join(", ")}\nOptions: ${flags.join(", ")}`);
  process.exit(2);
}

function readArguments() {
  try {
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    refuse((error as Error).message);
  }
}

const { values, positionals } = readArguments();
const rounds = Number(values.rounds);
if (!Number.isInteger(rounds) || rounds < 1) refuse("--rounds takes a whole number, 1 or more.");
for (const name of positionals) if (!suites.has(name)) refuse(`There is no suite named ${name}.`);

const { stdout: version } = await new Running(NODE, ["--version"]).finished;
console.log(`Node ${version.trim()}, ${cpus().length} × ${cpus()[0]?.model}, medians of ${rounds} alternating rounds`);

for (const [name, suite] of suites) {
  if (positionals.length > 0 && !positionals.includes(name)) continue;
  console.log(`\n## ${name}`);
  try {
    await suite.run({ ...values, rounds });
  } finally {
    await cleanUp();
  }
}
