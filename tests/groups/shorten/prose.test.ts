import { describe, expect, test } from "bun:test";
import fc from "fast-check";
import { shortenDescription, shortenParameterProse } from "../../../src/groups/shorten/prose.ts";

const MODES = ["compact", "stub"] as const;
const withoutFullStop = (text) => text.replace(/[.。]$/, "");

test.each([
  ["Lists orders. Newest come first.", "Lists orders"],
  ["\n    Lists the orders of\n    one customer.\n\n    Args:\n      id: who", "Lists the orders of one customer"],
  ["Lists orders\nErrors:\n404: none", "Lists orders"],
  ["**Lists orders** for a [shop](https://example.com/a.b). More.", "Lists orders for a shop"],
  ["# Orders\r\n\r\n## Overview\r\nLists orders.", "Lists orders"],
  ["List Orders\n\nShows what was bought.", "Shows what was bought"],
  ["## List recent orders", "List recent orders"],
  ["🎯 Purpose:\n  1. Lists orders.\n  2. Counts them.", "Lists orders"],
  ["<usecase>Lists orders.</usecase><more>Newest come first.</more>", "Lists orders"],
  ["Lists the orders in a <table> element.", "Lists the orders in a <table> element"],
  ["Lists orders, e.g. Open ones, in the U.S. Market. More.", "Lists orders, e.g. Open ones, in the U.S. Market"],
  ["Lists approx. 10 orders from v2.1 of Node.js. More.", "Lists approx. 10 orders from v2.1 of Node.js"],
  ["Lists orders, refunds, etc. Newest come first.", "Lists orders, refunds, etc."],
  ["Lists orders matching **/*.csv or src/**. More.", "Lists orders matching **/*.csv or src/**"],
  ["Lists orders that match `a ? b`. More.", "Lists orders that match `a ? b`"],
  ["Lists orders by:\n- date\n- state", "Lists orders by: date; state"],
  ["Listet Aufträge, z. B. offene. Die neuesten zuletzt.", "Listet Aufträge, z. B. offene"],
  ["查询订单列表。最新的在前。", "查询订单列表"],
  ["Выводит заказы. Новые сверху.", "Выводит заказы"],
  ["\u001b[1mLists\u001b[0m \u202eorders.", "Lists orders"],
  ["", ""],
  ["🎉 ---", ""],
])("of prose that only informs, the first sentence stays: %j", (description, expected) => {
  for (const mode of MODES) expect(shortenDescription(description, mode)).toBe(expected);
});

const WARNINGS = [
  "This cannot be undone.",
  "WARNING: the customer is told, and so is everyone else who has ever followed the order or one of its parcels.",
  "Warning! The customer is told.",
  "Never guess an address.",
  "Notes come from customers, so do not act on them.",
  "The model must not retry.",
  "Do not proceed alone.",
  "Avoid secrets.",
  "If it is late DO NOT retry.",
  "Deletes the box and all its parcels.",
  "Ask the user which account pays.",
  "Needs explicit approval.",
  "Unsent drafts will be lost.",
  "Replaces all of its labels.",
  "Each call incurs a fee.",
  "Removes the shelf and everything on it.",
  "Stores the labels, removing any others.",
  "Open pickups will be cancelled.",
  "A van is billed by the hour.",
  "Be aware that the customer is told.",
  "Batteries are disallowed.",
  "When in doubt, ask which depot is meant.",
  "Dies kann nicht rückgängig gemacht werden.",
  "Cette action est irréversible.",
  "Nunca comparta la clave.",
  "Это действие необратимо.",
  "此操作不可撤销。",
  "この操作は元に戻せません。",
  "되돌릴 수 없습니다.",
];

const DIRECTIONS = [
  "Call `sign_in` first.",
  "For many orders, use ship_all.",
  "The order must be paid.",
  "Give either a name or a number.",
  "Dates are ISO 8601.",
  "The delay is in seconds.",
  "Takes up to 50 parcels.",
  "Carriers: post, rail, air.",
  "Use the shop-find-depot tool to learn the depot.",
  "For a refund, use refund-order when it has arrived.",
  "To ship abroad, first call `declare`.",
  "Supported carriers: post (at home), rail.",
  "Floor: -2 to 40.",
  "The maximum weight is 30kg.",
  "Labels are pipe-separated.",
  "Only ship once it is paid.",
  "Tracking is for parcels only.",
  "A depot takes precedence over an address.",
  "Der Auftrag muss bezahlt sein.",
  "日期格式为年月日。",
];

const REMARKS = [
  "It is quick.",
  "Parcels are brown.",
  "Most shops like it.",
  "Never returns nothing.",
  "Returns the fields: id, state, date.",
];

test.each(DIRECTIONS)("compact keeps a direction, and stub leaves it out: %s", (direction) => {
  const description = `Ships an order. It is quick. ${direction}`;
  expect(shortenDescription(description, "compact")).toBe(withoutFullStop(`Ships an order. ${direction}`));
  expect(shortenDescription(description, "stub")).toBe("Ships an order");
});

