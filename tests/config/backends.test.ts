import { describe, expect, test } from "bun:test";
import { buildWrappedConfig } from "../../src/config/wrapped.ts";
import { redact } from "../../src/system/secrets.ts";
import { errorsOf, PLACE, resolved } from "./resolved.ts";

const configOf = (entry, { root, ...rest } = {}) =>
  resolved({ backends: { ...root, mcpServers: { a: entry, b: { command: "x" } } }, ...rest });
const backendOf = (entry, options) => configOf(entry, options).backends.get("a");

test("defaults, root settings and an entry's own", () => {
  expect(backendOf({ command: "x" })).toMatchObject({
    ...{ enabled: true, timeout: 30, callTimeout: 1800, asksProgress: false, start: "lazy" },
    ...{ cacheTtl: 300, maxTools: 10_000, forwardRoots: true, isolate: false },
    launch: { type: "stdio", args: [], cwd: "/app", hasOwnCwd: false },
  });
  const root = { defaultTimeout: 5, start: "eager", cacheTtl: 9, maxTools: 7, idleTimeout: 3 };
  expect(backendOf({ command: "x", cacheTtl: 0, callTimeout: 2, cwd: "sub" }, { root })).toMatchObject({
    ...{ timeout: 5, start: "eager", cacheTtl: 0, maxTools: 7, idleTimeout: 3, callTimeout: 2, asksProgress: true },
    launch: { cwd: "/app/sub", hasOwnCwd: true },
  });
});

test("a huge timeout still fits a timer", () => {
  expect(backendOf({ command: "x", callTimeout: 1e12 }).callTimeout * 1000).toBeLessThan(2 ** 31);
});

test.each([
  [{ url: "http://localhost" }, "http"],
  [{ url: "http://localhost", transport: "sse" }, "sse"],
  [{ url: "http://localhost", type: "streamable-http" }, "http"],
  [{ url: "http://localhost", command: "x", type: "stdio" }, "stdio"],
  [{ command: "x", url: "", env: null, autoApprove: [], description: "Mine" }, "stdio"],
])("%j is %s, without a word", (entry, type) => {
  expect(backendOf(entry).launch.type).toBe(type);
  expect(configOf(entry).diagnostics).toEqual([]);
});

test.each([
  [{}, 'needs a "command" or a "url"'],
  ["npx x", "An object"],
  [{ command: "x", url: "http://localhost" }, "both"],
  [{ command: "x", type: "sse" }, 'needs a "url"'],
  [{ command: "x", type: "stdoi" }, 'Did you mean "stdio"?'],
  [{ command: "x", args: "-y" }, '"args" must be a list of strings, not a string'],
  [{ command: "x", env: { K: {} } }, "but holds an object"],
  [{ command: "x", timeout: "30" }, "not a string"],
  [{ command: "x", args: ["${NOPE}"] }, 'NOPE, used in "args[0]"'],
  [{ command: "x", env: { K: "${NOPE}" } }, 'NOPE, used in "env.K"'],
  [{ url: "localhost:80" }, "http://"],
  [{ url: "http://localhost", headers: { K: "a\r\nB: c" } }, "line break"],
])("%j breaks that backend alone", (entry, reason) => {
  const config = configOf(entry);
  expect(config.backends.get("a").launch).toEqual({ type: "broken", reason: expect.stringContaining(reason) });
  expect(errorsOf(config)).toEqual([expect.stringMatching(/^\/config\/backend-servers\.json:\d+:\d+: Backend "a": /)]);
  expect(config.backends.get("b").launch.type).toBe("stdio");
  expect(config.groups.get("all").faults).toEqual([]);
});

test("a disabled backend may lack its variables", () => {
  const config = configOf({ command: "${NOPE}", disabled: true });
  expect([config.backends.get("a").enabled, config.diagnostics]).toEqual([false, []]);
});

test.each([{ command: "x" }, { url: "http://localhost" }])("%j pasted beside mcpServers gets a warning", (pasted) => {
  expect(configOf({ command: "x" }, { root: { pasted } }).diagnostics).toMatchObject([
    { severity: "warning", message: '"pasted" is ignored: backends go under "mcpServers".' },
  ]);
});

