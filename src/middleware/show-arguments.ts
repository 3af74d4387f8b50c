import { listParameters } from "../groups/mapping/parameters.ts";
import { maskJson } from "../groups/redact/mask-json.ts";
import {
  byteLength,
  decodeString,
  encode,
  joinItems,
  joinMembers,
  type Raw,
  toLatin1,
  toText,
} from "../protocol/raw.ts";
import { itemsOf, membersOf } from "../protocol/split.ts";
import { takeStart } from "../system/excerpt.ts";
import { withCommas } from "../system/printable.ts";
import { findSecretsOf } from "../system/secrets.ts";
import type { GroupCall } from "./rule.ts";

// Arguments as a person is shown them, in the audit log and in a confirmation.

const MAX_BYTES = 64 << 10;
/** The fewest bytes that a member or an item is given. Those that do not fit are replaced by their count. */
const MIN_SHARE = 256;
const MAX_KEY_BYTES = 128;
/** Deeper values are cut as text. */
const MAX_DEPTH = 4;

/** A JSON string of at most `limit` bytes, with the start of the value and its size. */
function cutToString(raw: Raw, limit: number): Raw {
  const note = `… [cut: ${withCommas(byteLength(raw))} bytes]`;
  let kept = takeStart(decodeString(raw) ?? toText(raw), limit);
  for (;;) {
    const cut = encode(kept + note);
    if (cut.length <= limit || kept === "") return cut;
    kept = takeStart(kept, Math.floor((kept.length * limit) / cut.length));
  }
}

/** Cuts each value by itself, so that a long one cannot push another out. Short ones leave their room to the rest. */
function shareRoom(values: Raw[], limit: number, depth: number): Raw[] {
  const bySize = values.map((raw, index) => ({ raw, index, size: byteLength(raw) })).sort((a, b) => a.size - b.size);
  const cut: Raw[] = [];
  let room = limit;
  for (const [done, { raw, index }] of bySize.entries()) {
    const value = cutValue(raw, Math.floor(room / (values.length - done)), depth + 1);
    cut[index] = value;
    room -= byteLength(value);
  }
  return cut;
}

function cutValue(raw: Raw, limit: number, depth: number, firstKeys: string[] = []): Raw {
  if (byteLength(raw) <= limit) return raw;
  const count = Math.floor(limit / MIN_SHARE) - 1;
  const canSplit = depth < MAX_DEPTH && count > 0;
  const members = canSplit ? membersOf(raw) : undefined;
  const items = canSplit ? itemsOf(raw) : undefined;
  const left = (members?.size ?? items?.length ?? 0) - count;
  const note = left > 0 ? [encode(`… [cut: ${withCommas(left)} more]`)] : [];
  if (items) return joinItems([...shareRoom(items.slice(0, count), limit - MIN_SHARE - count, depth), ...note]);
  if (!members) return cutToString(raw, limit);
  const keys = [...new Set([...firstKeys.filter((key) => members.has(key)), ...members.keys()])].slice(0, count);
  const names = keys.map((key) => decodeString(cutValue(encode(key), MAX_KEY_BYTES, MAX_DEPTH)) as string);
  const room = names.reduce((rest, name) => rest - encode(name).length - 2, limit - MIN_SHARE);
  const values = [
    ...shareRoom(
      keys.map((key) => members.get(key) as Raw),
      room,
      depth,
    ),
    ...note,
  ];
  return joinMembers(new Map(values.map((value, i) => [names[i] ?? "…", value])));
}

/** The call's arguments so far, with the variables in each constant as the config writes them. */
function restoreVariables({ args, givenArgs, route }: GroupCall): Raw {
  const mapping = args !== givenArgs && route && "entry" in route ? route.entry.argumentMapping : undefined;
  if (mapping?.type !== "template") return args;
  let restored = args;
  for (const [name, rule] of mapping.rules) {
    const written = rule.type === "constant" ? encode(rule.written) : "";
    const members = written.includes("${") ? membersOf(restored) : undefined;
    const value = members?.get(name);
    if (members && value !== undefined && "json" in rule && toText(value) === rule.json)
      restored = joinMembers(members.set(name, written));
  }
  return restored;
}

function cutArguments(args: Raw, { route }: GroupCall): Raw {
  if (byteLength(args) <= MAX_BYTES) return args;
  // The backend's own parameters come first, so that a flood of other keys cannot hide them.
  const declared = route && "original" in route ? listParameters(route.original.inputSchema).keys() : [];
  return cutValue(args, MAX_BYTES, 0, [...declared]);
}

/** The call's arguments as one line of JSON in at most 64 KiB, with no secret and no constant's variable filled in. */
export function showArguments(call: GroupCall): string {
  const { secrets } = call.context.session.caller;
  const masked = maskJson(cutArguments(restoreVariables(call), call), "data", (text) => findSecretsOf(secrets, text));
  // A mask can be longer than its secret, so the size is checked again.
  return toLatin1(cutArguments(masked, call)).replace(/[\r\n]/g, " ");
}
