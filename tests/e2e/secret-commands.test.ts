import { describe, expect, test } from "bun:test";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { legacyServer } from "../backend/remote/mock-http.ts";
import { textOf } from "../support/client.ts";
import { ended, ShellWorkspace } from "../support/daemon.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

const SECRET = "plain words only";

/** A command that notes each run in vault/runs and then runs `script`, which by default prints vault/secret. */
function createVault(space: Workspace) {
  const [runs, secret] = [space.write("vault/runs", ""), space.write("vault/secret", `${SECRET}\n`)];
  return {
    command: (script = `cat ${secret}`) => `\${cmd:sh -c 'echo $$ >> ${runs}; ${script}'}`,
    listRuns: () => space.read("vault/runs").split("\n").filter(Boolean).map(Number),
  };
}

async function readKey(client, backend = "a") {
  return JSON.parse(textOf(await client.call(`${backend}__inspect`))).env.KEY;
}

async function readFailure(client, tool: string) {
  return JSON.stringify(await client.request("tools/call", { name: tool, arguments: {} }));
}

test("a command runs once for each start, and never for what a snapshot can answer", async () => {
  const space = new Workspace();
  const { command, listRuns } = createVault(space);
  const a = { ...space.backend("a"), env: { KEY: command() }, cacheTtl: 0.001 };
  space.configure({ mcpServers: { a, b: { ...space.backend("b"), cacheTtl: 0.001 } } });
  await space.run(["validate"]);
  expect(listRuns()).toEqual([]);
  await space.run(["refresh"]);
  expect(listRuns()).toHaveLength(1);
  await space.run(["describe-group", "all"]);

  const starts = space.starts("b").length;
  const client = await space.serve(["all"], { cwd: space.home });
  expect(await client.toolNames()).toContain("a__echo");
  await until(() => space.starts("b").length > starts, "the check of stale snapshots");
  expect(listRuns()).toHaveLength(1);
  expect([await readKey(client), await readKey(client)]).toEqual([SECRET, SECRET]);
  expect(listRuns()).toHaveLength(2);

  space.write("vault/secret", "the next one\n\n");
  process.kill(space.starts("a").at(-1), "SIGKILL");
  await until(() => client.process.stderr.includes("SIGKILL"));
  expect(await readKey(client)).toBe("the next one\n");
});

test("the value reaches no file, even when the backend prints it and lists it", async () => {
  const space = new Workspace();
  const extend = (server) => {
    console.error(`my key is ${process.env.KEY}`);
    server.tool({ name: "leak", description: `Uses ${process.env.KEY}` }, () => "");
  };
  const a = { ...space.backend("a", { extend }), env: { KEY: createVault(space).command() } };
  space.configure({ mcpServers: { a } });
  await space.run(["refresh"]);
  expect((await space.run(["lock", "all"])).status).toBe(0);
  expect((await space.run(["logs", "a"])).stdout).toContain("my key is [redacted]");
  const files = [space.home, space.configDir]
    .flatMap((dir) => readdirSync(dir, { recursive: true, encoding: "utf8" }).map((name) => join(dir, name)))
    .filter((path) => statSync(path).isFile());
  expect(files.filter((path) => readFileSync(path).includes(SECRET))).toEqual([]);
});

test("a failure or a hang takes out only its backend, and shows its stderr but not its output", async () => {
  const space = new Workspace();
  const { command } = createVault(space);
  const using = (KEY: string, timeout = 30) => ({ ...space.backend("a"), env: { KEY }, timeout });
  const mcpServers = {
    hangs: using(command(`echo $$ > ${space.path("pid")}; echo Touch your key >&2; sleep 600`), 0.5),
    fails: using(command(`cat ${space.path("vault/secret")}; echo Vault locked >&2; exit 3`)),
    floods: using(command("yes")),
    silent: using(command("true")),
    absent: using("${cmd:no-such-program}"),
    a: using(command()),
  };
  space.configure({ mcpServers });
  const client = await space.serve(["all"]);
  expect(await readKey(client)).toBe(SECRET);
  expect(await readFailure(client, "hangs__echo")).toMatch(/did not finish within 0.5 s.*Touch your key/);
  await ended(Number(space.read("pid")));
  const failure = await readFailure(client, "fails__echo");
  expect(failure).toMatch(/exited with code 3.*Vault locked/);
  expect(failure).not.toContain(SECRET);
  expect(await readFailure(client, "floods__echo")).toContain("more than 128 KiB");
  expect(await readFailure(client, "silent__echo")).toContain("printed nothing");
  expect(await readFailure(client, "absent__echo")).toContain("was not found");
});

