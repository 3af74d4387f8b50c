import { expect, test } from "bun:test";
import { findQuickLength } from "../../../src/groups/mapping/expression-cost.ts";
import { listExpressionSteps } from "../../../src/groups/mapping/expression-steps.ts";

async function evaluate(expression: string, json: string) {
  let value: unknown = json;
  for (const step of listExpressionSteps(expression, false)) value = await step(value as never);
  return value;
}

test.each([
  ["$ ~> |$|{}, ['id']|", '{"lat":37.774929503425874}'],
  ["$clone().lat", "37.774929503425874"],
  ["$clone(absent)", "null"],
  ["$string(id)", '"9007199254740993"'],
  ["id.$string()", '"9007199254740993"'],
  ["$string([id])", '"[9007199254740993]"'],
  ["$map([id, 1, true, null, ''], $string)", '["9007199254740993","1","true","null",""]'],
  ["$string([1], true)", '"[\\n  1\\n]"'],
  ["$string(absent)", "null"],
  ["id & ''", '"9007199254740993"'],
  ["absent & [id] & 0.5 & true", '"[9007199254740993]0.5true"'],
  [
    '$eval(\'{"a": [[-9007199254740993], 1.5, "9007199254740993"]}\')',
    '{"a":[[-9007199254740993],1.5,"9007199254740993"]}',
  ],
  ["$eval($string(id)) = id", "true"],
  [
    "($n := 1; [$eval('$n + 1'), $eval('id'), $eval('a', {'a': id}), $eval(absent)])",
    "[2,9007199254740993,9007199254740993]",
  ],
  ["{'a': $number('9007199254740993'), 'b': [id.$number()]}", '{"a":9007199254740993,"b":[9007199254740993]}'],
  ["[$number('12'), $number('0x10'), $number(true), $number(absent)]", "[12,16,1]"],
  ["{'a': lat ? -9007199254740993 : 0, 'b': 1e21, 'c': 0.25}", '{"a":-9007199254740993,"b":1e+21,"c":0.25}'],
  ["$[id = 9007199254740993]{'same': 9007199254740993}", '{"same":9007199254740993}'],
])("%s keeps every digit, and gives %s", async (expression, expected) => {
  expect(await evaluate(expression, '{"id":9007199254740993,"lat":37.774929503425874}')).toBe(expected);
});

test.each([
  ["{'s': $number('1700000000000000001') / 1e9}", '{"s":1700000000}'],
  ["{'n': $min([5, 9223372036854775807])}", '{"n":5}'],
  ["($number := function($n) { 'own' }; $number('1'))", '"own"'],
  ["a.b.(%.c & $)", '"21"'],
])("%s still calculates, and gives %s", async (expression, expected) => {
  expect(await evaluate(expression, '{"a":{"b":1,"c":2}}')).toBe(expected);
});

test("$eval refuses to round a number in a text that is not JSON", async () => {
  await expect(evaluate(`$eval("{'a': 9007199254740993}")`, "{}")).rejects.toThrow("$eval would round");
});

test("$clone copies an input that is a list", async () => {
  expect(await evaluate("$clone()", "[1,2]")).toBe("[1,2]");
});

test.each([
  "$",
  '{"q": query, "limit": 10, "all": true, "tags": [a.b, $$.c], "n": -1}',
  '{"title": $uppercase(kind) & ": " & $trim(title), "page": $exists(page) ? page + 1 : 1}',
  '(state in allowed) ? {"state": state} : {}',
])("%s needs no worker on a short input", (expression) => {
  expect(findQuickLength(expression)).toBeGreaterThan(500);
});

test.each([
  "$match(text, /(a+)+$/)",
  "$count([1..1e7])",
  '$pad("", 1e9)',
  "$eval(text)",
  "($string := $eval; $string(text))",
  "($f := function() { $f() }; $f())",
  "a.$$.a.$$.a",
  "a.[$, $].[$, $]",
  "a[$$.a[$$.a]]",
  "$[$$[$$]]",
  "a{b: $$.a{b: 1}}",
  "a^(b)",
  "a@$x.a",
  "**.**",
  '[[a] & ""] & ""',
  "$string([$string([a])])",
  '(a ? [b] : c) & ""',
  "(a ?: b) ?: c",
  "text ~> $eval",
  '{"a": {"b": [$eval(text)]}}',
])("%s always runs on the worker", (expression) => {
  expect(findQuickLength(expression)).toBe(0);
});
