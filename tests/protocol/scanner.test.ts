import { describe, expect, test } from "bun:test";
import fc from "fast-check";
import { LineReader } from "../../src/protocol/line-reader.ts";
import { parseMessage } from "../../src/protocol/message.ts";
import { decode, fromText, joinItems, joinMembers, mentions, toText } from "../../src/protocol/raw.ts";
import { Scanner } from "../../src/protocol/scanner.ts";
import { itemsOf, membersOf } from "../../src/protocol/split.ts";

const RUNS = { seed: 20270102, numRuns: 1500 };

const gap = fc.constantFrom("", "", "", " ", "\t", "\r", " \r ");
const escaped = (text) => `"${text.replace(/[\s\S]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`)}"`;
const stringOf = (texts) =>
  fc.tuple(texts, fc.boolean()).map(([text, plain]) => (plain ? JSON.stringify(text) : escaped(text)));
const spaced = (texts) => fc.tuple(gap, texts, gap).map((parts) => parts.join(""));
const objectOf = (keys, values) =>
  fc
    .array(fc.tuple(spaced(stringOf(keys)), values), { maxLength: 5 })
    .map((pairs) => `{${pairs.map((pair) => pair.join(":"))}}`);

/** JSON as any program might spell it: spaces, escapes and repeated keys. */
const { value: anyJson } = fc.letrec((tie) => ({
  value: spaced(
    fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom("true", "false", "null", "0", "-0", "1.50", "-2e-7", "1E+3", "12345678901234567891"),
      stringOf(fc.string({ unit: "grapheme", maxLength: 6 })),
      fc.array(tie("value"), { maxLength: 3 }).map((items) => `[${items}]`),
      objectOf(fc.constantFrom("a", "b", "id", "é", '"', "__proto__"), tie("value")),
    ),
  ),
}));

const damaged = fc
  .tuple(anyJson, fc.nat(), fc.nat(2), fc.constantFrom(...'{}[]",:\\ 0.e-+tu\u0001', ""))
  .map(
    ([text, at, gone, added]) =>
      text.slice(0, at % (text.length + 1)) + added + text.slice((at % (text.length + 1)) + gone),
  );

