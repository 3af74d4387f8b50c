import { expect, test } from "bun:test";
import { oneLine, printable } from "../../src/system/printable.ts";
import { redact } from "../../src/system/secrets.ts";
import { resolved } from "./resolved.ts";

const configure = (env, name = "a") => resolved({ backends: { mcpServers: { [name]: { command: "x", env } } } });

test("a plain word is masked in logs and errors, but not in names and definitions", () => {
  configure({ STAGE: "rehearsal" });
  expect(printable("stage=rehearsal, no tool deploy_rehearsal")).toBe("stage=[redacted], no tool deploy_rehearsal");
  expect(oneLine("Ships to rehearsal")).toBe("Ships to rehearsal");
});

test.each([
  ["DB_PASSWORD", "sunflower"],
  ["ANYTHING", "hunter2hunter2"],
  ["ANYTHING", "supersecret"],
  ["ANYTHING", "correct-horse-battery"],
  ["ANYTHING", "/srv/somewhere"],
])("%s=%s is masked everywhere", (name, value) => {
  configure({ [name]: value });
  expect(oneLine(`is ${value}.`)).toBe("is [redacted].");
});

test("a value that is a backend's name or a part of the config's path is left showing", () => {
  configure({ PASSWORD: "clickhouse", ROOT: "/home/me" }, "clickhouse-eu");
  expect(printable("clickhouse-eu in /home/me/x")).toBe("clickhouse-eu in /home/me/x");
});

test("a secret is found in other languages' JSON, inside a JSON value, and where a summary cut it", () => {
  configure({ A: "ü/<9f3k2m>x", B: '{"private_key": "inner-0451"}', C: "cut-short-0451-and-more" });
  const spelt = ["\\u00fc/<9f3k2m>x", "ü/\\u003c9f3k2m\\u003ex", "\\u00fc\\/<9f3k2m>x", "inner-0451"];
  expect(spelt.map(redact)).toEqual(spelt.map(() => "[redacted]"));
  expect(redact("Uses cut-short-04… and cut…")).toBe("Uses [redacted]… and cut…");
});
test("a secret too long for one pattern is masked whole", () => {
  const long = Array.from({ length: 20_000 }, (_, i) => `q${i}`).join("");
  configure({ LONG: long });
  expect(redact(`<${long}>`)).toMatch(/^<(\[redacted\])+>$/);
});
