import { type HttpOptions, serveHttp } from "../frontend/http/service.ts";
import { LINK_MINUTES } from "../frontend/status/sign-in.ts";
import type { Runtime } from "../server/runtime.ts";
import { toOneLine } from "../system/printable.ts";
import { exitAfter, surviveFaults, whenSignalled } from "./shutdown.ts";

/** Serves groups over HTTP until a signal comes, then lets calls finish, ends every backend and exits. */
export async function serveOverHttp(runtime: Runtime, groups: string[], options: HttpOptions): Promise<void> {
  const signalled = whenSignalled();
  const { origin, publicAddress, statusLink, drain } = await serveHttp(runtime, groups, options);
  surviveFaults();
  const lines = [
    `Serving ${toOneLine(groups.join(", "))} at ${origin}/mcp`,
    ...(publicAddress ? [`Other machines reach it through ${publicAddress}, without TLS.`] : []),
    ...(options.auth === false
      ? ["No token is asked for: any program on this machine can use it.", `Status page: ${statusLink}`]
      : [
          'Clients send "Authorization: Bearer <token>"; "mcp-proxy token" prints the token.',
          `Status page (works once, within ${LINK_MINUTES} minutes): ${statusLink}`,
        ]),
  ];
  // The address is printed at every log level, because with --port 0 there is no other way to learn it.
  process.stderr.on("error", () => {}).write(`${lines.join("\n")}\n`);
  runtime.logFaults();
  await signalled;
  await drain();
  await exitAfter(Promise.all([runtime.pool.close(), runtime.close()]));
}
