import { expect, test } from "bun:test";
import fc from "fast-check";
import { findClientById } from "../../../src/config/clients/table.ts";
import { translateEntry } from "../../../src/config/clients/translate.ts";
import { expand } from "../../../src/config/variables.ts";
import type { Json } from "../../../src/system/json.ts";
import { Workspace } from "../../support/workspace.ts";

const translate = (id: string, entry: Json, root?: string) => translateEntry(entry, findClientById(id), root);
const argument = (id: string, text: string, root?: string) =>
  (translate(id, { command: "x", args: [text] }, root).entry as { args: string[] }).args[0];

test.each([
  ["claude-desktop", "${A} $B", "$${A} $B"],
  ["claude-code", "${A:-d} $B", "${A:-d} $B"],
  ["cursor", "${env:A} ${B} ${userHome} ${workspaceFolder}", "${A} $${B} ${userHome} ${workspaceFolder}"],
  ["vscode", "${input:api-key}", "${INPUT_API_KEY}"],
  ["gemini", "$A/${B}/${C:-d} 5$", "${A}/${B}/${C:-d} 5$"],
  ["opencode", "{env:A} ${B}", "${A} $${B}"],
  ["codex", "${A}", "$${A}"],
])("%s: %s", (id, written, ours) => expect(argument(id, written)).toBe(ours));

test("any text from a client without variables reaches the backend as it was", () => {
  const text = fc.string({ unit: fc.constantFrom("$", "{", "}", "${", "A", ":-", "env:", "input:") });
  const variables = { get: () => "value", home: () => "/home", cwd: "/" };
  fc.assert(
    fc.property(text, (written) => expand(argument("zed", written) ?? "", variables).text === written),
    { seed: 5, numRuns: 500 },
  );
});

test("a project's paths are tied to its folder", () => {
  const entry = { command: "./bin/run", args: ["${workspaceFolder}/db"], envFile: ".env" };
  expect(translate("vscode", entry, "/p").entry).toEqual({
    command: "/p/bin/run",
    args: ["/p/db"],
    envFile: "/p/.env",
    cwd: "/p",
  });
  expect(translate("gemini", { command: "node", cwd: "./tools" }, "/p").entry).toEqual({
    command: "node",
    cwd: "/p/tools",
  });
});

test("a project's program with a space in its path is no command line", () => {
  const space = new Workspace();
  const command = space.write("my tools/run", "");
  expect(translate("cursor", { command: "my tools/run" }, space.dir).entry).toEqual({ command, cwd: space.dir });
});

test.each<[string, Json, object]>([
  ["cline", { url: "u" }, { type: "sse", url: "u" }],
  ["cline", { type: "streamableHttp", url: "u", timeout: 60 }, { type: "http", url: "u", timeout: 60 }],
  ["cline", { command: "x", disabled: true }, { command: "x", enabled: false }],
  ["gemini", { url: "u" }, { type: "http", url: "u" }],
  ["qwen", { url: "u" }, { type: "sse", url: "u" }],
  ["gemini", { httpUrl: "u", timeout: 45_000 }, { type: "http", url: "u", timeout: 45 }],
  ["claude-code", { command: "x", timeout: 7_200_000 }, { command: "x", timeout: 7200, callTimeout: 7200 }],
  ["cursor", { command: "npx -y a@latest", args: [] }, { command: "npx", args: ["-y", "a@latest"] }],
  ["cursor", { command: '/bin/sh -c "a b"', args: ["c"] }, { command: "/bin/sh", args: ["-c", "a b", "c"] }],
  ["cursor", { command: "/opt/My Tools/run" }, { command: "/opt/My Tools/run" }],
  ["cursor", { command: "run 'open" }, { command: "run 'open" }],
  ["windsurf", { serverUrl: "u" }, { type: "http", url: "u" }],
  ["zed", { command: { path: "x", args: ["a"], env: null } }, { command: "x", args: ["a"] }],
  ["codex", { command: "x", env_vars: ["A"], startup_timeout_sec: 9 }, { command: "x", inheritEnv: ["A"], timeout: 9 }],
  [
    "codex",
    { url: "u", bearer_token_env_var: "T", env_http_headers: { B: "V" }, http_headers: { A: "a" } },
    { type: "http", url: "u", headers: { A: "a", B: "${V}", Authorization: "Bearer ${T}" } },
  ],
  [
    "opencode",
    { type: "remote", url: "u", oauth: { clientId: "c", scope: "a b" } },
    {
      type: "http",
      url: "u",
      oauth: { clientId: "c", scopes: ["a", "b"], redirectUri: "http://127.0.0.1:19876/mcp/oauth/callback" },
    },
  ],
  [
    "claude-code",
    { type: "http", url: "u", oauth: { clientId: "c", callbackPort: 3118 } },
    { type: "http", url: "u", oauth: { clientId: "c", redirectUri: "http://localhost:3118/callback" } },
  ],
  [
    "gemini",
    { httpUrl: "u", oauth: { issuer: "https://id.example", redirectUri: "http://localhost:9/back" } },
    { type: "http", url: "u", oauth: { issuer: "https://id.example", redirectUri: "http://localhost:9/back" } },
  ],
])("%s: %j", (id, written, entry) =>
  expect(translate(id, written)).toEqual({ entry, hiddenTools: [], unread: [], notes: [] } as never),
);

test("what is left behind is named", () => {
  const entry = { command: "x", trust: true, alwaysAllow: [], includeTools: ["read"], env: { K: "${input:key}" } };
  expect(translate("vscode", entry)).toMatchObject({
    notes: [expect.stringContaining("input:key became the variable INPUT_KEY")],
    unread: ["trust", "includeTools"],
  });
});

test("values that only the client could supply never share a variable", () => {
  const variables = [
    ...["~/.keys/a/token", "~/.keys/b/token"].map((file) => argument("opencode", `{file:${file}}`)),
    ...["/p", "/q"].map((root) => argument("opencode", "{file:token}", root)),
    ...["api-key", "api_key", "apiKey"].map((id) => argument("vscode", `\${input:${id}}`)),
    ...["/p", "/q"].map((root) => argument("vscode", "${input:api-key}", root)),
  ];
  expect(new Set(variables).size).toBe(9);
  for (const variable of variables) expect(variable).toMatch(/^\$\{(FILE|INPUT)_\w+\}$/);
});

test.each<[Json]>([[{ settings: {} }], [null], ["x"], [{ type: "ws", url: "u" }], [{ command: "x", args: "a b" }]])(
  "%j is unusable, and says why",
  (written) => expect(translate("zed", written)).toEqual({ hiddenTools: [], unread: [], notes: [expect.any(String)] }),
);
