import jsonata from "jsonata";
import type { ExpressionNode } from "./exact-expression.ts";

// Most mappings only pick, rename and combine members. Their cost is at most the expression's size times the input's, so
// a short input needs no thread that can be stopped. Any syntax that is not listed here counts as unbounded.

/** The expression's characters times the input's bytes. The worst expressions take a few milliseconds for this. */
const QUICK_BUDGET = 100_000;

const LITERALS = new Set(["string", "number", "value"]);
/** Not `..`, which makes millions of items from two numbers. */
const OPERATORS = new Set<unknown>("+ - * / % = != < <= > >= & and or in".split(" "));
/** Each reads its argument once, takes no function or regular expression, and gives nothing much longer. */
const FUNCTIONS = new Set<unknown>(
  "boolean count exists length lowercase not number string sum trim uppercase".split(" "),
);
/** Any other key, such as a filter's `stages` or a `group`, evaluates something for each item. */
const KEYS = new Set(
  `type value position name steps lhs rhs condition then else expressions procedure arguments keepArray
  keepSingletonArray`.split(/\s+/),
);

function listChildren(node: ExpressionNode, ...keys: string[]): ExpressionNode[] {
  return keys.flatMap((key) => node[key] ?? []).flat() as ExpressionNode[];
}

/** An operand may not build an object or a list: turning those into text, again and again, doubles its escapes. */
function isBounded(node: ExpressionNode, isOperand: boolean): boolean {
  if (Object.keys(node).some((key) => !KEYS.has(key))) return false;
  const areBounded = (areOperands: boolean, ...keys: string[]): boolean =>
    listChildren(node, ...keys).every((child) => isBounded(child, areOperands));
  switch (node.type) {
    case "name":
    case "variable":
      return true;
    case "path":
      // A later `$$` would start again from the whole input for each item so far.
      return listChildren(node, "steps").every(
        (step, index) => (step.type === "name" || (step.type === "variable" && index === 0)) && isBounded(step, true),
      );
    case "binary":
      return OPERATORS.has(node.value) && areBounded(true, "lhs", "rhs");
    case "function": {
      const { type, value } = node.procedure as ExpressionNode;
      return type === "variable" && FUNCTIONS.has(value) && areBounded(true, "procedure", "arguments");
    }
    case "condition":
      return areBounded(isOperand, "condition", "then", "else");
    case "block":
      return areBounded(isOperand, "expressions");
    case "unary":
      return !isOperand && areBounded(false, "lhs", "expressions");
    default:
      return LITERALS.has(node.type);
  }
}

/** The longest input, in bytes, on which the expression is sure to be quick. */
export function findQuickLength(expression: string): number {
  // `a ?? b` and `a ?: b` evaluate `a` twice, so nesting them doubles the work at each level.
  if (/\?[?:]/.test(expression)) return 0;
  return isBounded(jsonata(expression).ast() as ExpressionNode, false) ? QUICK_BUDGET / expression.length : 0;
}
