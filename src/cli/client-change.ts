import { type Command, Option } from "commander";
import type { ClientFile, ClientScope } from "../config/clients/files.ts";
import type { ChangePreview } from "../config/clients/preview.ts";
import { CLIENT_IDS } from "../config/clients/table.ts";
import { toOneLine, toPlainText } from "../system/printable.ts";
import { paint, print, type ReportOptions } from "./output.ts";

/** The flags that `install` and `uninstall` share. */
export interface ClientOptions extends ReportOptions {
  client?: string;
  scope?: ClientScope;
  dryRun?: boolean;
}

export function addClientOptions(command: Command, defaultScope: string): Command {
  return command
    .option("--client <id>", `required: one of ${CLIENT_IDS.join(", ")}`)
    .addOption(
      new Option(
        "--scope <scope>",
        `local is Claude Code's, for this project only; by default ${defaultScope}`,
      ).choices(["user", "project", "local"]),
    )
    .option("--dry-run", "show what would change, and write nothing")
    .option("--json", "print JSON");
}

export function printChange({ target, diff }: ChangePreview & { target: ClientFile }): void {
  const painted = diff.map(toPlainText).flatMap((line) => {
    if (line[0] === "#") return ["", paint("bold", line.slice(2))];
    return paint(line[0] === "+" ? "green" : line[0] === "-" ? "red" : "dim", line);
  });
  print(paint("bold", toOneLine(target.path)), painted, "");
}

export function printOutcome(done: string, backups: string[] | undefined, { dryRun }: ClientOptions): void {
  for (const backup of backups ?? []) print(paint("dim", toOneLine(`Backup: ${backup}`)));
  print(dryRun ? "Dry run: nothing was written." : toOneLine(done));
}