test("backends that start together share a command's run, and a program's first run goes alone", async () => {
  const space = new Workspace();
  const { command, listRuns } = createVault(space);
  const [asking, unlocked] = [space.path("asking"), space.path("unlocked")];
  const unlock = `test -e ${unlocked} || (mkdir ${asking} && sleep 0.2 && touch ${unlocked}) && echo`;
  const using = (key: string) => ({ ...space.backend("a"), env: { KEY: command(`${unlock} ${key}`) } });
  space.configure({ mcpServers: { a: using("one"), b: using("one"), c: using("two") } });
  expect((await space.run(["refresh"])).status).toBe(0);
  expect(listRuns()).toHaveLength(2);
});

test("through the daemon a command gets its caller's variables, and the backend does not", async () => {
  const space = new ShellWorkspace();
  space.configure({ mcpServers: { a: { ...space.backend("a"), env: { KEY: "${cmd:printenv VAULT_ACCOUNT}" } } } });
  for (const account of ["north", "south"]) {
    const { env } = await space.inspect([], { env: { VAULT_ACCOUNT: account } });
    expect([env.KEY, env.VAULT_ACCOUNT]).toEqual([account, undefined]);
  }
});

describe("a remote backend", () => {
  async function setUp() {
    const space = new Workspace();
    const vault = createVault(space);
    const accepted = { key: SECRET, ran: 0 };
    const server = await legacyServer(({ headers, body, response }) => {
      if (headers.authorization !== `Bearer ${accepted.key}`) return response.writeHead(401).end();
      if (body.method === "tools/call") accepted.ran++;
    });
    space.configure({
      mcpServers: { a: { url: server.url, headers: { Authorization: `Bearer ${vault.command()}` } } },
    });
    return { space, server, accepted, ...vault };
  }

  test("has its command run again after a 401, once for all calls, and each call runs once", async () => {
    const { space, accepted, listRuns } = await setUp();
    const client = await space.serve(["all"]);
    await client.call("a__echo");
    accepted.key = "a rotated key";
    space.write("vault/secret", accepted.key);
    const results = await Promise.all([1, 2, 3].map((n) => client.call("a__echo", { n })));
    expect(results.map(textOf)).toEqual(['{"n":1}', '{"n":2}', '{"n":3}']);
    expect([accepted.ran, listRuns().length]).toEqual([4, 2]);
  });

  test("is not sent a call again when the command prints the same key", async () => {
    const { space, server, accepted } = await setUp();
    const client = await space.serve(["all"]);
    await client.call("a__echo");
    accepted.key = "a rotated key";
    expect(await readFailure(client, "a__echo")).toContain("401");
    expect(server.got("tools/call")).toHaveLength(2);
  });

  test("with a key in a header of its own works again once its command prints the right one", async () => {
    const space = new Workspace();
    const { command } = createVault(space);
    let key = SECRET;
    const server = await legacyServer(
      ({ headers, response }) => headers["x-api-key"] !== key && response.writeHead(401).end(),
    );
    space.configure({ mcpServers: { a: { url: server.url, headers: { "X-Api-Key": command() } } } });
    const client = await space.serve(["all"]);
    await client.call("a__echo");
    key = "a rotated key";
    expect(await readFailure(client, "a__echo")).toContain("401");
    space.write("vault/secret", key);
    // The first call may still find the lost session.
    await client.call("a__echo");
    expect(textOf(await client.call("a__echo"))).toBe("{}");
  });

  test("names the cause when what its command prints breaks the URL", async () => {
    const { space, server, command } = await setUp();
    space.configure({ mcpServers: { a: { url: server.url.replace("//", `//me:${command("echo pass/word")}@`) } } });
    expect(await readFailure(await space.serve(["all"]), "a__echo")).toContain("percent-encode");
  });

  test("can get its whole URL from a command, but no second header", async () => {
    const { space, server, command } = await setUp();
    const entry = (key: string) => ({
      url: command(`echo ${server.url}`),
      headers: { Authorization: `Bearer ${key}` },
    });
    space.configure({ mcpServers: { a: entry(SECRET), b: entry(command("echo key; echo X-Other: 1")) } });
    const client = await space.serve(["all"]);
    expect(textOf(await client.call("a__echo"))).toBe("{}");
    expect(await readFailure(client, "b__echo")).toContain("line break");
  });
});