test("a near miss gets a warning", () => {
  const { diagnostics } = configOf({ command: "x", Env: {} }, { root: { cacheTl: 1 } });
  expect(diagnostics).toMatchObject(
    [/"cacheTtl"\?/, /"env"\?/].map((text) => ({ severity: "warning", message: expect.stringMatching(text) })),
  );
});

test.each([
  { readOnly: true },
  { read_only: true },
  { includeTools: ["t"] },
  { enabled_tools: ["t"] },
  { excludeTool: ["t"] },
  { tools: ["t"] },
  { maxResultChars: 9 },
  { recordUsage: false },
])("the restriction %j is an error on a backend and at the root", (keys) => {
  const message = `"${Object.keys(keys)}" would restrict nothing here.`;
  expect(backendOf({ command: "x", ...keys }).launch).toEqual({
    type: "broken",
    reason: expect.stringContaining(message),
  });
  expect(configOf({ command: "x" }, { root: keys }).groups.get("all").faults[0].message).toContain(message);
});

test("keys that restrict nothing are ignored", () => {
  const keys = { readOnly: false, includeTools: [], tools: ["*"], alwaysAllow: ["t"], autoApprove: ["t"], name: "n" };
  expect(errorsOf(configOf({ command: "x", ...keys }, { root: { ...keys, tools: { sandbox: true } } }))).toEqual([]);
});

test("a backend's own exclusions hold in every group, for that backend alone", () => {
  const config = configOf(
    { command: "x", excludeTools: ["drop*", "a__rm"], disabledTools: ["t"] },
    { groups: { groups: { g: {} } } },
  );
  for (const group of config.groups.values()) expect(group.excludeTools).toEqual(["a/drop*", "a__rm", "a/t"]);
});

test.each([
  [{ KEY: "own" }, {}, "Bearer ${KEY}"],
  [{ KEY: "own" }, { KEY: "outer" }, "Bearer ${KEY}"],
  [{ KEY: "${KEY}" }, { KEY: "outer" }, "Bearer outer"],
  [{}, { KEY: "outer" }, "Bearer outer"],
])("with its own env %j and the proxy's %j, an argument is %s", (own, env, argument) => {
  const { launch } = backendOf({ command: "x", args: ["Bearer ${KEY}", "$${KEY}"], env: own }, { env });
  expect(launch.args).toEqual([argument, "${KEY}"]);
});

test("an empty variable does not hide .env", () => {
  const options = { env: { A: "", B: "" }, dotEnv: "A=filed" };
  expect(backendOf({ command: "x", args: ["${A}", "${B}"] }, options).launch.args).toEqual(["filed", ""]);
});

test("numbers without quotes arrive as written", () => {
  const backends =
    '{"mcpServers": {"a": {"command": "x", "args": [3.10, 12e3456], "env": {"ID":1234567890123456789, "ON": true}}}}';
  expect(resolved({ backends }).backends.get("a").launch).toMatchObject({
    args: ["3.10", "12e3456"],
    env: { ID: "1234567890123456789", ON: "true" },
  });
});

test("what a backend inherits", () => {
  const env = { PATH: "/bin", LC_ALL: "C", https_proxy: "http://proxy", ONE: "1", TWO: "2" };
  const names = (inheritEnv, root) =>
    Object.keys(backendOf({ command: "x", inheritEnv }, { env, root, dotEnv: "FILED=3" }).launch.inherited).join(" ");
  expect(names(undefined)).toBe("HOME PATH LC_ALL https_proxy");
  expect(names(["FILED", "NOPE"], { inheritEnv: ["ONE"] })).toBe("HOME PATH LC_ALL https_proxy ONE FILED");
  expect(names(undefined, { inheritEnv: true })).toBe("HOME PATH LC_ALL https_proxy ONE TWO");
  expect(names(false, { inheritEnv: true })).not.toContain("ONE");
});

