import { applyEditsToValid, type Edit } from "../../../config/edits.ts";
import { findWrittenGroup } from "../../../config/group-edits.ts";
import { locateGroupsFile } from "../../../config/sources.ts";
import type { JsonObject } from "../../../system/json.ts";
import { type MergeSide, merge, rootOf } from "./merge.ts";

/** The config files' texts, by path. */
export type FileTexts = Record<string, string>;

/** Part of a change. It is planned on the file as the parts before it left it. */
export interface DraftStage {
  file: string;
  /** Set if it edits one group. */
  group?: string;
  plan(root: JsonObject, text: string): Edit[];
}

/** What a tool's row in the catalogue shows. `name` is set when the group gives the tool one. */
export interface RowLook {
  isPicked: boolean;
  name?: string;
}

/** A tool, resource or prompt of one backend, by its name or URI there. */
export interface EntryRef {
  server: string;
  key: string;
}

/** The one row that a step changes, where that is known without compiling the group. */
export interface RowChange {
  ref: EntryRef;
  before: RowLook;
  after: RowLook;
}

/** `dir` is the folder whose groups.json defines the group. */
export interface GroupRename {
  from: string;
  to: string;
  dir: string;
}

interface UndoStep {
  label: string;
  /** Set if it changed one group. */
  group?: string;
  before: FileTexts;
  after: FileTexts;
  row?: RowChange;
  rename?: GroupRename;
}

export interface Draft {
  /** What the files held when they were last read or written. */
  saved: FileTexts;
  texts: FileTexts;
  past: UndoStep[];
  future: UndoStep[];
  /** The renames that other files have yet to follow, in order. */
  renames: GroupRename[];
}

export type DraftEvent =
  | { type: "change"; label: string; stages: DraftStage[]; row?: RowChange; rename?: GroupRename }
  | { type: "undo" | "redo" }
  | { type: "followedRenames" }
  /** Someone else changed a file. */
  | { type: "read"; file: string; text: string; winner: MergeSide }
  | { type: "wrote"; file: string; text: string };

export function createDraft(texts: FileTexts): Draft {
  return { saved: texts, texts, past: [], future: [], renames: [] };
}

export function listUnsavedFiles({ saved, texts }: Draft): string[] {
  return Object.keys(texts).filter((file) => texts[file] !== saved[file]);
}

/** The values that both the draft and this new text of a file have changed. */
export function conflictsWith({ saved, texts }: Draft, file: string, theirs: string): string[] {
  return merge({ base: saved[file] ?? "", mine: texts[file] ?? "", theirs }, "mine").conflicts;
}

export function applyStages(texts: FileTexts, stages: DraftStage[]): FileTexts {
  let current = texts;
  for (const { file, plan } of stages) {
    const text = current[file] ?? "";
    const edited = applyEditsToValid(text, plan(rootOf(text), text));
    if (edited !== text) current = { ...current, [file]: edited };
  }
  return current;
}

/** Undoes or redoes a step by merging, so that whatever has come in from the disk since is kept. */
function replayStep(texts: FileTexts, from: FileTexts, to: FileTexts): FileTexts {
  const moved = Object.entries(texts).map(([file, theirs]) => [
    file,
    merge({ base: from[file] ?? "", mine: to[file] ?? "", theirs }, "mine").text,
  ]);
  return Object.fromEntries(moved);
}

/** Two renames of one group in a row are one, and an undone one is none. */
function addRename(renames: GroupRename[], next: GroupRename | undefined): GroupRename[] {
  const last = renames.at(-1);
  if (!next) return renames;
  if (last?.to !== next.from || last.dir !== next.dir) return [...renames, next];
  return [...renames.slice(0, -1), ...(last.from === next.to ? [] : [{ ...next, from: last.from }])];
}

function hasOldName(texts: FileTexts, { from, dir }: GroupRename): boolean {
  return findWrittenGroup(rootOf(texts[locateGroupsFile(dir)] ?? ""), from) !== undefined;
}

/** Gives the very same draft when the event changes nothing. */
export function reduce(draft: Draft, event: DraftEvent): Draft {
  const { saved, texts, past, future, renames } = draft;
  switch (event.type) {
    case "change": {
      const { label, stages, row, rename } = event;
      const after = applyStages(texts, stages);
      if (after === texts) return draft;
      const step = { label, group: stages[0]?.group, before: texts, after, row, rename };
      return { saved, texts: after, past: [...past, step], future: [], renames: addRename(renames, rename) };
    }
    case "undo": {
      const step = past.at(-1);
      if (!step) return draft;
      return {
        saved,
        texts: replayStep(texts, step.after, step.before),
        past: past.slice(0, -1),
        future: [...future, step],
        renames: addRename(renames, step.rename && { ...step.rename, from: step.rename.to, to: step.rename.from }),
      };
    }
    case "redo": {
      const step = future.at(-1);
      if (!step) return draft;
      return {
        saved,
        texts: replayStep(texts, step.before, step.after),
        past: [...past, step],
        future: future.slice(0, -1),
        renames: addRename(renames, step.rename),
      };
    }
    case "read": {
      const { file, text: theirs, winner } = event;
      if (theirs === saved[file]) return draft;
      const { text } = merge({ base: saved[file] ?? "", mine: texts[file] ?? "", theirs }, winner);
      const merged = { ...texts, [file]: text };
      // A group that the merge brings back under its old name keeps its lock, its people and its installs.
      const standing = renames.filter((rename) => hasOldName(texts, rename) || !hasOldName(merged, rename));
      return { ...draft, saved: { ...saved, [file]: theirs }, texts: merged, renames: standing };
    }
    case "followedRenames":
      return { ...draft, renames: [] };
    case "wrote":
      return { ...draft, saved: { ...saved, [event.file]: event.text } };
  }
}
