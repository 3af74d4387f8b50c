import { logout } from "../../backend/oauth/logout.ts";
import { oneLine } from "../../system/printable.ts";
import type { GlobalOptions } from "../location.ts";
import { print } from "../output.ts";
import { loginTarget } from "./login-target.ts";

export async function run(target: string, options: GlobalOptions): Promise<void> {
  const backend = loginTarget(target, options);
  const name = oneLine(backend.name);
  print((await logout(backend)) ? `Logged out of ${name}.` : `You were not logged in to ${name}.`);
}
