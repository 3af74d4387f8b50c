import { createToolCall, type ToolCall } from "../../middleware/rule.ts";
import type { Settle } from "../../protocol/call.ts";
import { messageOf, refusal } from "../../protocol/outcome.ts";
import { decode, decodeString, firstByte, fromText, type Raw } from "../../protocol/raw.ts";
import { membersOf } from "../../protocol/split.ts";
import { isObject, toCanonicalJson } from "../../system/json.ts";
import type { HelperHost } from "./helper.ts";

const PARAMETERS = ["tool_name", "arguments", "arguments_json"];

/** The object that a JSON string holds, as its bytes. */
function unquote(raw: Raw): Raw | undefined {
  const text = decodeString(raw)?.trim();
  if (text === undefined) return undefined;
  if (text === "") return "{}";
  try {
    if (!isObject(JSON.parse(text))) return undefined;
  } catch {
    return undefined;
  }
  // A line break would end the message on stdio, and half a surrogate pair has no UTF-8 form.
  const escaped = text.replace(/[\r\n]/g, " ").replace(/\p{Surrogate}/gu, (half) => JSON.stringify(half).slice(1, -1));
  return fromText(escaped);
}

function readObject(raw: Raw | undefined): Raw | undefined {
  if (raw === undefined || raw === "null") return "{}";
  return firstByte(raw) === "{" ? raw : unquote(raw);
}

function hasNoMembers(object: Raw): boolean {
  return object === "{}" || membersOf(object)?.size === 0;
}

/** Models that fill in every parameter leave one of the two empty, or give the same in both. */
function chooseArguments(asObject: Raw, asText: Raw): Raw | undefined {
  if (hasNoMembers(asText)) return asObject;
  if (hasNoMembers(asObject)) return asText;
  return toCanonicalJson(decode(asObject)) === toCanonicalJson(decode(asText)) ? asObject : undefined;
}

/** True when no backend's tool has this helper's name, nor may yet be listed under it. */
function isOnlyHelper({ router, plan: { compiled, routes } }: HelperHost, name: string): boolean {
  if (!routes.get(name)?.helper || compiled.tools.has(name) || compiled.unavailable.has(name)) return false;
  return router.lists.unlisted("tools").length === 0;
}

/** `invoke_tool` and `invoke_readonly_tool`. The inner call takes the request over, with its progress and questions. */
export function invokeTool(host: HelperHost, call: ToolCall, settle: Settle): void {
  const { helper } = call.route;
  const given = membersOf(call.args);
  const name = decodeString(given?.get("tool_name"));
  if (!given || name === undefined) return settle(refusal(`${helper} needs "tool_name", a string.`));
  // Dropping a misplaced argument would run the tool without it, perhaps without its filter or its dry-run flag.
  for (const key of given.keys()) {
    if (!PARAMETERS.includes(key))
      return settle(refusal(`${helper} has no parameter "${key.slice(0, 200)}". A tool's own go in "arguments".`));
  }
  if (isOnlyHelper(host, name)) return settle(refusal(`${name} is in the tool list: call it directly.`));
  const asObject = readObject(given.get("arguments"));
  const asText = readObject(given.get("arguments_json"));
  if (asObject === undefined || asText === undefined) {
    const key = asObject === undefined ? "arguments" : "arguments_json";
    return settle(refusal(`"${key}" must be an object, or a string of JSON that holds one.`));
  }
  const args = chooseArguments(asObject, asText);
  if (args === undefined) return settle(refusal('"arguments" and "arguments_json" differ. Give only one of them.'));
  const inner = createToolCall(call, name, args, helper);
  // An unknown name is a wrong argument of the helper, so it is a tool error, which the model is shown.
  host.router.dispatch(inner, (outcome) =>
    settle(outcome.kind === "error" && !inner.route ? refusal(messageOf(outcome)) : outcome),
  );
}
