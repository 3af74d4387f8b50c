import type { Command } from "commander";
import { lazily } from "../action.ts";

export function addAdminCommands(program: Command): void {
  program
    .command("admin")
    .description("import servers, pick and reshape their tools, and install a group, in the terminal")
    .action(lazily(() => import("../commands/admin.ts")));
  // The admin runs this in a thread, so that counting tokens never holds up a key.
  program
    .command("admin-counter", { hidden: true })
    .action(lazily(() => import("../../admin/costs/counter-thread.ts")));
}
