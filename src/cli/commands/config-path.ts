import { existsSync } from "node:fs";
import type { Command } from "commander";
import { listConfigFiles } from "../../config/load.ts";
import { lockFile, lockFolders } from "../../groups/lock/lock-file.ts";
import { listPlatformFolders, locateDataFolder } from "../../system/folders.ts";
import { toOneLine } from "../../system/printable.ts";
import { toAction } from "../action.ts";
import { resolveLocation } from "../location.ts";
import { paint, print, printJson, type ReportOptions } from "../output.ts";

export function declareConfigPath(program: Command): void {
  program
    .command("config-path")
    .summary("print the config folder")
    .option("--json", "print JSON")
    .description("Print the config folder.")
    .option("-v, --verbose", "print every file and folder in use")
    .action(toAction(run));
}

async function run(options: ReportOptions & { verbose?: boolean }): Promise<void> {
  const location = resolveLocation(options);
  const { dir, projectDir } = location;
  if (!options.verbose) return options.json ? printJson({ dir, projectDir }) : print(dir);
  const files = [...listConfigFiles(location), ...lockFolders(location).map(lockFile)].map((path) => ({
    path,
    exists: existsSync(path),
  }));
  const { cache, data } = listPlatformFolders();
  const folders = { cache, data, configData: locateDataFolder(dir) };
  if (options.json) return printJson({ dir, projectDir, files, ...folders });
  const { formatTable } = await import("../../system/columns.ts");
  print(
    formatTable([
      [dir, paint("dim", "the config folder")],
      ...files.map(({ path, exists }) => [toOneLine(path), paint("dim", exists ? "" : "(no such file)")]),
      [folders.configData, paint("dim", "this config's usage, logs and service token")],
      [data, paint("dim", "logins and other stored data")],
      [cache, paint("dim", "snapshots and other things that can be made again")],
    ]),
  );
}
