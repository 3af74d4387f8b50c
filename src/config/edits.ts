import { ProxyError } from "../system/error.ts";
import { isObject, type Json, toCanonicalJson } from "../system/json.ts";
import { Cursor, type Writer } from "./editing/cursor.ts";
import { formatValue, type LayoutStyle, reindent, styleOf } from "./editing/layout.ts";
import { type Container, type Item, splitDocument } from "./editing/syntax.ts";
import { JsoncError, type JsonPath, parseJsonc, withoutBom } from "./jsonc.ts";

/** `json` is JSONC text, written as it is: for numbers that a double cannot hold, and values with comments. */
type Content = { value: Json } | { json: string };

/** One change to a JSONC text. An index in a path counts the items as they are after the edits before it. */
export type Edit =
  /** Makes missing parents. The parts of the old value that do not change keep their text and comments. */
  | ({ op: "set"; path: JsonPath } & Content)
  /** Adds to the end of the array at `path`, which is made if it is missing. */
  | ({ op: "append"; path: JsonPath } & Content)
  /** Does nothing when there is nothing at `path`. */
  | { op: "remove"; path: JsonPath }
  /** Moves an array's item, with its comments, so that its index is `to`. */
  | { op: "move"; path: JsonPath; to: number }
  /** Gives a member another key, in place. */
  | { op: "rename"; path: JsonPath; to: string }
  /** Adds a copy of a member, comments inside it included, to the same object under the key `to`. */
  | { op: "copy"; path: JsonPath; to: string };

function cannotEdit(path: JsonPath, problem: string): ProxyError {
  return new ProxyError("config", `Cannot edit "${path.join(".")}": ${problem}.`);
}

function parseOrThrow(text: string): Json | undefined {
  try {
    return parseJsonc(text).value;
  } catch (cause) {
    throw cause instanceof JsoncError ? new ProxyError("config", cause.message, { cause }) : cause;
  }
}

function writerOf(content: Content, style: LayoutStyle): Writer {
  if ("value" in content) return (indent) => formatValue(content.value, style, indent);
  if (parseOrThrow(content.json) === undefined) throw new ProxyError("config", "Not valid JSON: a value was expected.");
  const { value } = splitDocument(content.json);
  return (indent) => reindent(value, style, indent ?? "");
}

function find(root: Cursor, path: JsonPath): Cursor | undefined {
  return path.reduce<Cursor | undefined>((cursor, step) => cursor?.child(step), root);
}

/** Adds the member at `path`, which must be missing, and any missing parents. */
function addMember(root: Cursor, path: JsonPath, write: Writer): Cursor {
  const key = path.at(-1);
  if (typeof key !== "string") throw cannotEdit(path, "there is no such item");
  const [parent, container] = ensureContainer(root, path.slice(0, -1), false);
  return parent.insert(container, container.items.length, key, write);
}

/** The object or array at `path`, made together with its parents where they are missing or null. */
function ensureContainer(root: Cursor, path: JsonPath, isArray: boolean): [Cursor, Container] {
  const empty = (): string => (isArray ? "[]" : "{}");
  const cursor = find(root, path) ?? addMember(root, path, empty);
  if (cursor.slot.value === "null") cursor.replace(empty);
  const { container } = cursor;
  if (container?.isArray !== isArray) throw cannotEdit(path, `it is not ${isArray ? "a list" : "an object"}`);
  return [cursor, container];
}

function assignItems(cursor: Cursor, container: Container, values: Json[], style: LayoutStyle): void {
  const { items } = container;
  const isSame = (i: number, value: Json | undefined): boolean =>
    toCanonicalJson(parseOrThrow(cursor.child(i)?.text ?? "")) === toCanonicalJson(value);
  let [start, end, newEnd] = [0, items.length, values.length];
  while (start < end && start < newEnd && isSame(start, values[start])) start += 1;
  while (start < end && start < newEnd && isSame(end - 1, values[newEnd - 1])) [end, newEnd] = [end - 1, newEnd - 1];
  for (let i = end - 1; i >= newEnd; i--) cursor.remove(container, items[i] as Item, i);
  for (const [offset, value] of values.slice(start, newEnd).entries()) {
    const child = start + offset < end ? cursor.child(start + offset) : undefined;
    if (child) assign(child, value, style);
    else cursor.insert(container, start + offset, undefined, writerOf({ value }, style));
  }
}

/** Changes only what differs, so that the rest keeps its comments and the spelling of its numbers. */
function assign(cursor: Cursor, value: Json, style: LayoutStyle): void {
  const { container } = cursor;
  if (container?.isArray && Array.isArray(value)) assignItems(cursor, container, value, style);
  else if (container && !container.isArray && isObject(value)) {
    const gone = [...container.byKey.keys()].filter((key) => !Object.hasOwn(value, key) || value[key] === undefined);
    cursor.removeMembers(container, new Set(gone));
    for (const [key, member] of Object.entries(value)) {
      if (member === undefined) continue;
      const child = cursor.child(key);
      if (child) assign(child, member, style);
      else cursor.insert(container, container.items.length, key, writerOf({ value: member }, style));
    }
  } else if (container || parseOrThrow(cursor.text) !== value) cursor.replace(writerOf({ value }, style));
}

