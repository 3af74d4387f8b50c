import { expect, test } from "bun:test";
import { send } from "../support/http-client.ts";
import { isAlive } from "../support/processes.ts";
import { everythingOf, servedGroups } from "../support/served.ts";
import { startService, TOKEN } from "../support/service.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

const headers = { authorization: `Bearer ${TOKEN}` };

async function cookieFrom(link: string) {
  const { status, response } = await send(link);
  expect([status, response.headers.get("location")]).toEqual([303, "/status"]);
  expect(response.headers.get("set-cookie")).toMatch(/; HttpOnly; SameSite=Strict/);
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
