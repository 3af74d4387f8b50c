import { join } from "node:path";
import { ProxyError } from "../../system/error.ts";
import { platformFolders } from "../../system/folders.ts";
import { withLock, writeAtomically } from "../../system/write-file.ts";
import { type EntryText, readServerFile } from "./server-file.ts";

const FORMAT_VERSION = 1;

/** What one `install` did to one file. */
export interface Installation {
  file: string;
  groups: string[];
  /** The entries that it wrote, each with a digest of its URL if it has one. */
  entries: { name: string; url?: string }[];
  /** The entries that it took out, which may hold secrets. */
  replaced: EntryText[];
  /** While the file's digest is `after`, the backup is what undoing gives, to the byte. */
  undo?: { backup: string; before: string; after: string };
}

/** One for every config folder, since they all write to the same clients. */
function recordFile(): string {
  return join(platformFolders().data, "installs.json");
}

export function readInstallations(): Installation[] {
  const { path, text, root } = readServerFile(recordFile());
  if (!text?.trim()) return [];
  if (root.version === FORMAT_VERSION && Array.isArray(root.installs))
    return root.installs as unknown as Installation[];
  const cause = Number(root.version) > FORMAT_VERSION ? "was written by a newer mcp-proxy" : "is damaged";
  throw new ProxyError("config", `${path} ${cause}.`, { hint: "It holds the entries that install took out." });
}

export function isFor(installation: Installation, file: string, groups: string[]): boolean {
  return installation.file === file && JSON.stringify(installation.groups) === JSON.stringify(groups);
}

/** Stores an installation in place of the earlier one. One with nothing left to undo is dropped. */
export function saveInstallation(installation: Installation): Promise<void> {
  return withLock(recordFile(), () => {
    const installs = readInstallations().filter((other) => !isFor(other, installation.file, installation.groups));
    if (installation.entries.length + installation.replaced.length > 0) installs.push(installation);
    return writeAtomically(recordFile(), `${JSON.stringify({ version: FORMAT_VERSION, installs }, null, 2)}\n`);
  });
}
