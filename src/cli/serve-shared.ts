import { joinAncestry } from "../backend/ancestry.ts";
import type { ConfigLocation } from "../config/model.ts";
import { hashAncestry } from "../frontend/daemon/connect.ts";
import { Relay } from "../frontend/daemon/relay.ts";
import type { GroupServerOptions } from "../server/group-server.ts";
import { exitAfter, whenSignalled } from "./shutdown.ts";

/** Serves groups on stdio from the daemon's backends, until the client leaves or a signal comes. */
export async function serveShared(
  location: ConfigLocation,
  groups: string[],
  options: GroupServerOptions,
): Promise<void> {
  const target = { location: { ...location, env: { ...location.env } }, groups, options };
  joinAncestry(hashAncestry(location.dir));
  await Promise.race([new Relay(target, process.stdin, process.stdout).run(), whenSignalled()]);
  await exitAfter(Promise.resolve());
}
