import { lstatSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { ProxyError } from "../system/error.ts";

const PROJECT_FOLDER = ".mcp-proxy";

/**
 * The nearest `.mcp-proxy` in or above `start`, or else the place for a new one in `start`. The folder names commands to
 * run, so the search ends at a repository's root and below the home folder, and refuses one that another user put there.
 */
export function findProjectFolder(start: string): string {
  for (let folder = start; ; folder = dirname(folder)) {
    const candidate = join(folder, PROJECT_FOLDER);
    const found = lstatSync(candidate, { throwIfNoEntry: false });
    if (found && (folder === start || [0, process.getuid?.(), statSync(start).uid].includes(found.uid)))
      return candidate;
    if (found) {
      const hint = `If you trust it, pass --project-dir ${candidate}.`;
      throw new ProxyError("config", `${candidate} belongs to another user, so --project does not read it.`, { hint });
    }
    // In a submodule `.git` is a file, and the project around it still applies.
    const isRepositoryRoot = lstatSync(join(folder, ".git"), { throwIfNoEntry: false })?.isDirectory();
    if (isRepositoryRoot || [folder, homedir()].includes(dirname(folder)) || folder === homedir())
      return join(start, PROJECT_FOLDER);
  }
}
