import { expect, test } from "bun:test";
import { legacyServer } from "../backend/remote/mock-http.ts";
import { type Json, textOf } from "../support/client.ts";
import { send } from "../support/http-client.ts";
import { isAlive } from "../support/processes.ts";
import { everythingOf, servedGroups } from "../support/served.ts";
import { startService, TOKEN } from "../support/service.ts";
import { syntheticCatalog } from "../support/synthetic-catalog.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

const headers = { authorization: `Bearer ${TOKEN}` };

/** Starts a service, with readers for what it says of itself. */
async function watch(space: Workspace, args: string[]) {
  const service = await startService(space, ["serve", ...args]);
  const get = (path: string) => send(service.origin + path, { headers });
  const status = async () => (await get("/status/data")).answer();
  return {
    ...service,
    status,
    modern: service.client({ era: "modern" }),
    statusWhen: (isMet: (status: Json) => unknown) =>
      until(async () => {
        const now = await status();
        return isMet(now) && now;
      }),
    tools: async (query: string) => (await get(`/status/tools?${query}`)).answer(),
    metrics: async () => (await (await get("/metrics")).ended).text.split("\n"),
    async probe(path = "/readyz") {
      const { status, text } = await (await send(service.origin + path)).ended;
      return `${status} ${text.trim()}`;
    },
  };
}

async function cookieFrom(link: string) {
  const { status, response } = await send(link);
  expect([status, response.headers.get("location")]).toEqual([303, "/status"]);
  expect(response.headers.get("set-cookie")).toMatch(/; HttpOnly; SameSite=Lax/);
  return String(response.headers.get("set-cookie")).split(";")[0];
}

test("a link works once, for a cookie that opens the status page and nothing else", async () => {
  const { link, origin, space, running } = await servedGroups();
  await send(link, { method: "HEAD" });
  const cookie = await cookieFrom(link);
  expect((await send(link)).status).toBe(401);
  expect((await send(`${origin}/status`, { headers: { cookie } })).status).toBe(200);
  for (const path of ["mcp", "sse", "metrics"])
    expect((await send(`${origin}/${path}`, { headers: { cookie } })).status).toBe(401);

  const fresh = (await space.run(["token", "--link"])).stdout.trim();
  await cookieFrom(fresh);
  expect((await send(fresh)).status).toBe(401);
  await running.stop();
  expect(await space.run(["token", "--link"])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("No HTTP service"),
  });
});

test("Restart replaces one backend's process, and not for a post that a form could make", async () => {
  const { link, origin, space, client } = await servedGroups();
  const cookie = await cookieFrom(link);
  const modern = client({ era: "modern" });
  await Promise.all([modern.call("echo"), modern.call("say")]);
  const restart = (name: string, more: object) =>
    send(`${origin}/status/restart?backend=${name}`, { method: "POST", headers: { cookie, ...more } });
  const fromScript = { "x-requested-with": "fetch" };
  expect((await restart("a", {})).status).toBe(403);
  expect((await restart("a", { ...fromScript, origin: "http://127.0.0.1:1" })).status).toBe(403);
  expect((await restart("none", fromScript)).status).toBe(404);
  expect(space.starts("a")).toHaveLength(1);
  expect((await restart("a", fromScript)).status).toBe(202);
  await until(() => space.starts("a").length === 2 && !isAlive(space.starts("a")[0]));
  expect(space.starts("b").map(isAlive)).toEqual([true]);
});

