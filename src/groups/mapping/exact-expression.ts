import jsonata from "jsonata";
import { findInexactNumbers, parseExact, replaceNumbers, unmarkNumbers } from "../../protocol/exact.ts";

// An expression's input holds each number that a double cannot as a marked string. JSONata makes numbers of its own, and
// turns them into text, so those parts of it are replaced here.

/** No expression can spell these names, so none can bind them to something else. */
const STRING = "exact string";
const NUMBER = "exact number";
const COMPARISONS = new Set<unknown>(["=", "!=", "in"]);
/** The parts of a node whose values become its own. */
const PASSED_ON = new Set(["expressions", "then", "else", "steps"]);

/** A node of JSONata's syntax tree. */
export interface ExpressionNode {
  type: string;
  value?: unknown;
  position?: number;
  [key: string]: unknown;
}

/** JSONata's functions are objects with these marks, and would otherwise be written out as data. */
export function isFunction(value: unknown): boolean {
  const marks = value as { _jsonata_lambda?: true; _jsonata_function?: true } | null;
  return typeof value === "function" || Boolean(marks?._jsonata_lambda ?? marks?._jsonata_function);
}

const builtIns = new Map<string, Promise<{ implementation(...args: unknown[]): unknown }>>();

async function callBuiltIn(name: string, focus: jsonata.Focus, ...args: unknown[]): Promise<unknown> {
  const builtIn = builtIns.get(name) ?? jsonata(`$${name}`).evaluate(undefined);
  builtIns.set(name, builtIn);
  return (await builtIn).implementation.apply(focus, args);
}

/** JSONata's `$string` would hand a marked number back, to be sent as a number. */
async function stringExact(this: jsonata.Focus, value: unknown, indents = false): Promise<string | undefined> {
  const text = (typeof value === "string" ? value : await callBuiltIn("string", this, value, indents)) as string;
  return text && unmarkNumbers(text);
}

function numberExact(this: jsonata.Focus, value: unknown): unknown {
  const digits = typeof value === "string" ? unmarkNumbers(value) : "";
  return /^-?[1-9]\d*$/.test(digits) ? parseExact(digits) : callBuiltIn("number", this, value);
}

/** JSONata's `$clone`, which every transform calls, rounds fractions to 15 digits. */
function cloneExact(value?: { outerWrapper?: true; 0?: unknown }): unknown {
  // JSONata wraps an input that is a list in another list.
  const json = JSON.stringify(value?.outerWrapper ? value[0] : value, (_, each) => (isFunction(each) ? "" : each));
  return json && JSON.parse(json);
}

/** `$eval` is how an expression reads JSON inside a string. In any other text, numbers cannot be found and marked. */
function evalExact(this: jsonata.Focus, text: string | undefined, input: unknown): unknown {
  const [inexact] = Object.values(findInexactNumbers(text ?? ""));
  if (text === undefined || inexact === undefined) return callBuiltIn("eval", this, text, input);
  try {
    JSON.parse(text);
  } catch {
    throw new Error("$eval would round a long number. It keeps every digit only in a text that is JSON.");
  }
  return callBuiltIn(
    "eval",
    this,
    replaceNumbers(text, (number) => JSON.stringify(parseExact(number))),
    input,
  );
}

/**
 * Rewrites a tree so that `&` gives text, and a long integer from a literal or `$number` keeps its digits. That holds
 * where the integer `isCopied` or compared for equality. Elsewhere it stays a double, so that it can be calculated with.
 */
function keepDigits(node: ExpressionNode, source: string, isCopied: boolean, seen = new Set<unknown>()): void {
  // The parent operator's slots refer back into the tree.
  if (typeof node !== "object" || node === null || seen.has(node)) return;
  seen.add(node);
  const { type, value, position } = node;
  const copiesOperands = type === "binary" ? COMPARISONS.has(value) : type === undefined || value === "{";
  for (const [key, part] of Object.entries(node)) {
    const copiesPart = PASSED_ON.has(key) ? isCopied : copiesOperands && (key === "lhs" || key === "rhs");
    for (const child of [part].flat(2)) keepDigits(child as ExpressionNode, source, copiesPart, seen);
  }
  if (type === "binary" && value === "&") {
    const procedure = { type: "variable", value: STRING };
    for (const key of ["lhs", "rhs"]) node[key] = { type: "function", procedure, arguments: [node[key]], position };
  } else if (isCopied && type === "function") {
    const procedure = node.procedure as ExpressionNode;
    if (procedure.value === "number" && !/\$number\s*:=/.test(source)) procedure.value = NUMBER;
  } else if (isCopied && type === "number" && !Number.isSafeInteger(value)) {
    const digits = `${(value as number) < 0 ? "-" : ""}${/\d+$/.exec(source.slice(0, position))}`;
    if (Number(digits) === value) node.value = parseExact(digits);
  }
}

/** Compiles an expression whose input comes from `parseExact`, and whose value goes to `unmarkNumbers`. */
export function compileExact(source: string): jsonata.Expression {
  const expression = jsonata(source);
  keepDigits(expression.ast() as ExpressionNode, source, true);
  for (const name of ["string", STRING]) expression.registerFunction(name, stringExact, "<x-b?:s>");
  expression.registerFunction(NUMBER, numberExact, "<(nsb)-:n>");
  expression.registerFunction("clone", cloneExact, "<(oa)-:o>");
  expression.registerFunction("eval", evalExact, "<sx?:x>");
  return expression;
}
