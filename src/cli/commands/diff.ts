import type { Command } from "commander";
import { quote } from "shlex";
import { selectGroups } from "../../config/select-groups.ts";
import { addScriptGroups } from "../../groups/compile/scripts.ts";
import { showInvisible } from "../../groups/lock/invisible.ts";
import { readLock } from "../../groups/lock/lock-file.ts";
import { describeOrphanedLock, findOrphanedLocks } from "../../groups/lock/orphans.ts";
import type { LockChange, WordSpan } from "../../reports/lock-diff.ts";
import { ProxyError } from "../../system/error.ts";
import { plural, toOneLine, toPlainText } from "../../system/printable.ts";
import { toAction } from "../action.ts";
import { requireReadable, withRuntime } from "../contact.ts";
import { findEditedFolder } from "../editing.ts";
import { resolveLocation } from "../location.ts";
import { createHeaderOption, type LockOptions, listGroupsInScope, refreshGroupBackends } from "../locking.ts";
import { paint, print, printJson, printWarning } from "../output.ts";

export function declareDiff(program: Command): void {
  program
    .command("diff")
    .summary("show how backends differ from the lock")
    .description("Ask the backends and show what changed since the groups were locked. Exits 1 if anything did.")
    .argument("[group...]", "by default, every locked group")
    .addOption(createHeaderOption())
    .option("--json", "print JSON")
    .action(toAction(run));
}

const CONTEXT_CHARACTERS = 60;

/** Marks changed words as `git diff --word-diff` does, so that the diff is readable without colour. */
function markWords({ kind, text }: WordSpan, index: number, all: WordSpan[]): string {
  const safe = toPlainText(text);
  if (kind === "added") return paint("green", `{+${safe}+}`);
  if (kind === "removed") return paint("red", `[-${safe}-]`);
  const [head, tail] = [index > 0 ? CONTEXT_CHARACTERS : 0, index < all.length - 1 ? CONTEXT_CHARACTERS : 0];
  return safe.length > head + tail + CONTEXT_CHARACTERS
    ? `${safe.slice(0, head)}…${safe.slice(safe.length - tail)}`
    : safe;
}

function formatChange({ server, tool, kind, fields }: LockChange): string[] {
  const what = toOneLine(showInvisible(tool === undefined ? `${server}'s instructions` : `${server}/${tool}`));
  const details = fields.map(
    ({ path, words }) =>
      `    ${paint("dim", toOneLine(path))}: ${words.map(markWords).join("").replaceAll("\n", "\n      ")}`,
  );
  return [`  ${kind.padEnd(7)} ${paint("bold", what)}`, ...details];
}

async function run(names: string[], options: LockOptions): Promise<void> {
  const { reviewLock } = await import("../../reports/lock-diff.ts");
  return withRuntime(resolveLocation(options), async (runtime) => {
    const { config } = runtime;
    requireReadable(config);
    const named = names.length > 0 ? selectGroups(config, names) : listGroupsInScope(config);
    const groups = addScriptGroups(config, named).filter((group) => readLock(group.dir).has(group.name));
    const dir = findEditedFolder(config.location);
    const orphans = findOrphanedLocks(config, dir, readLock(dir)).filter(
      ({ successors }) => names.length === 0 || successors.some(({ name }) => names.includes(name)),
    );
    const unlocked = names.find((name) => !groups.some((group) => group.name === name));
    if (orphans.length === 0 && (unlocked || groups.length === 0)) {
      throw new ProxyError("config", unlocked ? `Group "${unlocked}" is not locked.` : "No group is locked.", {
        hint: 'Run "mcp-proxy lock" first.',
      });
    }
    const failures = await refreshGroupBackends(runtime, groups, options);
    const reviews = groups.map((group) => ({ group: group.name, changes: reviewLock(runtime, group) ?? [] }));
    const changed = reviews.filter(({ changes }) => changes.length > 0).map(({ group }) => group);
    if (changed.length + failures.length + orphans.length > 0) process.exitCode = 1;
    for (const orphan of orphans) printWarning(describeOrphanedLock(orphan));
    if (options.json) return printJson({ groups: reviews, failures, orphanedLocks: orphans.map(({ name }) => name) });

    for (const failure of failures) printWarning(`${failure}\nIt could not be compared.`);
    for (const { group, changes } of reviews) {
      const none = failures.length > 0 ? "no changes in the backends that answered" : "no changes";
      print(
        `${paint("bold", toOneLine(group))}: ${changes.length > 0 ? plural(changes.length, "change") : none}`,
        changes.flatMap(formatChange),
      );
    }
    const command = `mcp-proxy lock ${changed.map(quote).join(" ")}${options.header ? ", and the same --header" : ""}`;
    if (changed.length > 0) print("", toOneLine(`Accept with: ${command}`));
  });
}
