import { expect, test } from "bun:test";
import fc from "fast-check";
import stringWidth from "string-width";
import { listedRows, search } from "../../src/admin/catalogue/rows.ts";
import { Field } from "../../src/admin/widgets/field.ts";
import { List } from "../../src/admin/widgets/list.ts";
import { shortFigure } from "../../src/admin/widgets/numbers.ts";
import { fit, wrap } from "../../src/admin/widgets/text.ts";
import { registerSecret } from "../../src/system/secrets.ts";

const textOf = (line) => line.map((part) => part.text).join("");

test("a fitted line takes exactly its width, and holds no control character", () => {
  const pieces = fc.constantFrom("a", " ", "日", "👩‍👩‍👧", "e\u0301", "\n", "\t", "\r", "\x1b[2J", "\x9b", "─");
  const parts = fc.array(fc.array(pieces).map((each) => each.join("")));
  fc.assert(
    fc.property(parts, fc.nat(20), (line, width) => {
      const text = textOf(fit(line, width));
      expect([stringWidth(text), /\p{Cc}/u.test(text)]).toEqual([width, false]);
    }),
    { seed: 1 },
  );
});

test("a secret is masked before a line is cut or folded", () => {
  registerSecret("widget-secret-value");
  const shown = [
    fit(["widget-secret-value"], 10),
    ...wrap("a widget-secret-value", 10),
    ...new Field("widget-secret-value").draw(10, 3),
  ];
  expect(shown.map(textOf).join("")).not.toContain("widget");
});

test.each([
  ["old", ["new"], "new"],
  ["old", [":right", "er"], "older"],
  ["a👩‍👩‍👧b", [":lineEnd", ":left", ":eraseLeft"], "ab"],
  ["one two  ", [":lineEnd", ":eraseWord"], "one "],
  ["abcd", [":lineStart", ":right", ":right", ":eraseToEnd", ":left", ":eraseToStart"], "b"],
  ["", ["x\r\ny\x1b[31m\n"], "x y"],
])("a field with %j, after %j, holds %j", (text, steps, wanted) => {
  const field = new Field(text);
  for (const step of steps) step.startsWith(":") ? field.actions[step.slice(1)]() : field.type(step);
  expect(field.text).toBe(wanted);
});

test("a field of several lines keeps the column between lines", () => {
  const field = new Field("abcd\nxy", { isMultiline: true });
  field.actions.up();
  field.type("!");
  expect(field.text).toBe("ab!cd\nxy");
});

test("a list's cursor stays on its row while others arrive", () => {
  let items = ["b", "c"];
  const list = new List(() => items, String);
  list.move(1);
  items = ["a", "b", "c"];
  expect(list.current).toBe("c");
});

test.each([
  ["get_issue", "git/get_issue"],
  ["gtiscom", "git/get_issue_comments"],
  ["lab get_issue", "lab/get_issue"],
  ["lab__get_issue", "lab/get_issue"],
  ["file_bug", "git/create"],
  ["remarks", "git/get_issue_comments"],
])("the search for %s finds %s first", (query, wanted) => {
  const tools = [{ name: "get_issue_comments", description: "Its remarks" }, { name: "get_issue" }, { name: "create" }];
  const rows = ["git", "lab"].flatMap((server) => listedRows(server, { tools }, "tools"));
  const [{ server, key }] = search(rows, query, new Map([[rows[2].id, "file_bug"]]));
  expect(`${server}/${key}`).toBe(wanted);
});

test("a short figure fits five cells", () => {
  expect([999, 1000, 99_949, 99_950, 999_500].map(shortFigure)).toEqual(["999", "1.0k", "99.9k", "100k", "1.0M"]);
});