function parses(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function read(chunks, maxBytes?) {
  const messages = [];
  const reader = new LineReader((message) => messages.push(message), maxBytes);
  for (const chunk of chunks) reader.push(Buffer.from(chunk));
  return messages;
}

function inPieces(text, size) {
  const bytes = Buffer.from(text);
  return Array.from({ length: Math.ceil(bytes.length / size) }, (_, i) => bytes.subarray(i * size, (i + 1) * size));
}

describe("the scanner", () => {
  test("accepts just what JSON.parse does, however the bytes are cut", () => {
    const property = fc.property(fc.oneof(anyJson, damaged), fc.integer({ min: 1, max: 9 }), (text, size) => {
      const scanner = new Scanner(2);
      for (const piece of inPieces(text, size)) scanner.feed(piece, 0, piece.length);
      expect(scanner.isComplete).toBe(parses(text));
    });
    fc.assert(property, { ...RUNS, numRuns: 6000 });
  });

  test("accepts the same in a long text, which is read four bytes at a time", () => {
    const property = fc.property(fc.oneof(anyJson, damaged), fc.nat(40), (text, cut) => {
      const bytes = Buffer.from(" ".repeat(2000) + text + " ".repeat(2000));
      const scanner = new Scanner(2);
      scanner.feed(bytes, 0, 2000 + cut);
      scanner.feed(bytes, 2000 + cut, bytes.length);
      expect(scanner.isComplete).toBe(parses(text));
    });
    fc.assert(property, { ...RUNS, numRuns: 6000 });
  });

  test("judges a long string by every byte, wherever it falls in a word", () => {
    const odd = fc.constantFrom(
      '"',
      "\\",
      "\\n",
      '\\"',
      "\\x",
      "\u0000",
      "\u001f",
      "\u007f",
      "é",
      " ",
      "!",
      "#",
      "[",
      "]",
    );
    const property = fc.property(fc.array(fc.tuple(fc.nat(9), odd), { maxLength: 3 }), fc.nat(7), (parts, cut) => {
      const text = `"${"x".repeat(1100)}${parts.map(([run, piece]) => "y".repeat(run) + piece).join("")}"`;
      const bytes = Buffer.from(`junk${text}`).subarray(4);
      const scanner = new Scanner(2);
      scanner.feed(bytes, 0, bytes.length - cut);
      scanner.feed(bytes, bytes.length - cut, bytes.length);
      expect(scanner.isComplete).toBe(parses(text));
    });
    fc.assert(property, RUNS);
  });

  test("finds the members and items that JSON.parse does", () => {
    const property = fc.property(anyJson, (text) => {
      const raw = fromText(text.trim());
      const [members, items] = [membersOf(raw), itemsOf(raw)];
      const value = JSON.parse(text);
      expect(items !== undefined).toBe(Array.isArray(value));
      expect(members !== undefined).toBe(text.trim().startsWith("{"));
      if (members || items) expect(decode(members ? joinMembers(members) : joinItems(items))).toEqual(value);
    });
    fc.assert(property, RUNS);
  });

  test("survives nesting that would overflow a stack", () => {
    const deep = "[".repeat(200_000) + "]".repeat(200_000);
    expect(toText(parseMessage(Buffer.from(`{"id":1,"result":{"deep":${deep}}}`)).result.get("deep"))).toBe(deep);
  });
});

describe("a line", () => {
  const params = objectOf(fc.constantFrom("name", "arguments", "x"), anyJson);
  const envelope = fc
    .tuple(stringOf(fc.constant("method")), stringOf(fc.constant("params")), params, params, gap)
    .map(
      ([method, key, first, second, space]) =>
        `{"method":"old",${key}:${first},"id":${space}7,${method}:"new","params":${second}}${space}`,
    );

  test("is read as the request that a backend would read, with no line break left in it", () => {
    const property = fc.property(envelope, fc.integer({ min: 1, max: 400 }), (text, size) => {
      const [message, ...rest] = read(inPieces(`${text}\n`, size));
      expect([message.kind, message.id, message.method, rest]).toEqual(["request", "7", "new", []]);
      expect(decode(joinMembers(message.params))).toEqual(JSON.parse(text).params);
      expect(toText(joinMembers(message.params))).not.toContain("\r");
    });
    fc.assert(property, RUNS);
  });

  test("keeps a large value's bytes across chunks", () => {
    const content = JSON.stringify([{ text: 'ü"\n'.repeat(30_000), type: "resource_link" }]);
    for (const size of [1000, 65_536, 1e6]) {
      const [{ result }] = read(inPieces(`{"result":{"content": ${content} ,"isError":true},"id":1}\n`, size));
      expect([toText(result.get("content")), result.get("isError")]).toEqual([content, "true"]);
    }
  });

  test("is searched across the edges of its chunks", () => {
    const property = fc.property(fc.stringMatching(/^[ab_]{0,20}$/), fc.integer({ min: 1, max: 5 }), (text, size) => {
      expect(mentions(inPieces(text, size), "a_b")).toBe(text.includes("a_b"));
    });
    fc.assert(property, RUNS);
  });

  test("over the limit is refused alone, with its id from either end", () => {
    const fits = `{"id":1,"result":{"a":"${"x".repeat(74)}"}}`;
    const big = `"result":{"a":"${"x".repeat(500)}"}`;
    const lines = [
      fits,
      fits.replace("xx", "xxx"),
      `{"id":2,${big}}`,
      `{${big},"jsonrpc":"2.0","id":3}`,
      '{"id":4,"result":{}}',
      "",
    ];
    for (const size of [7, 10_000]) {
      const seen = read(inPieces(lines.join("\n"), size), fits.length).map(
        ({ kind, problem, id }) => `${problem ?? kind} ${id}`,
      );
      expect(seen).toEqual(["result 1", "size 1", "size 2", "size 3", "result 4"]);
    }
  });

  test("may be blank, end in CRLF, or open with a byte-order mark", () => {
    const seen = read(['\uFEFF{"method":"a"}\r\n\r\n  \n{"method":"b"}\r\nnot json\n{"id":null,"method":"c"}\n']);
    expect(seen.map((message) => message.method ?? message.problem)).toEqual(["a", "b", "syntax", "shape"]);
  });
});
