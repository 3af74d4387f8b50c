import { rmSync } from "node:fs";
import type { Command } from "commander";
import { locateSnapshots } from "../../backend/snapshot.ts";
import { clearSummaries } from "../../groups/exposure/summaries.ts";
import { locateCodeCache } from "../../system/folders.ts";
import { toAction } from "../action.ts";
import { print } from "../output.ts";

export function declareClearCache(program: Command): void {
  program
    .command("clear-cache")
    .summary("drop snapshots and stored summaries")
    .description("Drop every snapshot and stored summary. Config, locks, logins and usage stay.")
    .action(toAction(run));
}

async function run(): Promise<void> {
  rmSync(locateSnapshots(), { recursive: true, force: true });
  rmSync(locateCodeCache(), { recursive: true, force: true });
  await clearSummaries();
  print("Dropped the snapshots and the stored summaries.");
}