describe("secrets", () => {
  let count = 0;
  test.each(
    [
      (s) => ({ command: "x", env: { K: s } }),
      (s) => ({ command: "x", env: { DB: `postgres://me:${s}@localhost/db` } }),
      (s) => ({ command: "x", args: ["--api-key", s] }),
      (s) => ({ command: "x", args: [`--token=${s}`] }),
      (s) => ({ command: "x", args: ["-e", `ANY=${s}`] }),
      (s) => ({ command: "x", args: ["--header", `Authorization: Bearer ${s}`] }),
      (s) => ({ command: "x", args: [`--db=postgres://me:${s}@localhost/db`] }),
      (s) => ({ command: "sh", args: ["-c", `run --token ${s} && more`] }),
      (s) => ({ command: `run --password=${s}` }),
      (s) => ({ command: "x", args: ["--config", `{"apiKey":"${s}"}`] }),
      (s) => ({ command: "x", args: ["--config", JSON.stringify(JSON.stringify({ apiKey: s }))] }),
      (s) => ({ command: "x", args: ["--config", `{'api_key': '${s}'}`] }),
      (s) => ({ command: "x", args: [`--env=ANY=${s}`] }),
      (s) => ({ command: "x", args: ["--headers", "X-Api-Key", s] }),
      (s) => ({ command: "sh", args: ["-c", `run --header 'X-Api-Key: ${s}'`] }),
      (s) => ({ command: "x", args: ["--dsn", `me:${s}@tcp(localhost:3306)/db`] }),
      () => ({ command: "x", args: ["--x=${GIVEN}"] }),
      () => ({ command: "x", inheritEnv: ["GIVEN"] }),
      (s) => ({ url: `http://${s}@localhost` }),
      (s) => ({ url: `http://localhost/?v=1&k=${s}` }),
      (s) => ({ url: "http://localhost", headers: { Authorization: `Bearer ${s}` } }),
      (s) => ({ url: "http://localhost", oauth: { clientSecret: s } }),
      (s) => ({ command: "x", args: ["--token", s], timeout: s, start: s, cwd: "${NOPE}" }),
    ].map((entryWith) => {
      const secret = `marker-${count++}x7f3k-value`;
      return [entryWith(secret), secret];
    }),
  )("%j hides its secret", (entry, secret) => {
    const config = configOf(entry, { env: { GIVEN: secret } });
    const { display } = config.backends.get("a");
    expect(redact(secret)).toBe("[redacted]");
    expect(display + JSON.stringify(config.diagnostics)).not.toContain(secret);
  });

  test("the rest of a command line stays readable", () => {
    const args = [
      "--token",
      "${T}",
      "--key-file",
      "k.pem",
      "--no-auth",
      "/srv/files",
      "two words",
      "http://127.0.0.1/?v=1",
    ];
    expect(backendOf({ command: "x", args }).display).toBe(
      'x --token ${T} --key-file k.pem --no-auth /srv/files "two words" http://127.0.0.1/?v=1',
    );
  });
});

describe("wrap", () => {
  test.each([
    [{ command: "npx", args: ["-y", "@org/server-files@1.2", "/tmp"] }, "server-files"],
    [{ command: "/usr/bin/node", args: ["/srv/time.mjs"] }, "time"],
    [{ command: "./tool.exe", args: ["stdio"] }, "tool"],
    [{ url: "https://mcp.example.com/v1", headers: {} }, "example"],
    [{ url: "http://127.0.0.1:80", headers: {} }, "127.0.0.1"],
  ])("%j is named %s", (launch, name) => {
    expect([...buildWrappedConfig(launch, PLACE).backends.keys()]).toEqual([name]);
  });

  test("expands nothing, passes everything on, and keeps the tools' names", () => {
    const env = { ANY: "1", MY_TOKEN: "wrapped-secret" };
    const config = buildWrappedConfig({ command: "x", args: ["${ANY}", "~/a"] }, { ...PLACE, env });
    expect(config.backends.get("x")).toMatchObject({
      start: "eager",
      launch: { args: ["${ANY}", "~/a"], inherited: env },
    });
    expect(redact("wrapped-secret")).toBe("[redacted]");
    expect(config.groups.get("all").tools).toMatchObject([{ serverName: "*", originalName: "*", prefix: "" }]);
  });
});
