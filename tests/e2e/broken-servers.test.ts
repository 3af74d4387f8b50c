import { expect, test } from "bun:test";
import { chmodSync } from "node:fs";
import { createServer } from "node:http";
import { findAdvice, findCause } from "../../src/backend/advice.ts";
import { afterTest } from "../support/clean-up.ts";
import { ShellWorkspace } from "../support/daemon.ts";
import { NODE } from "../support/processes.ts";

const INITIALIZE = JSON.stringify({ jsonrpc: "2.0", id: 7, method: "initialize", params: {} });
const failing = (text: string) => ({
  command: NODE,
  args: ["-e", `console.error(Buffer.from("${Buffer.from(text).toString("hex")}", "hex") + ""); process.exit(1)`],
});

test.each([
  [
    "throw err;\nError: Cannot find module 'pg'\n    at load (a.js:1)\n}\nNode.js v20.1.0",
    "Error: Cannot find module 'pg'",
  ],
  ["Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 'TOKEN'", "KeyError: 'TOKEN'"],
  ["starting\nno database here", "no database here"],
  ["npm error 404 No such package\nnpm error A complete log of this run is in: /x", "npm error 404 No such package"],
  ['no database here\n"mcp-proxy logs a" shows more.', "no database here"],
  ["", "it exited"],
])("a server that printed %j failed because of %j", (printed, cause) => {
  expect(findCause("it exited", `It failed.\nIt printed:\n${printed}`)).toBe(cause);
});

test.each([
  ["Error: Cannot find module '../build/Release/native.node'", false, "install scripts"],
  ["Error: Cannot find module '/srv/a.js --stdio'", false, "one item for each argument"],
  ["python3: can't open file '/srv/a.py': [Errno 2] No such file or directory", false, "Check the path"],
  ["ModuleNotFoundError: No module named 'mcp'", false, "Install that package"],
  ["KeyError: 'WEATHER_API_KEY'", false, 'in its "env"'],
  ["Please set SLACK_BOT_TOKEN and SLACK_TEAM_ID environment variables", false, 'in its "env"'],
  ["the input device is not a TTY", false, "without -t"],
  ["[stdout] {'jsonrpc': '2.0', 'id': 1, 'result': {}}", true, "one line of JSON"],
  ["", true, "flush its output"],
  ["Server listening on port 3001", true, "serve HTTP"],
  ["Enter your API key:", true, "wait for an answer"],
  ["Read 3 environment variables", true, 'Raise its "timeout"'],
])("the cure for %j", (printed, isTimeout, cure) => {
  expect(findAdvice(printed, isTimeout)).toContain(cure);
});

test("no cure is guessed from lines other than the error", () => {
  expect(findAdvice("Read 3 environment variables\nKeyError: 'name'", false)).toBeUndefined();
});

test("validate gives the cause and the cure of each broken server", async () => {
  const server = createServer(({ url }, response) => response.writeHead(url === "/key" ? 401 : 404).end());
  await new Promise((done) => server.listen(0, "127.0.0.1", done));
  afterTest(() => server.close());
  const host = `127.0.0.1:${server.address().port}`;
  const space = new ShellWorkspace();
  chmodSync(space.write("bin/tool", "#!/moved/venv/bin/python\n"), 0o755);
  const cases = {
    moved: [{ command: "tool", env: { PATH: space.path("bin") } }, /interpreter that .* was not found.*\n.*first line/],
    address: [{ command: `http://${host}/mcp` }, /goes in "url"/],
    ownPath: [{ command: "node", env: { PATH: "/opt/none" } }, /PATH in its "env" replaces yours/],
    barePath: [{ command: "node", env: { PATH: "/opt/none:$PATH" } }, /in its PATH is plain text/],
    bareHome: [{ command: "$HOME/bin/tool" }, /in its "command" is plain text/],
    assignment: [{ command: "DEBUG=1", args: ["node"] }, /goes in "env"/],
    windows: [{ command: "cmd", args: ["/c", "npx"] }, /is for Windows/],
    padded: [{ command: "node " }, /Remove the space/],
    quit: [{ command: NODE, args: ["-e", "0"] }, /code 0.*\n.*never answered.*needs -i/],
    folder: [{ command: space.path("bin") }, /is a folder/],
    fileAsFolder: [{ command: NODE, cwd: space.path("bin/tool") }, /working folder .* is a file/],
    script: [{ command: NODE, args: [space.path("gone.js")] }, /Check the path in its "args"/],
    path: [{ url: `http://${host}/mpc` }, /HTTP 404.*\n.*Check the path in the url/],
    key: [{ url: `http://${host}/key`, headers: { "X-Api-Key": "made-up-key" } }, /refused the key.*\n.*Check the key/],
    tls: [{ url: `https://${host}/mcp` }, /Cannot reach [\d.:]+ [a-z ]+\.\n.*plain HTTP/],
  };
  space.configure({ mcpServers: Object.fromEntries(Object.entries(cases).map(([name, [entry]]) => [name, entry])) });
  const { stdout, stderr } = await space.run(["validate", "--live"]);
  const reports = (stdout + stderr).split("error: Backend ");
  for (const [name, [, expected]] of Object.entries(cases))
    expect(reports.find((report) => report.startsWith(`"${name}"`))).toMatch(expected);
  expect(stdout + stderr).not.toMatch(/at .*node:/);
});

test("the client, mcp-cli and logs each say that a backend is broken", async () => {
  const space = new ShellWorkspace();
  const unset = { command: "x", env: { KEY: "${NOT_SET}" } };
  space.configure({ mcpServers: { a: space.backend("a"), b: failing("KeyError: 'WEATHER_KEY'"), unset } });
  expect((await space.run(["logs", "unset"])).stderr).toContain("The variable NOT_SET");
  const { stderr } = await space.cli(["tools"]);
  expect(stderr).toMatch(/"b" is down: it exited with code 1: KeyError: 'WEATHER_KEY'\. Set the variable in its "env"/);
  expect((await space.run(["logs", "b"])).stdout).toContain('Set the variable in its "env"');

  const { instructions } = (await space.serve(["all"])).handshake;
  expect(instructions).toMatch(/tools may be missing: b, unset\..*validate --live/);
  expect(instructions).not.toContain("KeyError");
});

test.each([[[]], [["--shared"]]])("serve %j answers the handshake with the config's fault", async (flags) => {
  const space = new ShellWorkspace();
  space.configure({ mcpServers: {}, groups: { g: { tool: [] } } });
  const { status, stdout, stderr } = await space.run(["serve", "g", ...flags], { input: `${INITIALIZE}\n` });
  const message = expect.stringMatching(/groups\.json:\d+:\d+: .*Did you mean "tools"/);
  expect({ status, stderr, answer: JSON.parse(stdout) }).toMatchObject({
    status: 1,
    stderr: message,
    answer: { id: 7, error: { message } },
  });
  expect((await space.run(["logs"])).stderr).toEqual(message);
});
