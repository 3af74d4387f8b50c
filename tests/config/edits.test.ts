import { describe, expect, test } from "bun:test";
import fc from "fast-check";
import { applyEdits, readTextAt } from "../../src/config/edits.ts";
import { parseJsonc } from "../../src/config/jsonc.ts";

const lines = (...parts) => `${parts.join("\n")}\n`;
const entry = (originalName) => ({ serverName: "a", originalName });

describe("layout", () => {
  test("a new file is laid out with an entry a line", () => {
    const edits = ["x", "y"].map((name) => ({ op: "append", path: ["groups", "g", "tools"], value: entry(name) }));
    expect(applyEdits("", edits)).toBe(
      lines(
        "{",
        '  "groups": {',
        '    "g": {',
        '      "tools": [',
        '        { "serverName": "a", "originalName": "x" },',
        '        { "serverName": "a", "originalName": "y" }',
        "      ]",
        "    }",
        "  }",
        "}",
      ),
    );
  });

  test("the byte-order mark, line endings, tabs and trailing commas carry on", () => {
    const edited = applyEdits('\uFEFF{\r\n\t"a": 1, // one\r\n}\r\n', [{ op: "set", path: ["b", "c"], value: 2 }]);
    expect(edited).toBe('\uFEFF{\r\n\t"a": 1, // one\r\n\t"b": {\r\n\t\t"c": 2\r\n\t},\r\n}\r\n');
  });

  test("a file of comments alone keeps them", () => {
    expect(applyEdits("// mine", [{ op: "set", path: ["a"], value: 1 }])).toBe(lines("// mine", "{", '  "a": 1', "}"));
  });

  test("a one-line object takes a short member in line, and is spread for a nested one", () => {
    const text = lines("[", '  { "a": 1 }', "]");
    expect(applyEdits(text, [{ op: "set", path: [0, "b"], value: 2 }])).toBe(lines("[", '  { "a": 1, "b": 2 }', "]"));
    expect(applyEdits(text, [{ op: "set", path: [0, "b"], value: { c: [1] } }])).toBe(
      lines("[", "  {", '    "a": 1,', '    "b": {', '      "c": [1]', "    }", "  }", "]"),
    );
  });

  test("the last item's removal leaves an empty pair of brackets", () => {
    expect(applyEdits('{"a": [\n  1,\n]}', [{ op: "remove", path: ["a", 0] }])).toBe('{"a": []}');
  });
});

describe("comments", () => {
  const text = lines("{", "  // first", '  "a": 1, // after a', "  // second", '  "b": 2 // after b', "}");

  test("removing a key leaves its neighbour's, and its own", () => {
    expect(applyEdits(text, [{ op: "remove", path: ["a"] }])).toBe(
      lines("{", "  // first", "  // after a", "  // second", '  "b": 2 // after b', "}"),
    );
  });

  test("a comma goes before the comment that ends a line", () => {
    expect(applyEdits(text, [{ op: "set", path: ["c"], value: 3 }])).toContain('"b": 2, // after b\n  "c": 3\n');
  });

  test("a renamed key keeps its place", () => {
    expect(applyEdits(text, [{ op: "rename", path: ["a"], to: "z" }])).toBe(text.replace('"a"', '"z"'));
  });

  test("a moved item takes its own along", () => {
    const list = lines("[", "  // about one", "  1, // one", "  2 // two", "]");
    expect(applyEdits(list, [{ op: "move", path: [0], to: 1 }])).toBe(
      lines("[", "  2, // two", "  // about one", "  1 // one", "]"),
    );
  });

  test("setting a whole value changes only what differs", () => {
    const old = '{"e": {"id": 9007199254740993, /* why */ "args": ["a", /* b */ "b"], "n": 1.0}}';
    const value = { id: Number("9007199254740993"), args: ["z", "a", "b"], n: 1 };
    expect(applyEdits(old, [{ op: "set", path: ["e"], value }])).toBe(old.replace('["a"', '["z", "a"'));
  });

  test("a copy and raw text keep comments and digits", () => {
    const json = "[12345678901234567890 /* big */]";
    const edited = applyEdits("{}", [
      { op: "set", path: ["a"], json },
      { op: "copy", path: ["a"], to: "b" },
    ]);
    expect(readTextAt(edited, ["b"])).toBe(json);
  });
});

test("a key that is there twice does not come back", () => {
  const text = '{"a": 1, "a": 2}';
  expect(parseJsonc(applyEdits(text, [{ op: "remove", path: ["a"] }])).value).toEqual({});
  expect(parseJsonc(applyEdits(text, [{ op: "rename", path: ["a"], to: "b" }])).value).toEqual({ b: 2 });
});

