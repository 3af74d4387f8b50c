import { realpathSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { isInside } from "../system/folders.ts";
import { asObject, type JsonObject } from "../system/json.ts";
import { didYouMean } from "../system/nearest.ts";
import { ConfigDocument, type Scope } from "./document.ts";
import { checkToolDefinition } from "./entries.ts";
import type { SavedScript, ScriptLimits } from "./model.ts";
import { parseObject, withDefaults } from "./parse.ts";
import { savedScriptSchema, scriptLimitsSchema } from "./schema.ts";
import { readSourceFile, type SourceFile } from "./source-file.ts";

const MAX_SCRIPT_BYTES = 2 ** 20;

export const DEFAULT_SCRIPT_LIMITS: ScriptLimits = withDefaults(scriptLimitsSchema);

export interface ScriptsContext {
  groupNames: ReadonlySet<string>;
  /** Reads a script's `file`, as the groups.json in `dir` names it. */
  readScript(dir: string, file: string): SourceFile;
}

/** A project's groups.json comes with a checkout, so neither its path nor a link may make us read a file elsewhere. */
export function readScriptFile(dir: string, file: string): SourceFile {
  const path = resolve(dir, file);
  const outside = { path, fault: `A script's file must lie inside ${dir}, and so must the target of a link.` };
  if (!isInside(path, resolve(dir))) return outside;
  try {
    if (!isInside(realpathSync(path), realpathSync(dir))) return outside;
  } catch {
    // The path leads to no file, and reading it says why.
  }
  return readSourceFile(path, MAX_SCRIPT_BYTES);
}

/** Each text that a saved script of a parsed groups.json has under `key`. */
export function listScriptValues(root: JsonObject, key: "file" | "group"): string[] {
  return Object.values(asObject(root.groups))
    .flatMap((group) => asObject(group).scripts)
    .map((script) => asObject(script)[key])
    .filter((value) => typeof value === "string");
}

/** The file of each saved script in a groups.json. */
export function readScriptFiles(groups: SourceFile): SourceFile[] {
  if (!groups.text?.includes('"scripts"') || !groups.text.includes('"file"')) return [];
  const files = new Set(listScriptValues(new ConfigDocument(groups).root, "file"));
  return Array.from(files, (file) => readScriptFile(dirname(groups.path), file));
}

function readCode(scope: Scope, file: string, context: ScriptsContext): Pick<SavedScript, "code" | "path"> {
  const { path, text, fault } = context.readScript(dirname(scope.document.file), file);
  if (text === undefined) scope.fail(["file"], `${path}: ${fault ?? "There is no such file."}`);
  return { code: text ?? "", path };
}

export function readSavedScript(scope: Scope, value: unknown, context: ScriptsContext): SavedScript {
  const { name = "", description, group, file, code = "", ...written } = parseObject(scope, savedScriptSchema, value);
  const inputSchema = (written.inputSchema ?? {}) as JsonObject;
  const annotations = written.annotations as JsonObject | undefined;
  if (["code", "file"].filter((key) => key in asObject(value)).length !== 1)
    scope.fail([], 'A script needs either "code" or "file".');
  checkToolDefinition(scope, inputSchema, annotations);
  if (group !== undefined && !context.groupNames.has(group))
    scope.fail(["group"], `There is no group "${group}".${didYouMean(group, context.groupNames)}`);
  const source = file === undefined ? { code } : readCode(scope, file, context);
  const place = scope.document.place(scope.path);
  return { name, description, inputSchema, annotations, group, ...source, fault: scope.summary, place };
}
