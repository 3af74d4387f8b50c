import { afterEach, beforeEach, expect, test } from "bun:test";
import { appendFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { auditFile, auditFolder } from "../../src/middleware/audit/log-files.ts";
import { createToolCall } from "../../src/middleware/rule.ts";
import { showArguments } from "../../src/middleware/show-arguments.ts";
import { createLocalCall } from "../../src/protocol/local-call.ts";
import { encode, toText } from "../../src/protocol/raw.ts";
import { followCalls, readCalls } from "../../src/reports/calls.ts";
import { until } from "../support/until.ts";

const before = process.env.XDG_DATA_HOME;
let dir: string;
const file = (number: number) => auditFile(auditFolder(dir), number);

beforeEach(() => {
  dir = process.env.XDG_DATA_HOME = mkdtempSync(join(tmpdir(), "mcp-test-"));
  mkdirSync(auditFolder(dir), { recursive: true });
});

afterEach(() => {
  rmSync(auditFolder(dir), { recursive: true });
  rmSync(dir, { recursive: true });
  if (before === undefined) delete process.env.XDG_DATA_HOME;
  else process.env.XDG_DATA_HOME = before;
});

const start = (id: unknown, text = "") =>
  `${JSON.stringify({ v: 1, id: `${id}`, time: 1, group: "g", tool: "t", arguments: { text } })}\n`;
const end = (id: unknown) => `{"v":1,"id":"${id}","outcome":"ok","ms":1}\n`;

test("a log that was cut anywhere and then added to gives every whole line", async () => {
  const texts = fc.array(fc.string({ unit: "grapheme" }), { maxLength: 6 });
  await fc.assert(
    fc.asyncProperty(texts, fc.nat(), async (calls, at) => {
      const whole = Buffer.from(calls.map((text, i) => start(`x${i}`, text) + end(`x${i}`)).join(""));
      const kept = whole.subarray(0, at % (whole.length + 1));
      const has = (line: string) => kept.includes(line.slice(0, -1));
      const expected = calls.flatMap((text, i) =>
        has(start(`x${i}`, text)) ? [[text, has(end(`x${i}`)) ? "ok" : "unknown"]] : [],
      );
      const read = async () =>
        (await readCalls(dir, { count: 99 })).map((call) => [JSON.parse(call.arguments).text, call.outcome]);
      writeFileSync(file(1), kept);
      expect(await read()).toEqual(expected);
      appendFileSync(file(1), `\n${start("y", "next")}`);
      expect(await read()).toEqual([...expected, ["next", "unknown"]]);
    }),
    { seed: 15, numRuns: 150 },
  );
});

test("lines are joined across chunks and files, and junk is passed over", async () => {
  const ids = Array.from({ length: 40 }, (_, i) => `x${i}`);
  writeFileSync(
    file(9),
    `${end("gone")}\0\0\n[1]\n{"id":1}\n${ids.map((id) => start(id, "é".repeat(30_000))).join("")}`,
  );
  writeFileSync(file(10), ids.map(end).join(""));
  for (const count of [0, 7, 99]) {
    const calls = await readCalls(dir, { count });
    expect(calls.map(({ id, outcome }) => id + outcome)).toEqual(
      ids.slice(Math.max(0, 40 - count)).map((id) => `${id}ok`),
    );
  }
});

test("a follower is given a call as it starts and as it ends, though a line comes in halves", async () => {
  const id = `${process.pid}.a.1`;
  writeFileSync(file(1), start("old") + start(id).slice(0, 20));
  const seen = [];
  const stop = new AbortController();
  const following = followCalls(dir, { count: 5 }, stop.signal, (calls) => seen.push(...calls));
  await until(() => seen.length === 1);
  appendFileSync(file(1), start(id).slice(20));
  await until(() => seen.length === 2);
  writeFileSync(file(2), end(id));
  await until(() => seen.length === 3);
  stop.abort();
  await following;
  expect(seen.map((call) => [call.id, call.outcome, call.isRunning])).toEqual([
    ["old", "unknown", false],
    [id, "unknown", true],
    [id, "ok", false],
  ]);
});

test("arguments of any shape are cut to JSON of at most 64 KiB", () => {
  const grow = (value, copies: number, shape: string) => {
    if (shape === "text") return JSON.stringify(value).repeat(copies);
    if (shape === "list") return Array(copies).fill(value);
    return Object.fromEntries(Array.from({ length: copies }, (_, i) => [shape.repeat(i % 90) + i, value]));
  };
  const steps = fc.array(fc.tuple(fc.integer({ min: 1, max: 40 }), fc.constantFrom("text", "list", "é\u0001")), {
    maxLength: 2,
  });
  fc.assert(
    fc.property(
      fc.string({ unit: "binary", minLength: 100 }),
      steps,
      fc.constantFrom(1, 3, 300),
      (text, growth, copies) => {
        const value = growth.reduce((inner, [count, shape]) => grow(inner, count, shape), text);
        const args = encode(grow(value, JSON.stringify(value).length < 9000 ? copies : 2, "é\u0001"));
        const shown = showArguments(createToolCall(createLocalCall("tools/call"), "t", args));
        expect(shown.length).toBeLessThanOrEqual(65_536);
        expect(Object.keys(JSON.parse(toText(shown)))[0]).toBe("0");
        if (args.length <= 65_536) expect(shown).toBe(args);
      },
    ),
    { seed: 15, numRuns: 60 },
  );
});
