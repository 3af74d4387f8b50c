import { setLogLevel } from "../system/log.ts";
import { run as serve } from "./commands/serve.ts";
import { exitOnFailure } from "./failure.ts";

async function main([command, ...words]: string[]): Promise<void> {
  setLogLevel(process.env.LOG_LEVEL);
  // This is what clients run at every start, and with no other flags it needs no argument parser.
  const groups = words.filter((word) => word !== "--shared");
  const isPlainServe = command === "serve" && groups.length > 0 && !groups.some((word) => word.startsWith("-"));
  // No command for people: frontend/daemon/start.ts runs it, and listens for its report.
  const isDaemon = command === "daemon" && words.length === 3 && process.send !== undefined;
  if (isPlainServe) await serve(groups, { shared: groups.length < words.length });
  else if (isDaemon) await (await import("./shell/run-daemon.ts")).runDaemon(words[1] as string, words[2] as string);
  else if (command === "--as-mcp-cli") await (await import("./shell/main.ts")).runShell(words);
  else await (await import("./program.ts")).runProgram();
}

main(process.argv.slice(2)).catch(exitOnFailure);
