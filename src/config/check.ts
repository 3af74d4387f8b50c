import { distance } from "fastest-levenshtein";
import { isObject, type JsonObject } from "../system/json.ts";
import { didYouMean, nearest } from "../system/nearest.ts";
import type { Scope } from "./document.ts";
import type { JsonPath } from "./jsonc.ts";
import { type Checked, choice, type Field, type Shape, type Variant } from "./shapes.ts";

interface CheckOptions {
  /** Leads from the scope to the object. */
  at?: JsonPath;
  required?: string[];
  /** Other programs write here too, so unknown keys and nulls are passed over. */
  isOpen?: boolean;
}

/** Values are described, never quoted: any of them may be a secret. */
function kindOf(value: unknown): string {
  if (value === null || typeof value === "boolean") return String(value);
  if (Array.isArray(value)) return "a list";
  return isObject(value) ? "an object" : `a ${typeof value}`;
}

function reportMismatch(scope: Scope, at: JsonPath, key: string, field: Field, value: unknown): void {
  const { expected, choices, each } = field;
  const kind = kindOf(value);
  const isRightKind = choices !== undefined || expected.includes(kind.replace(/^an? /, ""));
  const isMisfit = each && expected.startsWith(kind) && typeof value === "object";
  const misfit = isMisfit ? Object.entries(value ?? {}).find(([, item]) => !each.accepts(item)) : undefined;
  const instead = misfit ? `, but holds ${kindOf(misfit[1])}` : isRightKind && !each ? "" : `, not ${kind}`;
  const help = choices && typeof value === "string" ? didYouMean(value, choices) : "";
  scope.fail([...at, key, ...(misfit ? [misfit[0]] : [])], `"${key}" must be ${expected}${instead}.${help}`);
}

function reportUnknown(scope: Scope, key: string, known: string[], { at = [], isOpen }: CheckOptions): void {
  if (!isOpen) {
    const help = didYouMean(key, known) || ` The keys here are: ${known.join(", ")}.`;
    scope.fail([...at, key], `Unknown key "${key}".${help}`, "key");
    return;
  }
  const [meant] = nearest(key, known, 1);
  if (meant && distance(key.toLowerCase(), meant.toLowerCase()) <= (key.length > 5 ? 2 : 1))
    scope.warn([...at, key], `The key "${key}" is ignored. Did you mean "${meant}"?`, "key");
}

/** Reports each fault in an object to `scope`, and returns its members that are in order. */
export function check<S extends Shape>(scope: Scope, value: unknown, shape: S, options: CheckOptions = {}): Checked<S> {
  const { at = [], required = [], isOpen } = options;
  const checked: Record<string, unknown> = {};
  if (!isObject(value)) {
    scope.fail(at, `An object ({ … }) was expected, not ${kindOf(value)}.`);
    return {};
  }
  for (const key of Object.keys(value)) {
    const field = Object.hasOwn(shape, key) ? shape[key] : undefined;
    const member = value[key];
    if (!field) reportUnknown(scope, key, Object.keys(shape), options);
    else if (member === null && isOpen) continue;
    else if (field.accepts(member)) checked[key] = member;
    else reportMismatch(scope, at, key, field, member);
  }
  for (const key of required) if (!Object.hasOwn(value, key)) scope.fail(at, `"${key}" is missing.`);
  return checked as Checked<S>;
}

type OneOf<V extends Record<string, Variant>> = {
  [Type in keyof V]: { type: Type } & Checked<V[Type]["shape"]>;
}[keyof V];

/** Checks an object by the shape that its `type` names. */
export function checkVariant<V extends Record<string, Variant>>(
  scope: Scope,
  value: unknown,
  variants: V,
  at: JsonPath,
): OneOf<V> | undefined {
  if (!isObject(value)) return void check(scope, value, {}, { at });
  const { type, ...members }: JsonObject = value;
  const variant = typeof type === "string" && Object.hasOwn(variants, type) ? variants[type] : undefined;
  if (variant) return { type, ...check(scope, members, variant.shape, { at, required: variant.required }) } as OneOf<V>;

  const known = new Set(["type", ...Object.values(variants).flatMap(({ shape }) => Object.keys(shape))]);
  for (const key of Object.keys(members)) if (!known.has(key)) reportUnknown(scope, key, [...known], { at });
  reportMismatch(scope, at, "type", choice(Object.keys(variants)), type);
  return undefined;
}
