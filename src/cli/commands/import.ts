import type { Command } from "commander";
import type { ImportCandidate, ImportPlan } from "../../config/clients/import.ts";
import type { ImportEdits } from "../../config/clients/import-edits.ts";
import { CLIENT_IDS } from "../../config/clients/table.ts";
import { loadConfig } from "../../config/load.ts";
import type { ConfigLocation } from "../../config/model.ts";
import { locateBackendsFile, locateGroupsFile } from "../../config/sources.ts";
import { plural, printable, toOneLine } from "../../system/printable.ts";
import { formatExamples, toAction } from "../action.ts";
import { findEditedFolder, listOpenGroups, saveEdits, warnOfOutdatedClients } from "../editing.ts";
import { resolveLocation } from "../location.ts";
import { paint, print, printJson, type ReportOptions } from "../output.ts";

export function declareImport(program: Command): void {
  program
    .command("import")
    .summary("copy backends from clients and other proxies")
    .description("Copy backends from clients and other proxies. No entry is overwritten, and nothing is started.")
    .argument("[source...]", `a file, or one of ${CLIENT_IDS.join(", ")}; with none, all that can be found`)
    .option("--dry-run", "show what would be copied, and write nothing")
    .option("--json", "print JSON")
    .addHelpText("after", formatExamples("mcp-proxy import", "mcp-proxy import cursor ./servers.json --dry-run"))
    .action(toAction(run));
}

interface ImportFlags extends ReportOptions {
  dryRun?: boolean;
}

type PlannedImport = ImportPlan & { chosen: ImportCandidate[]; edits: ImportEdits };

async function planImport(sources: string[], location: ConfigLocation): Promise<PlannedImport> {
  const { planImportEdits } = await import("../../config/clients/import-edits.ts");
  const { findImports, readRoots } = await import("../../config/clients/import.ts");
  const roots = readRoots(findEditedFolder(location));
  const plan = findImports(sources, location, roots);
  const chosen = plan.candidates.filter(({ status }) => status === "new");
  return { ...plan, chosen, edits: planImportEdits(plan, chosen, roots) };
}

/** Plans the import while holding the file lock, so that it cannot overwrite a backend that was just added. */
async function applyImport(sources: string[], location: ConfigLocation): Promise<PlannedImport> {
  const folder = findEditedFolder(location);
  let done: PlannedImport | undefined;
  await saveEdits(locateBackendsFile(folder), async () => {
    done = await planImport(sources, location);
    return done.edits.backends;
  });
  const { edits } = done as PlannedImport;
  if (edits.groups.length > 0) await saveEdits(locateGroupsFile(folder), () => edits.groups);
  return done as PlannedImport;
}

function formatRow({ status, name, originalName, display, notes }: ImportCandidate): string[] {
  if (status === "new") return [paint("green", "+"), toOneLine(name), toOneLine(display)];
  const reason = {
    present: name === originalName ? "here already" : `here already, as "${name}"`,
    taken: "skipped: a different backend of this name exists, and was kept",
    unusable: `skipped: ${notes.join(" ")}`,
  }[status];
  return [status === "present" ? "=" : paint("yellow", "!"), toOneLine(originalName), toOneLine(reason)];
}

async function printOrigins({ origins, candidates }: PlannedImport): Promise<void> {
  const { formatTable } = await import("../../system/columns.ts");
  for (const origin of origins) {
    const own = candidates.filter((candidate) => candidate.origin === origin);
    const lines = formatTable(own.map(formatRow)).flatMap((line, i) => {
      const notes = own[i]?.status === "new" ? own[i].notes : [];
      return [`  ${line}`, ...notes.map((note) => paint("dim", `      ${toOneLine(note)}`))];
    });
    const notes = own.length + origin.notes.length === 0 ? ["No servers."] : origin.notes;
    const title = `${paint("bold", toOneLine(origin.dialect.title))}  ${toOneLine(origin.path)}`;
    print([title, ...lines, ...notes.map((note) => paint("dim", `  ${toOneLine(note)}`)), ""].join("\n"));
  }
}

function summarize({ origins, faults, chosen, edits }: PlannedImport, folder: string, dryRun: boolean): string {
  if (origins.length + faults.length === 0) return "No client's config was found. Name a file, or use add-backend.";
  if (edits.backends.length + edits.groups.length === 0) return "Nothing new to import.";
  const { groupNames } = edits;
  const groups = groupNames.length > 0 ? ` and ${plural(groupNames.length, "group")} (${groupNames.join(", ")})` : "";
  const what = `${plural(chosen.length, "backend")}${groups} into ${folder}`;
  return dryRun ? `Dry run: would import ${what}.` : `Imported ${what}.`;
}

async function run(sources: string[], options: ImportFlags): Promise<void> {
  const { ENVIRONMENT_NOTE } = await import("../../config/clients/import.ts");
  const location = resolveLocation(options);
  const { dryRun = false } = options;
  const result = await (dryRun ? planImport : applyImport)(sources, location);
  const { origins, candidates, chosen, edits, faults } = result;
  const isNarrowed = chosen.some(({ entry }) => entry.command && entry.inheritEnv !== true);
  const notes = [...edits.notes, ...(isNarrowed ? [ENVIRONMENT_NOTE] : [])];

  if (options.json) {
    const servers = candidates.map(({ name, originalName, status, display, notes, origin }) => {
      return { name, originalName, status, display, notes, source: origin.id, file: origin.path };
    });
    const all = [...origins.flatMap((origin) => origin.notes), ...notes];
    printJson({ dryRun, servers, groups: edits.groupNames, notes: all, errors: faults });
  } else {
    await printOrigins(result);
    const summary =
      origins.length > 0 || faults.length === 0 ? [summarize(result, findEditedFolder(location), dryRun)] : [];
    for (const line of [...notes, ...summary]) print(toOneLine(line));
  }
  if (!dryRun && chosen.length > 0) {
    const config = loadConfig(location);
    await warnOfOutdatedClients(config, listOpenGroups(config));
  }
  for (const fault of faults) process.stderr.write(`error: ${printable(fault)}\n`);
  if (faults.length > 0) process.exitCode = 1;
}