function set(root: Cursor, edit: Edit & { op: "set" }, style: LayoutStyle): void {
  const { path } = edit;
  const existing = find(root, path);
  if (existing && "value" in edit) assign(existing, edit.value, style);
  else if (existing) existing.replace(writerOf(edit, style));
  else addMember(root, path, writerOf(edit, style));
}

function rename(parent: Cursor, container: Container, item: Item, to: string): void {
  const from = item.key ?? "";
  Object.assign(item, { key: to, keyText: JSON.stringify(to) });
  container.byKey.delete(from);
  container.byKey.set(to, item);
  // An earlier duplicate of the old key would otherwise take effect.
  parent.removeMembers(container, new Set([from]));
}

function append(root: Cursor, edit: Edit & { op: "append" }, style: LayoutStyle): void {
  const [cursor, container] = ensureContainer(root, edit.path, true);
  cursor.insert(container, container.items.length, undefined, writerOf(edit, style));
}

/** Removes several items of one object or array. */
function remove(root: Cursor, paths: JsonPath[]): void {
  const parent = find(root, paths[0]?.slice(0, -1) ?? []);
  const container = parent?.container;
  if (!parent || !container) return;
  const steps = paths.map((path) => path.at(-1) ?? "");
  if (!container.isArray) parent.removeMembers(container, new Set(steps.map(String)));
  for (const index of container.isArray ? steps.map(Number) : []) {
    const item = container.items[index];
    if (item) parent.remove(container, item, index);
  }
}

function removesSibling(edit: Edit | undefined, path: JsonPath): boolean {
  return edit?.op === "remove" && JSON.stringify(edit.path.slice(0, -1)) === JSON.stringify(path.slice(0, -1));
}

function changeItem(root: Cursor, edit: Edit & { op: "move" | "rename" | "copy" }, style: LayoutStyle): void {
  const { path } = edit;
  const step = path.at(-1) ?? "";
  const parent = find(root, path.slice(0, -1));
  const container = parent?.container;
  const item = container?.isArray ? container.items[Number(step)] : container?.byKey.get(String(step));
  if (!parent || !container || !item) throw cannotEdit(path, "there is nothing there");
  if (edit.op === "move") {
    if (!container.isArray || !container.items[edit.to])
      throw cannotEdit(path, `there is no place ${edit.to} to move it to`);
    parent.move(container, Number(step), edit.to);
  } else if (container.isArray) throw cannotEdit(path, "it has no key");
  else if (container.byKey.has(edit.to)) {
    if (edit.op === "copy" || edit.to !== step) throw cannotEdit(path, `"${edit.to}" exists already`);
  } else if (edit.op === "rename") rename(parent, container, item, edit.to);
  else
    parent.insert(
      container,
      container.items.length,
      edit.to,
      writerOf({ json: parent.child(step)?.text ?? "" }, style),
    );
}

/**
 * Applies edits in order. Everything else stays as it was written, and comments are lost only inside a value that is
 * removed or replaced. Throws a `ProxyError` when the text does not parse or an edit does not fit it.
 */
export function applyEdits(text: string, edits: readonly Edit[]): string {
  if (edits.length > 0) parseOrThrow(withoutBom(text));
  return applyEditsToValid(text, edits);
}

/** `applyEdits` for a text that is known to parse. For a large text, that check is most of the work. */
export function applyEditsToValid(text: string, edits: readonly Edit[]): string {
  if (edits.length === 0) return text;
  const body = withoutBom(text);
  const style = styleOf(body);
  const { before, value, after } = splitDocument(body);
  const root = new Cursor({ value: value || "{}" }, style);
  const removals: JsonPath[] = [];
  for (const [i, edit] of edits.entries()) {
    if (edit.op === "set") set(root, edit, style);
    else if (edit.op === "append") append(root, edit, style);
    else if (edit.op !== "remove") changeItem(root, edit, style);
    else {
      removals.push(edit.path);
      if (!removesSibling(edits[i + 1], edit.path)) remove(root, removals.splice(0));
    }
  }
  const bom = text.slice(0, text.length - body.length);
  if (value) return bom + before + root.text + after;
  return root.text === "{}" ? text : bom + (before.trim() && before.trimEnd() + style.eol) + root.text + style.eol;
}

/** The text of the value at each path, as it is written. The text must parse. It is scanned once for all the paths. */
export function listTextsAt(text: string, paths: JsonPath[]): (string | undefined)[] {
  const root = new Cursor({ value: splitDocument(withoutBom(text)).value }, styleOf(text));
  return paths.map((path) => find(root, path)?.text);
}

export function readTextAt(text: string, path: JsonPath): string | undefined {
  return listTextsAt(text, [path])[0];
}
