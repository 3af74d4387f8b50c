import { readdir, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { digest } from "../../system/digest.ts";
import { ProxyError } from "../../system/error.ts";
import { listPlatformFolders } from "../../system/folders.ts";
import { asObject, type Json, toCanonicalJson, valueAt } from "../../system/json.ts";
import { writeAtomically } from "../../system/write-file.ts";
import { withoutBom } from "../jsonc.ts";
import { readSourceFile } from "../source-file.ts";
import type { ClientFile } from "./files.ts";
import { type AddedRules, findAdded, type Installation } from "./record.ts";
import {
  type EntryText,
  type EntryValue,
  editEntries,
  MAX_CLIENT_BYTES,
  parseRoot,
  readServerFile,
  readText,
  type ServerFile,
} from "./server-file.ts";
import type { ClientApp } from "./table.ts";

const BACKUPS_KEPT = 5;

export function dropRefusedBom(client: ClientApp, text: string): string {
  return client.refusesBom ? withoutBom(text) : text;
}

/** Saves a private copy and returns its path: beside a user's file, but never in a project, where it could be committed. */
async function backUp({ path, scope }: ClientFile, text: string): Promise<string> {
  const folder = scope === "project" ? join(listPlatformFolders().data, "backups", digest(path, 12)) : dirname(path);
  const prefix = `${basename(path)}.mcp-proxy-`;
  const backup = join(folder, `${prefix}${new Date().toISOString().replace(/[-:.]/g, "")}.bak`);
  await writeAtomically(backup, text);
  const all = (await readdir(folder)).filter((name) => name.startsWith(prefix) && name.endsWith(".bak")).sort();
  // The oldest is kept too: it is the file from before any install.
  for (const name of all.slice(1, 1 - BACKUPS_KEPT)) await rm(join(folder, name), { force: true });
  return backup;
}

/** A running client takes no lock of ours, so a file that it has saved since it held `from` is not overwritten. */
async function replaceText(path: string, from: string | undefined, to: string | undefined): Promise<void> {
  if (readText(path) !== from)
    throw new ProxyError("config", `${path} changed while it was being edited.`, {
      hint: "Nothing was lost. Try again.",
    });
  await (to === undefined ? rm(path) : writeAtomically(path, to));
}

interface StagedFile {
  target: ClientFile;
  text: string;
  backup?: string;
}

/** Reads each of a client's files once, gathers the edits to them, and writes each once. */
export class FileChanges {
  readonly #files = new Map<string, ServerFile>();
  readonly #staged = new Map<string, StagedFile>();
  readonly #earlier: Map<string, ServerFile> | undefined;

  /** A file that is still as `earlier` read it is not parsed again. */
  constructor(earlier?: FileChanges) {
    this.#earlier = earlier === undefined ? undefined : earlier.#files;
  }

  readonly read = (path: string): ServerFile => {
    const file = this.#files.get(path) ?? readServerFile(path, this.#earlier?.get(path));
    this.#files.set(path, file);
    return file;
  };

  editEntries(target: ClientFile, removed: EntryValue[], added: (EntryText | EntryValue)[]): void {
    const text = editEntries({ ...this.read(target.path), text: this.#readStaged(target.path) }, removed, added);
    this.#staged.set(target.path, { target, text: dropRefusedBom(target.client, text) });
  }

  addRules(client: ClientApp, { file, path, added }: AddedRules): void {
    const value = valueAt(this.read(file).root, path);
    const items = Array.isArray(value) ? value : [];
    this.#setRules(client, file, path, Array.isArray(added) ? [...items, ...added] : { ...asObject(value), ...added });
  }

  /** Leaves alone any rule that the user has changed since. */
  removeRules(client: ClientApp, { file, path, added }: AddedRules): void {
    const text = this.#staged.get(file)?.text;
    const value = valueAt(text === undefined ? this.read(file).root : parseRoot(file, withoutBom(text)), path);
    if (value === undefined) return;
    const kept = findAdded(added, value);
    if (toCanonicalJson(kept) !== toCanonicalJson(value)) this.#setRules(client, file, path, kept);
  }

  /** Stages the text from before an install, if nothing else has changed since and the backup is whole. */
  restoreBackup(target: ClientFile, undo: Installation["undo"]): boolean {
    const now = digest(this.#readStaged(target.path));
    // One install can change several sections of a file, and its backup undoes them all at once.
    if (now === undo?.before) return true;
    const text = now === undo?.after ? readSourceFile(undo.backup, MAX_CLIENT_BYTES).text : undefined;
    if (text === undefined || digest(text) !== undo?.before) return false;
    this.#staged.set(target.path, { target, text: dropRefusedBom(target.client, text) });
    return true;
  }

  async backUp(): Promise<void> {
    for (const [path, staged] of this.#staged) {
      const { text } = this.read(path);
      if (text !== undefined) staged.backup = await backUp(staged.target, text);
    }
  }

  /** The backups that were made, if any, with that of the file `first` first. */
  listBackups(first: string): string[] | undefined {
    const backups = [...new Set([first, ...this.#staged.keys()])].flatMap(
      (path) => this.#staged.get(path)?.backup ?? [],
    );
    return backups.length > 0 ? backups : undefined;
  }

  describeUndo(path: string): Installation["undo"] {
    const { backup, text = "" } = this.#staged.get(path) ?? {};
    return backup ? { backup, before: digest(this.read(path).text ?? ""), after: digest(text) } : undefined;
  }

  /** Writes all the files or none. After a failure, `onUndone` runs once the written ones have their old text again. */
  async write(onUndone?: () => Promise<void>): Promise<void> {
    const written: [path: string, text: string][] = [];
    try {
      for (const [path, { text }] of this.#staged) {
        await replaceText(path, this.read(path).text, text);
        written.unshift([path, text]);
      }
    } catch (error) {
      for (const [path, text] of written) await replaceText(path, text, this.read(path).text);
      await onUndone?.();
      throw error;
    }
  }

  #readStaged(path: string): string {
    return this.#staged.get(path)?.text ?? this.read(path).text ?? "";
  }

  #setRules(client: ClientApp, file: string, path: string[], value: Json): void {
    // A settings file may be in a project, so its backup is kept where a project's are.
    const target = this.#staged.get(file)?.target ?? { client, scope: "project", path: file };
    this.editEntries(target, [], [{ path, written: value }]);
  }
}