test.each([true, false])(
  "the page has calls, errors and costs but no secret, with recordUsage %p",
  async (recordUsage) => {
    const space = new Workspace();
    const a = { ...space.backend("a"), env: { KEY: "a-secret-value" } };
    space.configure({ mcpServers: { a, unserved: space.backend("unserved") } });
    space.write("config/groups.json", { recordUsage, groups: { g: everythingOf("a") } });
    const { client, origin } = await startService(space, ["serve", "g"]);
    await client({ era: "modern" }).call("echo");
    await client({ era: "modern" }).call("crash", { text: "</script> a-secret-value" });
    const { backends, groups } = await (await send(`${origin}/status/data`, { headers })).answer();
    expect(backends).toMatchObject([{ name: "a", state: "failed", calls: 2, failures: 1 }]);
    expect(backends[0].lastError.error).toContain("</script> [redacted]");
    expect(groups[0].tokens.full).toBeGreaterThan(groups[0].tools * 10);
    const page = await (await send(`${origin}/status`, { headers })).ended;
    expect(page.text).not.toMatch(/a-secret-value|<\/script> \[/);
    expect(page.response.headers.get("content-security-policy")).toStartWith("default-src 'none'");
  },
);

test("metrics count calls by outcome, with labels escaped", async () => {
  const space = new Workspace();
  const name = 'say "hi"\\\nnow';
  space.configure({ mcpServers: { [name]: space.backend("a") }, groups: { g: everythingOf(name) } });
  const { client, origin } = await startService(space, ["serve", "g"]);
  const session = await client().initialize();
  for (const tool of ["echo", "echo", "tool_error"]) await session.call(tool);
  const lines = (await (await send(`${origin}/metrics`, { headers })).ended).text.trimEnd().split("\n");
  const backend = String.raw`backend="say \"hi\"\\\nnow"`;
  expect(lines).toEqual(
    expect.arrayContaining([
      `mcp_proxy_tool_calls_total{${backend},tool="echo",outcome="ok"} 2`,
      `mcp_proxy_tool_calls_total{${backend},tool="tool_error",outcome="error"} 1`,
      `mcp_proxy_tool_call_duration_seconds_bucket{${backend},le="+Inf"} 3`,
      `mcp_proxy_backend_state{${backend},state="ready"} 1`,
      "mcp_proxy_sessions 1",
    ]),
  );
  expect(lines.filter((line) => !/^(# (HELP|TYPE) \w+ .+|\w+(\{.*\})? [\d.e-]+)$/.test(line))).toEqual([]);
});

test("metrics show an isolated backend as ready while a client's own process is", async () => {
  const space = new Workspace();
  space.configure({ mcpServers: { a: { ...space.backend("a"), isolate: true } }, groups: { g: everythingOf("a") } });
  await space.run(["refresh"]);
  const { client, origin } = await startService(space, ["serve", "g"]);
  await client({ era: "modern" }).call("echo");
  expect((await (await send(`${origin}/metrics`, { headers })).ended).text).toContain('{backend="a",state="ready"} 1');
});

test("the locked page's command finds a service of another config folder, and / leads to the page", async () => {
  const space = new Workspace();
  space.write("other/groups.json", {});
  const { origin } = await startService(space, ["serve", "all", "--config-dir", space.path("other")]);
  expect((await send(`${origin}/`)).response.headers.get("location")).toBe("/status");
  expect((await send(`${origin}/`, { headers: { accept: "text/event-stream" } })).status).toBe(401);
  const locked = (await (await send(`${origin}/status`)).ended).text;
  expect(locked).not.toContain(space.dir);
  const command = String(/<pre>mcp-proxy (.*)<\/pre>/.exec(locked)?.[1]).split(" ");
  await cookieFrom((await space.run(command)).stdout.trim());
  expect(await space.run([...command, "--config-dir", space.configDir])).toMatchObject({ status: 1 });
});

test.each([
  ["reload", "groups.json", "groups.json:1"],
  ["users", "users.json", "users.json:1"],
  ["lock", "groups.lock.json", "groups.lock.json"],
])("a %s fault fails /readyz with no detail, and the page and the metrics name it", async (kind, file, detail) => {
  const space = new Workspace();
  space.configure({ mcpServers: { a: space.backend("a") }, groups: { g: everythingOf("a") } });
  space.write("config/users.json", {});
  await space.run(["lock", "g"]);
  const { probe, statusWhen, metrics } = await watch(space, ["g"]);
  expect(await probe()).toBe("200 ok");
  const good = space.read(`config/${file}`);
  space.write(`config/${file}`, "{ broken");
  expect((await statusWhen(({ faults }) => faults.length)).faults).toEqual([expect.stringContaining(detail)]);
  expect([await probe(), await probe("/healthz")]).toEqual(["503 not ready", "200 ok"]);
  expect(await metrics()).toEqual(
    expect.arrayContaining(["mcp_proxy_ready 0", `mcp_proxy_config_faults{kind="${kind}"} 1`]),
  );
  space.write(`config/${file}`, good);
  await statusWhen(({ faults }) => faults.length === 0);
  expect(await probe()).toBe("200 ok");
});

test("/readyz fails for a variable that something served needs, and for no other", async () => {
  const space = new Workspace();
  const needing = (name: string) => ({ ...space.backend("a"), env: { KEY: `\${${name}}` } });
  const mappings = { text: { type: "constant", value: `\${FOR_ENTRY}` } };
  const mapped = { serverName: "a", originalName: "echo", argumentMapping: { type: "template", mappings } };
  space.configure({
    mcpServers: {
      a: needing("FOR_BACKEND"),
      off: { ...needing("FOR_OFF"), enabled: false },
      unserved: needing("FOR_UNSERVED"),
      crashing: space.backend("crashing", { exit: 1 }),
    },
    groups: { g: { tools: [mapped, ...everythingOf("off").tools, ...everythingOf("crashing").tools] } },
  });
  const { probe, status, statusWhen } = await watch(space, ["g"]);
  expect(await probe()).toBe("503 not ready");
  expect((await status()).faults).toEqual(["FOR_BACKEND", "FOR_ENTRY"].map((name) => expect.stringContaining(name)));
  space.write("config/.env", "FOR_BACKEND=first-value\nFOR_ENTRY=second-value\n");
  await statusWhen(({ faults }) => faults.length === 0);
  expect(await probe()).toBe("200 ok");
});

test("/readyz fails while a project's backends on disk are not those in use", async () => {
  const space = new Workspace();
  const write = (name: string) =>
    space.write(".mcp-proxy/backend-servers.json", { mcpServers: { a: space.backend(name) } });
  write("first");
  const { probe, statusWhen } = await watch(space, ["all", "--project"]);
  write("second");
  expect((await statusWhen(({ faults }) => faults.length)).faults).toEqual([expect.stringContaining("Restart")]);
  expect(await probe()).toBe("503 not ready");
  write("first");
  await statusWhen(({ faults }) => faults.length === 0);
});

test("a backend that waits for callers' headers is ready, unless it lacks a variable too", async () => {
  const space = new Workspace();
  const a = { ...space.backend("a"), env: { KEY: `\${header:X-Key}`, REGION: `\${FOR_REGION}` } };
  space.configure({ mcpServers: { a }, groups: { g: everythingOf("a") } });
  const { probe, statusWhen } = await watch(space, ["g"]);
  expect(await probe()).toBe("503 not ready");
  space.write("config/.env", "FOR_REGION=north\n");
  expect((await statusWhen(({ faults }) => faults.length === 0)).backends).toMatchObject([{ state: "stopped" }]);
});

test("tools that are listed for each caller are not counted as none, or as a problem", async () => {
  const space = new Workspace();
  const a = { ...space.backend("a"), env: { KEY: "${header:X-Key}" } };
  const own = { tools: [{ serverName: "a", originalName: "echo" }] };
  const mixed = { tools: [...everythingOf("a").tools, { serverName: "b", originalName: "slow" }] };
  space.configure({ mcpServers: { a, b: space.backend("b") }, groups: { own, mixed } });
  const { statusWhen, tools } = await watch(space, ["own", "mixed"]);
  const { backends, groups } = await statusWhen(({ groups }) => groups[1].tools && groups[1].tokens);
  expect(backends.map(({ isPerCaller }) => isPerCaller)).toEqual([true, false]);
  expect(groups).toMatchObject([
    { tools: 0, perCaller: ["a"], problems: [] },
    { tools: 1, perCaller: ["a"], problems: [] },
  ]);
  expect(groups[0].tokens).toBeUndefined();
  const [echo] = (await tools("group=own")).tools;
  expect([echo.rules, echo.problem]).toEqual([[expect.stringContaining("own key")], undefined]);
});

test("a group says which of its tools another group's rules keep out of /mcp", async () => {
  const space = new Workspace();
  const strict = { tools: [{ serverName: "a", originalName: "echo", name: "say", confirm: true }] };
  space.configure({ mcpServers: { a: space.backend("a") }, groups: { loose: everythingOf("a"), strict } });
  const { statusWhen } = await watch(space, ["loose", "strict"]);
  expect((await statusWhen(({ groups }) => groups[0].tools)).groups).toMatchObject([
    { problems: [expect.stringContaining("keep out echo")] },
    { problems: [] },
  ]);
});

test("a disabled or renamed backend keeps its row and its counters, and its group says what it lacks", async () => {
  const space = new Workspace();
  const [a, b] = [space.backend("a"), space.backend("b")];
  const tools = [{ serverName: "a", originalName: "echo", name: "say" }, ...everythingOf("b").tools];
  space.configure({ mcpServers: { a, b }, groups: { g: { tools } } });
  const service = await watch(space, ["g"]);
  await service.modern.call("say");
  space.configure({ mcpServers: { a: { ...a, enabled: false }, renamed: b } });
  const { backends, groups } = await service.statusWhen(({ backends }) => backends[0].state === "disabled");
  expect(backends).toMatchObject([
    { name: "a", calls: 1 },
    { name: "b", state: "missing" },
  ]);
  expect(groups[0].problems).toEqual(
    ['"a" is disabled', 'no backend "b"'].map((text) => expect.stringContaining(text)),
  );
  expect((await service.tools("group=g")).tools).toMatchObject([
    { name: "say", calls: 1, problem: 'Backend "a" is disabled.' },
  ]);
  expect(await service.metrics()).toEqual(
    expect.arrayContaining([
      'mcp_proxy_backend_state{backend="a",state="disabled"} 1',
      'mcp_proxy_backend_state{backend="b",state="missing"} 1',
      'mcp_proxy_tool_calls_total{backend="a",tool="echo",outcome="ok"} 1',
      'mcp_proxy_group_tools{group="g",state="disabled"} 1',
      'mcp_proxy_group_problems{group="g"} 2',
    ]),
  );
});

test("a tool that a lock withholds is named, and a call to it counts as refused", async () => {
  const space = new Workspace();
  const describe = (description: string) =>
    space.write("catalog.json", { tools: ["echo", { name: "drop", description, inputSchema: { type: "object" } }] });
  space.configure({
    mcpServers: { a: space.backend("a", { catalog: describe("Old") }) },
    groups: { g: everythingOf("a") },
  });
  await space.run(["lock", "g"]);
  describe("New");
  await space.run(["refresh"]);
  const { modern, status, tools, metrics } = await watch(space, ["g"]);
  await modern.call("drop");
  expect((await status()).groups).toMatchObject([{ tools: 1, problems: ["A lock withholds 1 tool: drop."] }]);
  expect((await tools("group=g")).tools[0].problem).toContain("mcp-proxy diff g");
  expect(await metrics()).toEqual(
    expect.arrayContaining([
      'mcp_proxy_group_tools{group="g",state="withheld"} 1',
      'mcp_proxy_tool_calls_total{backend="a",tool="drop",outcome="refused"} 1',
      'mcp_proxy_tool_calls_total{backend="a",tool="drop",outcome="error"} 0',
    ]),
  );
});

test("a tool in two groups counts once, and the total is the sum of the rows", async () => {
  const space = new Workspace();
  const pick = (serverName: string, name: string) => ({ serverName, originalName: "echo", name });
  const mcpServers = { a: space.backend("a", { tools: ["echo", "slow", "log"] }), b: space.backend("b") };
  const two = { tools: [pick("a", "second")] };
  space.configure({ mcpServers, groups: { one: { tools: [pick("a", "first"), pick("b", "dropped")] }, two } });
  const { modern, statusWhen } = await watch(space, ["one", "two"]);
  for (const tool of ["first", "second", "dropped"]) await modern.call(tool);
  space.configure({ groups: { one: { tools: [pick("a", "first")] }, two } });
  expect(await statusWhen(({ backends }) => backends.length === 1)).toMatchObject({
    total: { calls: 2 },
    backends: [{ tools: 3, servedTools: 1, calls: 2 }],
  });
});

test("the total includes the calls of saved scripts", async () => {
  const space = new Workspace();
  const scripts = [{ name: "twice", description: "Echoes twice.", code: "await tools.echo(); await tools.echo();" }];
  const g = { tools: [{ serverName: "a", originalName: "echo" }], scripts };
  space.configure({ mcpServers: { a: space.backend("a") }, groups: { g } });
  const { modern, status } = await watch(space, ["g"]);
  await modern.call("twice");
  expect(await status()).toMatchObject({ total: { calls: 3, failures: 0 }, backends: [{ calls: 2 }] });
});

test("helper tools show each client the state of its own isolated process", async () => {
  const space = new Workspace();
  const g = { tools: [{ serverName: "a", originalName: "echo" }], exposure: "search", managementTools: true };
  space.configure({ mcpServers: { a: { ...space.backend("a"), isolate: true } }, groups: { g } });
  await space.run(["refresh"]);
  const { client } = await watch(space, ["g"]);
  const [busy, idle] = [await client().initialize(), await client().initialize()];
  await busy.call("invoke_tool", { tool_name: "echo" });
  const readStates = async (each) => [
    JSON.parse(textOf(await each.call("get_server_info")))[0].state,
    JSON.parse(textOf(await each.call("stats"))).servers[0].state,
  ];
  expect(await readStates(busy)).toEqual(["ready", "ready"]);
  expect(await readStates(idle)).toEqual(["stopped (starts when called)", "stopped"]);
});

test.each([false, true])("a remote backend that goes down has failed, with isolate %p", async (isolate) => {
  const space = new Workspace();
  const remote = await legacyServer();
  space.configure({ mcpServers: { r: { url: remote.url, isolate } }, groups: { g: everythingOf("r") } });
  const { client, status, metrics, probe } = await watch(space, ["g"]);
  const sessions = [await client().initialize(), await client().initialize()];
  for (const session of sessions) await session.call("echo");
  remote.stop();
  await sessions[0].call("echo").catch(() => {});
  expect((await status()).backends).toMatchObject([{ state: "failed", lastError: { error: expect.any(String) } }]);
  expect(await metrics()).toContain('mcp_proxy_backend_state{backend="r",state="failed"} 1');
  expect(await probe()).toBe("200 ok");
});

test("a backend whose start failed stays failed while it is tried again, and after the service restarts", async () => {
  const space = new Workspace();
  const catalog = space.write("catalog.json", {});
  space.configure({ mcpServers: { a: space.backend("a", { catalog }) }, groups: { g: everythingOf("a") } });
  await space.run(["refresh"]);
  space.write("catalog.json", { stderr: "no database", exit: 1 });
  const first = await watch(space, ["g"]);
  await first.modern.call("echo");
  await first.running.stop();

  space.write("catalog.json", { hang: true });
  const { origin, status, statusWhen, metrics } = await watch(space, ["g"]);
  const failed = { state: "failed", lastError: { error: expect.stringContaining("no database") } };
  expect((await status()).backends).toMatchObject([failed]);
  await send(`${origin}/status/restart?backend=a`, { method: "POST", headers });
  expect(
    (await statusWhen(({ backends }) => backends[0].state !== "failed" || backends[0].isRetrying)).backends,
  ).toMatchObject([failed]);
  expect(await metrics()).toContain('mcp_proxy_backend_state{backend="a",state="failed"} 1');
});

test("Restart of an idle isolated backend leaves no process", async () => {
  const space = new Workspace();
  space.configure({ mcpServers: { a: { ...space.backend("a"), isolate: true } }, groups: { g: everythingOf("a") } });
  await space.run(["refresh"]);
  const { origin, statusWhen } = await watch(space, ["g"]);
  const before = space.starts("a").length;
  await send(`${origin}/status/restart?backend=a`, { method: "POST", headers });
  await until(() => space.starts("a").length > before && !space.starts("a").some(isAlive));
  await statusWhen(({ backends }) => backends[0].state === "stopped");
});

test("a group's tools come a page at a time, with the costs and rules that describe-group shows", async () => {
  const space = new Workspace();
  const big = space.backend("big", { catalog: space.write("big.json", syntheticCatalog(120, 1)) });
  const argumentMapping = { type: "template", mappings: { text: { type: "constant", value: "x" } } };
  const say = {
    serverName: "a",
    originalName: "echo",
    name: "say",
    argumentMapping,
    rateLimit: { calls: 1, seconds: 600 },
  };
  const tools = [...everythingOf("big").tools, say];
  space.configure({ mcpServers: { a: space.backend("a"), big }, groups: { g: { tools, exposure: "stub" } } });
  const described = JSON.parse((await space.run(["describe-group", "g", "--json"])).stdout);
  const service = await watch(space, ["g"]);
  for (const _ of [1, 2]) await service.modern.call("say");
  expect(await service.metrics()).toContain('mcp_proxy_tool_calls_total{backend="a",tool="echo",outcome="refused"} 1');
  expect((await service.status()).groups[0].tokens).toEqual(described.costs);
  const pages = await Promise.all([0, 50, 100].map((offset) => service.tools(`group=g&offset=${offset}`)));
  expect(pages.flatMap((page) => page.tools.map(({ name, tokens, rules }: Json) => [name, tokens, rules]))).toEqual(
    described.tools.map(({ name, tokensAfter, rules, callRules }: Json) => [
      name,
      tokensAfter,
      [...rules, ...callRules],
    ]),
  );
  expect((await service.tools("group=g&sort=calls")).tools[0]).toMatchObject({
    calls: 2,
    failures: 1,
    rules: ["text fixed", expect.stringContaining("rateLimit")],
  });
  expect(await service.tools("group=g&filter=A/ECHO&offset=999")).toMatchObject({ total: 1, tools: [{ name: "say" }] });
});

test("counting tokens does not load the tokenizer into the service", async () => {
  const space = new Workspace();
  space.configure({ mcpServers: { a: space.backend("a") }, groups: { g: everythingOf("a") } });
  const { modern, status, metrics } = await watch(space, ["g"]);
  const readMegabytes = async () =>
    Number(/^process_resident_memory_bytes (\d+)/m.exec((await metrics()).join("\n"))?.[1]) / 1e6;
  await modern.call("echo");
  const before = await readMegabytes();
  expect((await status()).groups[0].tokens.full).toBeGreaterThan(0);
  expect((await readMegabytes()) - before).toBeLessThan(25);
});

test("recent calls do not claim that there were none when another group's have buried them", async () => {
  const space = new Workspace();
  space.configure({ mcpServers: { a: space.backend("a") } });
  space.write("config/groups.json", { audit: true, groups: { g: everythingOf("a"), busy: everythingOf("a") } });
  const { modern, statusWhen } = await watch(space, ["g"]);
  expect((await statusWhen(({ audit }) => audit)).audit.whyEmpty).toBe("No calls yet.");
  await modern.call("echo");
  await statusWhen(({ audit }) => audit.calls.length === 1);
  const busy = await space.serve(["busy"]);
  await Promise.all(Array.from({ length: 300 }, () => busy.call("echo")));
  expect((await statusWhen(({ audit }) => audit.calls.length === 0)).audit.whyEmpty).toContain("newest 300 calls");
});

test("recent calls are those of the served groups, and show only while audit is on", async () => {
  const space = new Workspace();
  const groups = { g: everythingOf("a"), private: everythingOf("a") };
  space.configure({ mcpServers: { a: space.backend("a") } });
  space.write("config/groups.json", { audit: true, groups });
  await (await space.serve(["private"])).call("slow", { ms: 1 });
  const { modern, statusWhen } = await watch(space, ["g"]);
  for (const tool of ["echo", "tool_error"]) await modern.call(tool);
  expect((await statusWhen(({ audit }) => audit.calls[0]?.outcome === "error")).audit.calls).toMatchObject([
    { tool: "tool_error", caller: "main token" },
    { tool: "echo", outcome: "ok" },
  ]);
  space.configure({ groups });
  await statusWhen(({ audit }) => audit === undefined);
});
