import { expect, test } from "bun:test";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { HttpClient, send } from "../support/http-client.ts";
import { servedGroups } from "../support/served.ts";
import { startService, TOKEN } from "../support/service.ts";
import { Workspace } from "../support/workspace.ts";

const authorization = `Bearer ${TOKEN}`;

async function tokenOf(space: Workspace, args: string[] = [], env = {}) {
  return (await space.run(["token", ...args], { env })).stdout.trim();
}

function tokenFile(space: Workspace) {
  const files = readdirSync(space.home, { recursive: true, encoding: "utf8" });
  return join(space.home, String(files.find((file) => file.endsWith("token.json"))));
}

/** `fetch` does not let its caller choose the Host. */
function statusWithHost(port: number, host: string) {
  return new Promise((resolve, reject) => {
    const options = { host: "127.0.0.1", port, path: "/metrics", headers: { host, authorization } };
    request(options, (response) => resolve(response.resume().statusCode))
      .on("error", reject)
      .end();
  });
}

test("every path but /healthz needs the token, which is never printed", async () => {
  const { origin, running } = await servedGroups({ flags: ["--log-level", "debug"] });
  expect((await send(`${origin}/healthz`)).status).toBe(200);
  const paths = "mcp sse messages groups/one/mcp servers/a/mcp schemas/mcp status status/data metrics none".split(" ");
  for (const path of paths) {
    for (const given of [undefined, `${authorization}x`, authorization.slice(0, -1), TOKEN]) {
      const { status, response } = await send(`${origin}/${path}`, { headers: { authorization: given } });
      expect([path, status]).toEqual([path, 401]);
      expect(response.headers.get("www-authenticate")).toStartWith("Bearer");
    }
  }
  expect((await send(`${origin}/metrics`, { headers: { authorization: `bearer ${TOKEN}` } })).status).toBe(200);
  expect(running.stderr).not.toContain(TOKEN);
});

test("a group's token opens its own path only, and follows from the whole token alone", async () => {
  const { space, client, origin } = await servedGroups();
  const elsewhere = new Workspace();
  elsewhere.configure({ groups: { two: { tools: [] } } });
  const token = await tokenOf(elsewhere, ["two"], { MCP_PROXY_TOKEN: TOKEN });
  expect(await (await client({ path: "/groups/two/mcp", token }).initialize()).toolNames()).toEqual(["say"]);
  for (const path of "mcp sse groups/one/mcp groups/none/mcp servers/b/mcp schemas/mcp status metrics".split(" ")) {
    const { status } = await send(`${origin}/${path}`, { headers: { authorization: `Bearer ${token}` } });
    expect([path, status]).toEqual([path, 403]);
  }
  expect((await client({ path: "/groups/unserved/mcp" }).greet()).status).toBe(404);
  const unknown = await space.run(["token", "tow"]);
  expect(unknown).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining('Did you mean "two"') });
});

test("a session belongs to the token and the path that opened it", async () => {
  const { space, client } = await servedGroups();
  const token = await tokenOf(space, ["two"], { MCP_PROXY_TOKEN: TOKEN });
  const owner = await client({ path: "/groups/two/mcp" }).initialize();
  for (const other of [client({ path: "/groups/two/mcp", token }), client()]) {
    other.sessionId = owner.sessionId;
    for (const attempt of [other.request("ping"), other.listen(), other.end()])
      expect((await attempt).status).toBe(404);
  }
  expect(await owner.result("ping")).toEqual({});
});

test("the token is made once among racing processes, kept private, and opens the service", async () => {
  const space = new Workspace();
  const tokens = await Promise.all([1, 2, 3, 4].map(() => tokenOf(space)));
  expect(new Set(tokens).size).toBe(1);
  expect(tokens[0]).toMatch(/^[\w-]{43}$/);
  expect(statSync(tokenFile(space)).mode & 0o777).toBe(0o600);
  const { client } = await startService(space, ["serve", "all"], { env: { MCP_PROXY_TOKEN: undefined } });
  expect((await client({ token: tokens[0] }).greet()).status).toBe(200);
});

test("a token file that is damaged or newer is named and left alone, and one saved on Windows is read", async () => {
  const space = new Workspace();
  const token = await tokenOf(space);
  const path = tokenFile(space);
  writeFileSync(path, `\ufeff${readFileSync(path, "utf8").replaceAll("\n", "\r\n")}`);
  expect(await tokenOf(space)).toBe(token);
  for (const [text, reason] of [
    ['{"version":2}', "newer"],
    ['{"version":1,"tok', "damaged"],
  ]) {
    writeFileSync(path, text);
    expect(await space.run(["token"])).toMatchObject({ status: 1, stderr: expect.stringContaining(reason) });
    expect(readFileSync(path, "utf8")).toBe(text);
  }
});

test("MCP_PROXY_TOKEN can stand in the config folder's .env", async () => {
  const space = new Workspace();
  space.write("config/.env", "MCP_PROXY_TOKEN=from-the-file\n");
  expect(await tokenOf(space)).toBe("from-the-file");
  expect(await tokenOf(space, [], { MCP_PROXY_TOKEN: TOKEN })).toBe(TOKEN);
});

test("a foreign Host or Origin is refused even with the token, until --allow-host names it", async () => {
  const { port, client, origin } = await servedGroups({ flags: ["--allow-host", "mcp.example.com"] });
  expect(await statusWithHost(port, "elsewhere.example")).toBe(403);
  expect(await statusWithHost(port, "mcp.example.com")).toBe(200);
  expect((await client().greet({ origin: "https://elsewhere.example" })).status).toBe(403);
  expect((await client().greet({ origin })).status).toBe(200);

  const asking = { origin: "https://mcp.example.com", "access-control-request-headers": "authorization" };
  const { response } = await send(`${origin}/mcp`, { method: "OPTIONS", headers: asking });
  expect(response.headers.get("access-control-allow-origin")).toBe("https://mcp.example.com");
  const restart = await send(`${origin}/status/restart`, { method: "OPTIONS", headers: asking });
  expect(restart.response.headers.get("access-control-allow-origin")).toBeNull();
});

test("--no-auth asks for nothing on loopback, and is refused elsewhere", async () => {
  const { space, origin, link } = await servedGroups({ flags: ["--no-auth"] });
  expect((await new HttpClient(`${origin}/mcp`).greet()).status).toBe(200);
  expect((await new HttpClient(`${origin}/mcp`).greet({ origin: "http://localhost:1" })).status).toBe(403);
  expect((await send(link)).status).toBe(200);
  for (const host of ["0.0.0.0", "::", ""]) {
    const refused = await space.run(["serve", "one", "--transport", "http", "--no-auth", "--host", host]);
    expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining("loopback") });
  }
});

test("a taken port, an unknown group and HTTP flags on stdio each get a clear error", async () => {
  const { space, port } = await servedGroups();
  const taken = await space.run(["serve", "one", "--transport", "sse", "--port", String(port)]);
  expect(taken).toMatchObject({ status: 1, stderr: expect.stringContaining(`port ${port} is already in use`) });
  const unknown = await space.run(["serve", "none", "--transport", "http", "--port", "0"]);
  expect(unknown).toMatchObject({ status: 1, stderr: expect.stringContaining('no group "none"') });
  for (const flags of [["--port", "0"], ["--host", "::1"], ["--no-auth"], ["--allow-host", "x"]]) {
    const stderr = expect.stringContaining(`${flags[0]} goes with --transport http`);
    expect(await space.run(["serve", "one", ...flags])).toMatchObject({ status: 2, stderr });
  }
});
