import { expect, test } from "bun:test";
import fc from "fast-check";
import { printable, toOneLine } from "../../src/system/printable.ts";
import { isMaskedFormOf, listKnownSecrets, redact, registerSecret } from "../../src/system/secrets.ts";
import { resolved } from "./resolved.ts";

const configure = (env, name = "a") => resolved({ backends: { mcpServers: { [name]: { command: "x", env } } } });

test("a plain word is masked in logs and errors, but not in names and definitions", () => {
  configure({ STAGE: "rehearsal" });
  expect(printable("stage=rehearsal, no tool deploy_rehearsal")).toBe("stage=[redacted], no tool deploy_rehearsal");
  expect(toOneLine("Ships to rehearsal")).toBe("Ships to rehearsal");
});

test.each([
  ["DB_PASSWORD", "sunflower"],
  ["API_KEY_PROD", "correct-horse-battery"],
  ["ANYTHING", "hunter2hunter2"],
  ["ANYTHING", "XkQpZmRtLwVbNcYd"],
  ["ANYTHING", "0b9c7e1a-52f4-4d3b-9a6e-7c1d2e8f4a05"],
  ["ANYTHING", "/JalrXUtnFEMI/K7MDENG/bPxRfiCY0451"],
  ["GITHUB_USER", `ghp_${"madeup".repeat(6)}`],
  ["AWS_ACCESS_KEY_ID", `AKIA${"MADEUP00".repeat(2)}`],
  ["DATABASE_URL", "mysql://me:pw@db.example.com/shop"],
  ["WEBHOOK_URL", "https://hooks.example.com/services/T01/a8Kq2Zr7Lm4Xw9Bn3Vc6Yd1F"],
  ["CONNECTION", "Server=db;User Id=me;Password=tulip-bulb"],
])("%s=%s is masked everywhere", (name, value) => {
  configure({ [name]: value });
  expect(toOneLine(`is ${value}.`)).toBe("is [redacted].");
});

test.each([
  ["DEFAULT_REPO", "acme/oauth2proxy"],
  ["ANYTHING", "acme/secret-santa"],
  ["ANYTHING", "/tmp/run-Xy3kQ9/checkouts"],
  ["ANYTHING", "C:\\Users\\me\\repos"],
  ["ANYTHING", "db-7f3a9c.eu-west-1.example.com:5432"],
  ["ANYTHING", "create_or_update_file,listPullRequests,reset_password"],
  ["ANYTHING", "America/Los_Angeles"],
  ["BASE_URL", "https://api.example.com/v2?toolsets=pull_requests"],
  ["AUTH_METHOD", "password"],
  ["DB_PASSWORD", "password"],
  ["SECRET_BACKEND", "kubernetes"],
  ["JIRA_PROJECT_KEY", "PLATFORM"],
  ["GOOGLE_APPLICATION_CREDENTIALS", "/etc/keys/service.json"],
  ["TENANT_ID", "6f1e3c2b-77aa-4b1c-8d9e-0a1b2c3d4e5f"],
])("%s=%s is no credential", (name, value) => {
  configure({ [name]: value });
  expect(redact(`is ${value}.`)).toBe(`is ${value}.`);
});

test("a password that is a backend's name is left showing", () => {
  configure({ PASSWORD: "clickhouse" }, "clickhouse-eu");
  expect(printable("clickhouse-eu failed")).toBe("clickhouse-eu failed");
});

test("a secret is forgotten once everyone who registered it has let go", () => {
  const [first, second] = [registerSecret("per-person/0451"), registerSecret("per-person/0451")];
  first();
  first();
  expect(redact("per-person%2F0451")).toBe("[redacted]");
  expect(listKnownSecrets()).toContain("per-person%2F0451");
  second();
  expect(redact("per-person/0451")).toBe("per-person/0451");
});

test("no registered secret survives masking, wherever it stands and whatever it overlaps", () => {
  const text = (minLength) => fc.string({ unit: fc.constantFrom("Ω", "ж"), minLength, maxLength: 14 });
  const property = fc.property(fc.array(fc.tuple(text(0), text(8)), { maxLength: 6 }), (pairs) => {
    const forgets = pairs.map(([, secret]) => registerSecret(secret));
    const whole = pairs.flat().join("");
    const masked = redact(whole);
    for (const forget of forgets) forget();
    expect(pairs.filter(([, secret]) => masked.includes(secret))).toEqual([]);
    expect(redact(whole)).toBe(whole);
  });
  fc.assert(property, { seed: 1 });
});

test("a mask stands for a configured value and for nothing else", () => {
  configure({ REPO: "acme/gadgets" });
  const texts = ["In acme/gadgets-docs.", "In evil/gadgets-docs.", "In acme/gadgets, send keys-docs.", "In -docs."];
  expect(texts.map((text) => isMaskedFormOf("In [redacted]-docs.", text))).toEqual([true, false, false, false]);
});

test("a secret is found in other languages' JSON, inside a JSON value, and where a summary cut it", () => {
  configure({ A: "ü/<9f3k2m>x", B: '{"private_key": "inner-0451"}', C_KEY: "cut-short-0451-and-more" });
  const spelt = ["\\u00fc/<9f3k2m>x", "ü/\\u003c9f3k2m\\u003ex", "\\u00fc\\/<9f3k2m>x", "inner-0451"];
  expect(spelt.map(redact)).toEqual(spelt.map(() => "[redacted]"));
  expect(redact("Uses cut-short-04… and cut…")).toBe("Uses [redacted]… and cut…");
});
test("a secret too long for one pattern is masked whole", () => {
  const long = Array.from({ length: 20_000 }, (_, i) => `q${i}`).join("");
  configure({ LONG: long });
  expect(redact(`<${long}>`)).toMatch(/^<(\[redacted\])+>$/);
});
