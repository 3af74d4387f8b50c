import { setLogLevel } from "../system/log.ts";
import { run as serve } from "./commands/serve.ts";
import { exitOnFailure } from "./failure.ts";

async function main([command, ...groups]: string[]): Promise<void> {
  setLogLevel(process.env.LOG_LEVEL);
  // This is what clients run at every start, and with no flags it needs no argument parser.
  const isPlainServe = command === "serve" && groups.length > 0 && !groups.some((word) => word.startsWith("-"));
  if (isPlainServe) await serve(groups, {});
  else await (await import("./program.ts")).runProgram();
}

main(process.argv.slice(2)).catch(exitOnFailure);
