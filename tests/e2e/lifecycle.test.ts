import { describe, expect, test } from "bun:test";
import { spawnSync } from "node:child_process";
import { readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { textOf } from "../support/client.ts";
import { CLI, isAlive, NODE } from "../support/processes.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

const everything = (serverName) => ({ serverName, originalName: "*", prefix: "" });
const pick = (serverName, originalName) => ({ serverName, originalName });

function single(backend = {}, entry = {}) {
  const space = new Workspace();
  space.configure({
    mcpServers: { a: { ...space.backend("a", backend), ...entry } },
    groups: { g: { tools: [everything("a")] } },
  });
  return space;
}

async function takeSnapshot(space) {
  const client = await space.serve(["g"]);
  await client.tools();
  await client.close();
}

describe("snapshots", () => {
  test("answer lists with nothing started, and a call starts only its backend", async () => {
    const space = new Workspace();
    space.configure({
      mcpServers: { a: space.backend("a", { instructions: "Hello." }), b: space.backend("b") },
      groups: { g: { tools: [pick("a", "echo"), pick("b", "slow")] } },
    });
    await takeSnapshot(space);
    const client = await space.serve(["g"]);
    expect([client.handshake.instructions, await client.toolNames()]).toEqual([
      "Servers: a, b.\n\n## a\n\nHello.",
      ["echo", "slow"],
    ]);
    await Promise.all([1, 2, 3].map(() => client.call("echo")));
    expect([space.starts("a").length, space.starts("b").length]).toEqual([2, 1]);
  });

  test("past cacheTtl are served, then checked by a backend that is stopped again", async () => {
    const space = new Workspace();
    const catalog = space.write("catalog.json", { tools: ["echo"] });
    space.configure({
      mcpServers: { a: { ...space.backend("a", { catalog }), cacheTtl: 0 } },
      groups: { g: { tools: [everything("a")] } },
    });
    await takeSnapshot(space);
    space.write("catalog.json", { tools: ["echo", "slow"] });
    const client = await space.serve(["g"]);
    expect(await client.toolNames()).toEqual(["echo"]);
    await client.notified("notifications/tools/list_changed");
    await until(() => !space.starts("a").some(isAlive));
    expect(await client.toolNames()).toEqual(["echo", "slow"]);
  });

  test("lapse when a script that the backend names changes", async () => {
    const space = single();
    const script = space.write("plugin.js", "");
    const entry = space.backend("a");
    space.configure({ mcpServers: { a: { ...entry, args: [...entry.args, script] } } });
    await takeSnapshot(space);
    await takeSnapshot(space);
    expect(space.starts("a").length).toBe(1);
    utimesSync(script, 1000, 1000);
    await takeSnapshot(space);
    expect(space.starts("a").length).toBe(2);
  });

  test("and cached code that are damaged are made again", async () => {
    const space = single({ tools: ["echo"] });
    await takeSnapshot(space);
    for (const name of ["snapshots", "code"]) {
      const folder = join(JSON.parse((await space.run(["config-path", "-v", "--json"])).stdout).cache, name);
      for (const file of readdirSync(folder))
        writeFileSync(join(folder, file), space.read(join(folder, file)).slice(0, -20));
    }
    expect(await (await space.serve(["g"])).toolNames()).toEqual(["echo"]);
  });

  test("hold no secret, and still give back a list that had one", async () => {
    const extend = (server) => server.tool({ name: "t", description: `In ${process.env.PLACE}.` });
    const space = single({ tools: [], extend }, { env: { PLACE: "marker-secret-1" } });
    await takeSnapshot(space);
    expect(spawnSync("grep", ["-r", "marker-secret-1", space.home]).status).toBe(1);
    expect((await (await space.serve(["g"])).tools())[0].description).toBe("In marker-secret-1.");
    expect(space.starts("a").length).toBe(1);
  });
});

describe("faults", () => {
  test("a crash fails calls once, with the end of stderr and no secret, and the next call works", async () => {
    const space = single({}, { env: { KEY: "marker-secret-2" } });
    const client = await space.serve(["g"]);
    const hanging = client.call("hang");
    const result = await client.call("crash", { text: "bad key marker-secret-2" });
    expect([result.isError, textOf(result)]).toEqual([
      true,
      expect.stringMatching(/"a".*code 3[\s\S]*bad key \[redacted\]/),
    ]);
    expect((await hanging).isError).toBe(true);
    expect(textOf(await client.call("echo", { text: "back" }))).toBe("back");
    expect(space.received("a", "tools/call").map(({ params }) => params.name)).toEqual(["hang", "crash", "echo"]);
    const { stdout } = await space.run(["logs", "a"]);
    expect(stdout).toMatch(/bad key \[redacted\][\s\S]*code 3/);
    expect(client.process.stderr).not.toContain("marker-secret-2");
  });

  test("a backend that keeps failing is backed off", async () => {
    const space = single({ exit: 1, stderr: "no database" });
    space.configure({ groups: { g: { tools: [pick("a", "echo")] } } });
    const client = await space.serve(["g"]);
    const said = await until(async () => /no database[\s\S]*tried again in/.exec(textOf(await client.call("echo"))));
    expect([said.length, space.starts("a").length]).toEqual([1, 5]);
  });

  test("a slow starter is announced late, and a hung one times out with its command named", async () => {
    const space = new Workspace();
    const mcpServers = { a: space.backend("a"), hung: { ...space.backend("hung", { hang: true }), timeout: 1 } };
    space.configure({ mcpServers, groups: { g: { tools: [pick("hung", "slow"), pick("a", "echo")] } } });
    const client = await space.serve(["g"]);
    expect(await client.toolNames()).toEqual(["echo"]);
    await until(() => /"hung" failed to start \(.*main\.mjs.*not ready within 1 s/.test(client.process.stderr));
    await until(() => !space.starts("hung").some(isAlive));
  });

  test("an answer that is not JSON fails its own call", async () => {
    const extend = (server) => server.tool({ name: "nan" }, () => ({ rawJson: '{"value":NaN}' }));
    const client = await single({ extend, junk: true }).serve(["g"]);
    expect(textOf(await client.call("nan"))).toContain("not valid JSON-RPC");
    expect(textOf(await client.call("echo", { text: "fine" }))).toBe("fine");
  });

  test("a crash in the middle of an answer is reported as the crash", async () => {
    const extend = (server) =>
      server.tool({ name: "half" }, (_, { id }) => {
        const start = `{"jsonrpc":"2.0","id":${id},"result":{"content":[`;
        return new Promise(() => process.stdout.write(start, () => process.exit(3)));
      });
    const client = await single({ extend }).serve(["g"]);
    expect(textOf(await client.call("half"))).toContain("exited with code 3");
  });

  test("callTimeout cancels a silent call and spares one that reports progress", async () => {
    const space = single({}, { callTimeout: 1 });
    const client = await space.serve(["g"]);
    const [slow, silent] = await Promise.all([client.call("slow", { ms: 1600, steps: 16 }), client.call("hang")]);
    expect([textOf(slow), silent.isError, client.notifications]).toEqual(["done", true, []]);
    await until(() => space.received("a", "notifications/cancelled").length === 1);
  });

  test("a list over maxTools is refused, not cut", async () => {
    const { status, stderr } = await single({ pageSize: 2 }, { maxTools: 3 }).run(["refresh"]);
    expect([status, stderr]).toEqual([1, expect.stringContaining("more than 3 tools")]);
  });

  test.each([
    ["legacy", ["at_undefined"]],
    ["modern", ["at_undefined", "at_", "at_x"]],
  ])("an empty cursor is followed only in the modern era, and a repeated one never: %s", async (era, names) => {
    const extend = (server) => {
      server.methods["tools/list"] = ({ cursor }) => ({
        tools: [{ name: `at_${cursor}` }],
        nextCursor: cursor === undefined ? "" : "x",
      });
    };
    expect(await (await single({ era, extend }).serve(["g"])).toolNames()).toEqual(names);
  });

  test("a key that another parser would read as the name is refused", async () => {
    const space = single();
    const { error } = await (await space.serve(["g"])).request("tools/call", { name: "echo", Name: "crash" });
    expect([error.code, space.received("a", "tools/call")]).toEqual([-32602, []]);
  });
});

describe("processes", () => {
  test.each(["end", "SIGTERM", "SIGKILL"])("are all gone after %s", async (ending) => {
    const extend = async (server) => {
      const { pid } = (await import("node:child_process")).spawn("sh", ["-c", "trap '' TERM; sleep 30"], {
        stdio: "ignore",
      });
      server.tool({ name: "child" }, () => String(pid));
    };
    const space = single({ stubborn: true, extend });
    const client = await space.serve(["g"]);
    const pids = [Number(textOf(await client.call("child"))), ...space.starts("a")];
    if (ending === "end") void client.close();
    else client.process.child.kill(ending);
    await until(() => !pids.some(isAlive));
    expect(pids.length).toBe(2);
  });

  test("stop when idle and start again for the next call", async () => {
    const space = single({}, { idleTimeout: 0.2 });
    const client = await space.serve(["g"]);
    expect(textOf(await client.call("slow", { ms: 600 }))).toBe("done");
    await until(() => !space.starts("a").some(isAlive));
    expect(textOf(await client.call("echo", { text: "again" }))).toBe("again");
  });

  test("start with the proxy when eager, snapshot or not", async () => {
    const space = single({}, { start: "eager" });
    await takeSnapshot(space);
    await space.serve(["g"]);
    expect(await until(() => space.starts("a").length === 2)).toBe(true);
  });

  test("answer what a script piped in before its end", async () => {
    const input =
      '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"text":"piped"}}}';
    expect((await single().run(["serve", "g"], { input })).stdout).toContain("piped");
  });

  test("are never this proxy again, named plainly or through a shell", async () => {
    const space = new Workspace();
    const env = { MCP_PROXY_CONFIG_DIR: space.configDir };
    const plain = { command: NODE, args: [CLI, "serve", "all"], env };
    const hidden = { command: "sh", args: ["-c", `exec "${NODE}" "${CLI}" serve all`], env };
    space.configure({ mcpServers: { plain, hidden, a: space.backend("a", { tools: ["echo"] }) } });
    const client = await space.serve(["all"]);
    expect(await client.toolNames()).toEqual(["a__echo"]);
    await until(() => client.process.stderr.match(/its own backend/g)?.length >= 2);
    expect((await space.run(["validate"])).status).toBe(1);
  });

  test.skipIf(process.platform !== "linux").each(["HOME", "XDG_CONFIG_HOME"])(
    "may be another proxy, whose config %s locates",
    async (variable) => {
      const space = new Workspace();
      const configure = (home, mcpServers) =>
        space.write(`${home}/.config/mcp-proxy/backend-servers.json`, { mcpServers });
      const env = { [variable]: space.path(variable === "HOME" ? "other" : "other/.config") };
      configure("other", { a: space.backend("a", { tools: ["echo"] }) });
      configure("home", { inner: { command: NODE, args: [CLI, "serve", "all"], env } });
      delete space.env.MCP_PROXY_CONFIG_DIR;
      expect(await (await space.serve(["all"])).toolNames()).toEqual(["inner__a__echo"]);
    },
  );
});

describe("a saved config", () => {
  test("takes effect, keeps unchanged backends running, and lets a replaced one finish its call", async () => {
    const space = new Workspace();
    const groups = (...tools) => ({ g: { tools: [pick("a", "echo"), pick("b", "slow"), ...tools] } });
    space.configure({ mcpServers: { a: space.backend("a"), b: space.backend("b") }, groups: groups() });
    const client = await space.serve(["g"]);
    await client.call("echo");
    await client.tools();
    const slow = client.call("slow", { ms: 1500 });
    await until(() => space.received("b", "tools/call").length === 1);
    const [old] = space.starts("b");
    space.configure({
      mcpServers: { a: { ...space.backend("a"), timeout: 9 }, b: space.backend("b", { junk: true }) },
      groups: groups(pick("a", "image")),
    });
    await until(async () => (await client.toolNames()).includes("image"));
    expect(textOf(await slow)).toBe("done");
    await until(() => !isAlive(old));
    expect(space.starts("a").length).toBe(1);
  });

  test.each([
    ["is broken", "{ oops"],
    ["removes the group", '{"groups":{}}'],
    ["has a misspelt group key", '{"groups":{"g":{"excludeTool":[]}}}'],
  ])("that %s leaves the last good one", async (_, text) => {
    const space = single({ tools: ["echo"] });
    const client = await space.serve(["g"]);
    await client.tools();
    space.write("config/groups.json", text);
    await until(() => client.process.stderr.includes("last good one stays"));
    expect([await client.toolNames(), client.notifications]).toEqual([["echo"], []]);
  });
});

describe.each(["legacy", "modern"])("a %s backend whose question is open", (era) => {
  const accept = { action: "accept" };

  /** Resolves once the client has the question. `answer` then finishes the call. */
  async function ask(space, clientEra) {
    const { promise, resolve } = Promise.withResolvers();
    const client = await space.serve(["g"], { era: clientEra, answers: { elicitation: () => promise } });
    const call = client.call("elicit");
    await until(() => client.questions.length === 1);
    return { client, answer: () => resolve(accept) ?? call };
  }

  test.each(["legacy", "modern"])("finishes a %s client's call after an edit", async (clientEra) => {
    const space = single({ era });
    const { client, answer } = await ask(space, clientEra);
    const old = space.starts("a").at(-1);
    space.configure({ mcpServers: { a: space.backend("a", { era, tools: ["echo"] }) } });
    await until(async () => (await client.toolNames()).length === 1);
    expect(JSON.parse(textOf(await answer()))).toEqual(accept);
    await until(() => !isAlive(old));
  });

  test("does not run on when it is disabled and nobody answers", async () => {
    const space = single({ era });
    const { answer } = await ask(space, "modern");
    space.configure({ mcpServers: { a: { ...space.backend("a", { era }), enabled: false } } });
    await until(() => !space.starts("a").some(isAlive));
    expect(textOf(await answer())).toContain("was stopped: it is no longer needed");
  });

  test("stops when idle once the call is cancelled", async () => {
    const space = single({ era }, { idleTimeout: 0.1 });
    const client = await space.serve(["g"], { answers: { elicitation: () => new Promise(() => {}) } });
    const { id } = client.send("tools/call", { name: "elicit" });
    await until(() => client.questions.length === 1);
    client.cancel(id);
    expect(await until(() => !space.starts("a").some(isAlive))).toBe(true);
  });
});
