import type { Command } from "commander";
import { toOneLine } from "../../system/printable.ts";
import { toAction } from "../action.ts";
import type { GlobalOptions } from "../location.ts";
import { findLoginTarget } from "../login-target.ts";
import { print } from "../output.ts";

export function declareLogout(program: Command): void {
  program
    .command("logout")
    .description("delete and revoke a remote backend's tokens")
    .argument("<backend>", "a backend's name, or a URL for every login at it")
    .action(toAction(run));
}

async function run(target: string, options: GlobalOptions): Promise<void> {
  const { logout } = await import("../../backend/oauth/logout.ts");
  const { backend, atUrl } = findLoginTarget(target, options);
  const name = toOneLine(backend.name);
  let wasLoggedIn = false;
  for (const each of [backend, ...atUrl]) wasLoggedIn = (await logout(each)) || wasLoggedIn;
  print(wasLoggedIn ? `Logged out of ${name}.` : `You were not logged in to ${name}.`);
}
