import { expect, test } from "bun:test";
import fc from "fast-check";
import { Box, renderToString } from "ink";
import stringWidth from "string-width";
import { formatShortFigure } from "../../src/admin/components/figures.ts";
import { Cell, Text, wrapText } from "../../src/admin/components/text.tsx";
import { getListedRows, search } from "../../src/admin/state/catalogue/rows.ts";
import { appendVariable } from "../../src/admin/state/dot-env.ts";
import { foldField, listEdits, selectAll, typeInto } from "../../src/admin/state/field.ts";
import { parseEnvFile } from "../../src/config/environment.ts";
import { registerSecret } from "../../src/system/secrets.ts";

test("a text stays on one line within its cell, and holds no control character", () => {
  const pieces = fc.constantFrom(
    "a",
    " ",
    "日",
    "👩‍👩‍👧",
    "e\u0301",
    "\n",
    "\t",
    "\r",
    "\x1b[2J",
    "\x1b[31m",
    "\x9b",
    "─",
  );
  const texts = fc.array(pieces).map((each) => each.join(""));
  fc.assert(
    fc.property(texts, fc.integer({ min: 1, max: 20 }), (text, width) => {
      const row = renderToString(
        <Box>
          <Cell width={width}>{text}</Cell>
          <Cell>|</Cell>
        </Box>,
      );
      expect([stringWidth(row), /\p{Cc}/u.test(row)]).toEqual([width + 1, false]);
    }),
    { seed: 1 },
  );
});

test("a secret is masked before a text is cut, wrapped or folded", () => {
  const secret = "widget-secret-value";
  registerSecret(secret);
  const shown = [
    renderToString(<Text>{secret}</Text>, { columns: 10 }),
    renderToString(<Text wrap="wrap">a {[secret]}</Text>, { columns: 10 }),
    wrapText(`a ${secret}`, 10),
    foldField(selectAll(secret), 10, 3),
  ];
  expect(JSON.stringify(shown)).not.toContain("widget");
});

test.each([
  ["old", ["new"], "new"],
  ["old", [":right", "er"], "older"],
  ["a👩‍👩‍👧b", [":lineEnd", ":left", ":eraseLeft"], "ab"],
  ["one two  ", [":lineEnd", ":eraseWord"], "one "],
  ["abcd", [":lineStart", ":right", ":right", ":eraseToEnd", ":left", ":eraseToStart"], "b"],
  ["", ["x\r\ny\x1b[31m\n"], "x y"],
])("a field with %j, after %j, holds %j", (text, steps, wanted) => {
  const press = (value, step) => (step.startsWith(":") ? listEdits(value)[step.slice(1)]() : typeInto(value, step));
  expect(steps.reduce(press, selectAll(text)).text).toBe(wanted);
});

test("a field of several lines keeps the column between lines", () => {
  expect(typeInto(listEdits(selectAll("abcd\nxy"), true).up(), "!", true).text).toBe("ab!cd\nxy");
});

test.each(["plain", "a b # c", "it's", `"both" 'kinds' #`, "C:\\new", "$HOME"])(
  "%j goes into .env unchanged",
  (value) => {
    expect(parseEnvFile(appendVariable("A=1", "B", value))).toEqual({ A: "1", B: value });
  },
);

test.each([
  ["get_issue", "git/get_issue"],
  ["gtiscom", "git/get_issue_comments"],
  ["lab get_issue", "lab/get_issue"],
  ["lab__get_issue", "lab/get_issue"],
  ["file_bug", "git/create"],
  ["remarks", "git/get_issue_comments"],
])("the search for %s finds %s first", (query, wanted) => {
  const tools = [{ name: "get_issue_comments", description: "Its remarks" }, { name: "get_issue" }, { name: "create" }];
  const rows = ["git", "lab"].flatMap((server) => getListedRows(server, { tools }, "tools"));
  const [{ server, key }] = search(rows, query, new Map([[rows[2].id, "file_bug"]]));
  expect(`${server}/${key}`).toBe(wanted);
});

test("a short figure fits five cells", () => {
  expect([999, 1000, 99_949, 99_950, 999_500].map(formatShortFigure)).toEqual(["999", "1.0k", "99.9k", "100k", "1.0M"]);
});