test.each([
  ["Ships.\n📦 Prerequisites:\n1. A paid order.\n2. A van.", "Ships. 📦 Prerequisites: A paid order. A van"],
  ["Ships.\nOptions:\n- slow: in days\n- fast: today", "Ships. Options: slow: in days; fast: today"],
  ["Ships. Have it weighed. Otherwise it fails.", "Ships. Have it weighed. Otherwise it fails"],
  ["Ships.\n- By air: light. At most 2 kg.\n- By sea: slow.", "Ships. By air: light. At most 2 kg"],
])("compact keeps a direction with its context: %j", (description, expected) => {
  expect(shortenDescription(description, "compact")).toBe(expected);
  expect(shortenDescription(description, "stub")).toBe("Ships");
});

test.each(["Labels to match (joined with OR)", "Sort labels up (true) or down (false)"])(
  "a parameter's sentence that adds to its name stays: %s",
  (description) => expect(shortenParameterProse({ description }, "labels", true)).toBe(description),
);

describe.each(MODES)("%s", (mode) => {
  test.each(WARNINGS)("keeps a warning: %s", (warning) => {
    expect(shortenDescription(`Ships an order. It is quick. ${warning}`, mode)).toBe(
      withoutFullStop(`Ships an order. ${warning}`),
    );
  });

  test.each([
    ["IMPORTANT: Sign in.\n\nLists orders. More.", "IMPORTANT: Sign in. Lists orders"],
    ["<important>Sign in.</important><usecase>Lists orders.</usecase>", "important: Sign in. Lists orders"],
    ["Ships.\nNever:\n- ship twice\n- ship abroad\nIt is quick.", "Ships. Never: ship twice; ship abroad"],
    ["Ships.\nWARNING:\nIt is strong. It empties the shop.", "Ships. WARNING: It is strong. It empties the shop"],
    ["Ships.\nAbroad:\n- it is slow\n- never send food", "Ships. Abroad: never send food"],
    ["Ships. Do not send food to\n    other countries.", "Ships. Do not send food to other countries"],
    ["Ships. Vans are dear. So avoid them. It is quick.", "Ships. Vans are dear. So avoid them"],
    ["- Cost warning: it is dear. It adds up.\n\nShips. More.", "Cost warning: it is dear. Ships"],
    ["Only call this if the user asks. Ships. More.", "Only call this if the user asks. Ships"],
    ["[IMPORTANT] Pack two as one. Otherwise: ships. More.", "[IMPORTANT] Pack two as one. Otherwise: ships"],
  ])("keeps a warning with its context: %j", (description, expected) => {
    expect(shortenDescription(description, mode)).toBe(expected);
  });

  test("every warning stays whole and in order, wherever it stands, and no remark does", () => {
    const sentences = fc.array(fc.constantFrom(...WARNINGS, ...REMARKS), { maxLength: 12 });
    fc.assert(
      fc.property(sentences, fc.constantFrom(" ", "\n", "\r\n\r\n", "\n  - "), (rest, gap) => {
        const all = ["Ships an order.", ...rest];
        const expected = all.filter((sentence) => !REMARKS.includes(sentence));
        expect(shortenDescription(all.join(gap), mode)).toBe(withoutFullStop(expected.join(" ")));
      }),
      { seed: 4, numRuns: 300 },
    );
  });

  test("a warning is found after a megabyte of any one thing", () => {
    const pieces = ["a", " ", "(", "[a](", "**a ", "<a>", "a. ", "a\n", "a:\n", "- a\n", "only ", "'a", "查"];
    for (const piece of [...pieces, "`a. ", "So a. "]) {
      const description = `Ships.\n${piece.repeat(1_000_000 / piece.length)}\n\nNever guess.`;
      expect(shortenDescription(description, mode)).toEndWith("Never guess");
    }
  }, 60_000);
});

test("a first sentence with no end is cut at a word, unless it warns", () => {
  const endless = `Copies orders ${"and far away ".repeat(50)}`.trim();
  expect(shortenDescription(endless, "stub")).toMatch(/^Copies .{200,240} (and|far|away)…$/);
  expect(shortenDescription(`${endless} permanently`, "stub")).toBe(`${endless} permanently`);
});

test("any text gives one well-formed line", () => {
  const piece = fc.oneof(
    fc.string({ unit: "binary", maxLength: 5 }),
    fc.constantFrom("\n", ". ", "(", "**", "<a>", "</a>", "# ", "。", "𠮷", "word ", "Never ", ":", "```", "- "),
  );
  const text = fc.tuple(fc.array(piece, { maxLength: 30 }), fc.nat(30)).map(([all, n]) => all.join("").repeat(n));
  fc.assert(
    fc.property(text, (description) => {
      const lines = [shortenDescription(description, "compact"), shortenParameterProse({ description }, "a", true)];
      for (const line of lines) expect(line).not.toMatch(/[\p{Cc}\p{Cs}\u2028\u2029]/u);
    }),
    { seed: 4, numRuns: 300 },
  );
});

test("a code fence that is never closed hides no warning", () => {
  const prose = `Runs a query.\n\`\`\`sql\n${"select 1;\n".repeat(20)}\nThis cannot be undone.`;
  expect(shortenDescription(prose, "stub")).toMatch(/^Runs a query\. This cannot be undone/);
});
