#!/usr/bin/env node
import { readCommandLine } from "./shell/command-line.ts";
import { sendCommand } from "./shell/send.ts";

async function main(args: string[]): Promise<void> {
  // `| head` closes the pipe once it has what it wants, which is no fault of ours.
  process.stdout.on("error", (error: NodeJS.ErrnoException) => (error.code === "EPIPE" ? process.exit() : fail(error)));
  const line = readCommandLine(args);
  if (line.options.help || line.options.version) (await import("./shell/help.ts")).printHelp(line);
  else if (line.name === "daemon") await (await import("./shell/control.ts")).controlDaemon(line);
  else await sendCommand(line);
}

async function fail(error: unknown): Promise<void> {
  (await import("./failure.ts")).exitOnFailure(error);
}

main(process.argv.slice(2)).catch(fail);