test.each([
  ['{"a": ', { op: "remove", path: ["a"] }, /Not valid JSON/],
  ['{"a": 1}', { op: "append", path: ["a"], value: 1 }, /not a list/],
  ['{"a": [1]}', { op: "set", path: ["a", "b"], value: 1 }, /not an object/],
  ['{"a": []}', { op: "set", path: ["a", 0, "b"], value: 1 }, /no such item/],
  ['{"a": [1]}', { op: "move", path: ["a", 0], to: 1 }, /no place/],
  ['{"a": 1, "b": 2}', { op: "rename", path: ["a"], to: "b" }, /exists already/],
  ["{}", { op: "rename", path: ["a"], to: "b" }, /nothing there/],
  ["{}", { op: "set", path: ["a"], json: '1, "b": 2' }, /Not valid JSON/],
])("%s refuses %j", (text, edit, message) => {
  expect(() => applyEdits(text, [edit])).toThrow(message);
});

describe("any edits of any text", () => {
  const key = fc.constantFrom("a", "b", "c", "__proto__", "x y", '"', "//");
  const scalar = fc.constantFrom(1, -2.5, true, null, "", "// no", "/* no */", "]}", "é\n", "long ".repeat(25));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      scalar,
      fc.array(tie("value"), { maxLength: 4 }),
      fc.array(fc.tuple(key, tie("value")), { maxLength: 4 }).map(Object.fromEntries),
    ),
  }));
  const isContainer = (node) => typeof node === "object" && node !== null;
  const put = (object, name, member) =>
    Object.defineProperty(object, name, { value: member, enumerable: true, writable: true, configurable: true });
  const clone = (node) => JSON.parse(JSON.stringify(node));

  /** Writes a value with numbered comments, and notes for each container those that stand directly in it. */
  function write(node, pick, comments) {
    if (!isContainer(node)) return JSON.stringify(node);
    const own = [];
    comments.set(node, own);
    const gap = () => {
      const name = `c${pick(1e9)}.`;
      const text = ["", "", " ", "\n  ", "\r\n", `/* ${name} // */`, ` // ${name} /*\n`, `\n/* ${name}\n*/ `][pick(8)];
      if (text.includes(name)) own.push(name);
      return text;
    };
    const items = Object.entries(node).map(([name, member]) => {
      const label = Array.isArray(node) ? "" : `${JSON.stringify(name)}${gap()}:${gap()}`;
      return gap() + label + write(member, pick, comments) + gap();
    });
    const inside = items.join(",") + (items.length > 0 && pick(2) ? "," : "") + gap();
    return Array.isArray(node) ? `[${inside}]` : `{${inside}}`;
  }

  function containersOf(node, path = []) {
    if (!isContainer(node)) return [];
    const below = Object.entries(node).flatMap(([name, member]) =>
      containersOf(member, [...path, Array.isArray(node) ? Number(name) : name]),
    );
    return [[node, path], ...below];
  }

  /** Makes one edit of `root` by plain means, and returns it as an `Edit`. */
  function change(root, pick, [name, member]) {
    const containers = containersOf(root);
    const [node, at] = containers[pick(containers.length)];
    const steps = Array.isArray(node) ? [...node.keys()] : Object.keys(node);
    const step = steps[pick(steps.length || 1)];
    const path = [...at, step];
    const kind = step === undefined ? 0 : pick(4);
    if (kind === 1) {
      put(node, step, clone(member));
      return { op: "set", path, value: member };
    }
    if (Array.isArray(node)) {
      if (kind === 0) return node.push(clone(member)) && { op: "append", path: at, value: member };
      const taken = node.splice(step, 1);
      if (kind === 2) return { op: "remove", path };
      const to = pick(steps.length);
      node.splice(to, 0, ...taken);
      return { op: "move", path, to };
    }
    if (kind === 0) return put(node, name, clone(member)) && { op: "set", path: [...at, name], value: member };
    const taken = node[step];
    delete node[step];
    if (kind === 2 || steps.includes(name)) return { op: "remove", path };
    put(node, name, taken);
    return { op: "rename", path, to: name };
  }

  test("give the expected value and keep the comments of every container that is left", () => {
    const changes = fc.array(fc.tuple(key, value), { minLength: 1, maxLength: 8 });
    const property = fc.property(
      value,
      value,
      changes,
      fc.infiniteStream(fc.noBias(fc.nat())),
      (a, b, wanted, numbers) => {
        const pick = (count) => numbers.next().value % count;
        const root = clone({ a, b });
        const comments = new Map();
        const text = write(root, pick, comments);
        expect(applyEdits(text, [{ op: "set", path: [], value: clone(root) }])).toBe(text);

        const edits = wanted.map((one) => change(root, pick, one));
        const together = applyEdits(text, edits);
        const inTurn = edits.reduce((result, edit) => applyEdits(result, [edit]), text);
        for (const edited of [together, inTurn]) {
          expect(parseJsonc(edited).value).toEqual(root);
          for (const [node] of containersOf(root))
            for (const name of comments.get(node) ?? []) expect(edited).toContain(name);
        }
      },
    );
    fc.assert(property, { seed: 1, numRuns: Number(process.env.RUNS ?? 1000) });
  });
});
