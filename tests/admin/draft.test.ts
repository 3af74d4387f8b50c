import { describe, expect, test } from "bun:test";
import fc from "fast-check";
import { conflictsWith, createDraft, listUnsavedFiles, reduce } from "../../src/admin/state/draft/draft.ts";
import { merge, rootOf } from "../../src/admin/state/draft/merge.ts";

const file = "groups.json";
const set = (key, value) => ({
  type: "change",
  label: `Set ${key}`,
  stages: [{ file, plan: () => [{ op: "set", path: ["groups", key], value }] }],
});
const run = (text, ...events) => events.reduce(reduce, createDraft({ [file]: text }));
const groupsOf = (draft) => rootOf(draft.texts[file]).groups;

describe("the draft", () => {
  const TEXT = '\ufeff// note\r\n{ "groups": { "a": { "n": 1.50 } } }';

  test("is the same draft after a change that changes nothing", () => {
    const draft = run(TEXT);
    for (const event of [set("a", { n: 1.5 }), { type: "undo" }, { type: "redo" }])
      expect(reduce(draft, event)).toBe(draft);
  });

  test("undoes to the very bytes, and redoes, whatever the changes", () => {
    const changes = fc.array(fc.tuple(fc.constantFrom("a", "b", "__proto__"), fc.jsonValue({ maxDepth: 2 })), {
      maxLength: 6,
    });
    fc.assert(
      fc.property(changes, (pairs) => {
        const changed = run(TEXT, ...pairs.map(([key, value]) => set(key, value)));
        const undone = pairs.reduce((draft) => reduce(draft, { type: "undo" }), changed);
        expect([undone.texts[file], listUnsavedFiles(undone)]).toEqual([TEXT, []]);
        expect(pairs.reduce((draft) => reduce(draft, { type: "redo" }), undone).texts).toEqual(changed.texts);
      }),
      { seed: 1, numRuns: 50 },
    );
  });

  test("forgets what was undone at the next change", () => {
    expect(groupsOf(run("", set("a", 1), { type: "undo" }, set("b", 2), { type: "redo" }))).toEqual({ b: 2 });
  });

  test("keeps what came from the disk when a step from before it is undone", () => {
    const read = { type: "read", file, text: '{"groups":{"theirs":{}}}', winner: "mine" };
    const merged = run("", set("mine", {}), read);
    expect(groupsOf(merged)).toEqual({ theirs: {}, mine: {} });
    expect(groupsOf(reduce(merged, { type: "undo" }))).toEqual({ theirs: {} });
  });

  test("names the values that both sides changed", () => {
    const draft = run(TEXT, set("a", { n: 2 }));
    expect(conflictsWith(draft, file, '{"groups":{"a":{"n":3}}}')).toEqual(["groups.a.n"]);
    expect(conflictsWith(draft, file, '{"groups":{}}')).toEqual(["groups.a"]);
    expect(conflictsWith(draft, file, '{"groups":{"a":{"n":2,"m":1}}}')).toEqual([]);
  });
});

describe("merging a list of entries", () => {
  /** `b2` is the tool b, with the description 2. */
  const textOf = (list) => {
    const tools = list
      .split(" ")
      .filter(Boolean)
      .map(([originalName, description]) => ({ serverName: "s", originalName, description }));
    return JSON.stringify({ groups: { g: { tools } } });
  };
  const merged = (base, mine, theirs, winner) => {
    const { text, conflicts } = merge({ base: textOf(base), mine: textOf(mine), theirs: `${textOf(theirs)} ` }, winner);
    const tools = rootOf(text).groups.g.tools.map((tool) => tool.originalName + (tool.description ?? ""));
    return [tools.join(" "), conflicts.length];
  };

  test.each([
    ["a b", "a b1", "x a b", "x a b1"],
    ["a b", "a b m", "a b t", "a b t m"],
    ["a b c", "a c", "c b a", "c a"],
    ["a b c", "c a b", "a x b1 c", "c x a b1"],
    ["a b", "a b m", "b", "b m"],
    ["a a1", "a a2", "x a a1", "x a a2"],
    ["a", "a m", "a m", "a m"],
  ])("%s, mine %s, theirs %s", (base, mine, theirs, wanted) => {
    expect(merged(base, mine, theirs, "mine")).toEqual([wanted, 0]);
  });

  test.each([
    ["a b", "a1 b", "b", "b a1", "b"],
    ["a b", "b", "a1 b", "b", "a1 b"],
    ["a b c", "b a c", "a c b", "b a c", "a c b"],
  ])("%s, mine %s, theirs %s is a conflict", (base, mine, theirs, ifMine, ifTheirs) => {
    expect([merged(base, mine, theirs, "mine"), merged(base, mine, theirs, "theirs")]).toEqual([
      [ifMine, 1],
      [ifTheirs, 1],
    ]);
  });

  test("gives my list when they changed only the layout, and theirs when I changed nothing", () => {
    const list = fc
      .array(fc.constantFrom("a", "a1", "b", "b1", "c", "d2"), { maxLength: 6 })
      .map((items) => items.join(" "));
    fc.assert(
      fc.property(list, list, (base, other) => {
        expect(merged(base, other, base, "theirs")).toEqual([other, 0]);
        expect(merged(base, base, other, "mine")).toEqual([other, 0]);
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  test("keeps their comments and my digits", () => {
    const versions = { base: "{}", mine: '{"a":{"n":12345678901234567890}}', theirs: '{ /* hi */ "a":{"b":1}}' };
    expect(merge(versions, "mine").text).toMatch(/hi.*"b":1.*12345678901234567890/s);
  });

  test("does not mix two edits of a command's arguments", () => {
    const textWith = (...args) => JSON.stringify({ args });
    expect(
      merge({ base: textWith("a"), mine: textWith("a", "m"), theirs: textWith("t", "a") }, "mine").conflicts,
    ).toEqual(["args"]);
  });
});
