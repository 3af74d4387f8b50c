import { expect, test } from "bun:test";
import fc from "fast-check";
import { findKeptText, keepText } from "../../../src/middleware/results/store.ts";
import { readResult } from "../../../src/server/helpers/read-result.ts";
import { takeStart } from "../../../src/system/excerpt.ts";
import { MAX_KEPT_FILES } from "../../../src/system/private-file.ts";
import { afterTest } from "../../support/clean-up.ts";

function createSession() {
  const session = { onClose: new Set<() => void>() };
  const close = () => {
    for (const step of session.onClose) step();
  };
  afterTest(close);
  return Object.assign(session, { close });
}

const nextOffset = (note = "") => Number(/next offset: (\d+)/.exec(note)?.[1] ?? Number.NaN);

test("the start and the pages make up the text, and none splits a pair", async () => {
  const session = createSession();
  const texts = fc.string({ unit: fc.constantFrom("a", "é", "😀", "\n"), maxLength: 30 });
  const property = fc.asyncProperty(texts, fc.integer({ min: 1, max: 7 }), async (text, limit) => {
    const id = await keepText(session, text, limit);
    const pieces = [takeStart(text, limit)];
    for (let offset = takeStart(text, limit).length; !Number.isNaN(offset); ) {
      const [page = "", note] = await readResult(session, { id, offset });
      pieces.push(page);
      offset = nextOffset(note);
    }
    expect(pieces.join("")).toBe(text);
    expect(pieces.filter((piece) => /\p{Surrogate}/u.test(piece))).toEqual([]);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test("a query finds every line, literally and in any case, across pages and reads", async () => {
  const session = createSession();
  const filler = "x".repeat(2 ** 20 - 10);
  const text = `a (B) 1\n${filler}(b) 2\nno b\nlast (b) 3`;
  const id = await keepText(session, text, 50);
  const lines: string[] = [];
  for (let offset = 0; !Number.isNaN(offset); ) {
    const [found = "", note] = await readResult(session, { id, offset, query: "(b)" });
    lines.push(...found.split("\n"));
    offset = nextOffset(note);
  }
  expect(lines.map((line) => line.slice(-5))).toEqual(["(B) 1", "(b) 2", "(b) 3"]);
  expect(lines[2]).toBe(`offset ${text.indexOf("last")}: last (b) 3`);
  expect(await readResult(session, { id, query: "absent" })).toEqual(["No match."]);
  expect(() => readResult(session, { id, offset: text.length + 1 })).toThrow("ends at");
});

test("a result is its session's alone, until that session ends or needs the room", async () => {
  const [quiet, busy] = [createSession(), createSession()];
  const id = await keepText(quiet, "mine", 10);
  expect(() => findKeptText(busy, id)).toThrow("expired");
  const ids: string[] = [];
  while (ids.length <= MAX_KEPT_FILES) ids.push(await keepText(busy, "more", 10));
  expect(() => findKeptText(busy, ids[0] as string)).toThrow("expired");
  expect(await findKeptText(quiet, id).slice(0, 10)).toBe("mine");
  quiet.close();
  expect(() => findKeptText(quiet, id)).toThrow("expired");
});
