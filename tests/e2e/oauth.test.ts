import { describe, expect, test } from "bun:test";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { mockIssuer, protectedServer } from "../backend/oauth/mock-issuer.ts";
import { json, legacyServer, listen } from "../backend/remote/mock-http.ts";
import { type Client, textOf } from "../support/client.ts";
import { NODE } from "../support/processes.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

const BROWSER = `"${NODE}" -e "fetch(process.argv[1])"`;

async function setUp(oauth?: object) {
  const remote = await protectedServer();
  const space = new Workspace();
  space.configure({ mcpServers: { "my api": { url: remote.server.url, oauth } } });
  const login = (target = "my api") => space.run(["login", target], { env: { BROWSER } });
  const files = () =>
    readdirSync(space.home, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name));
  const loginFile = () => files().find((file) => file.includes("logins")) as string;
  return { ...remote, space, login, files, loginFile };
}

async function loggedIn(oauth?: object) {
  const setup = await setUp(oauth);
  expect(await setup.login()).toMatchObject({ status: 0 });
  const client = await setup.space.serve(["all"]);
  expect(await echo(client)).toBe("{}");
  return { ...setup, client };
}

/** What the caller is told, whether as a result or as an error. */
function echo(client: Client, args = {}) {
  return client.call("my_api__echo", args).then(textOf, (error) => error.message);
}

describe("login", () => {
  test("stores a private, versioned file, and shows no token anywhere else", async () => {
    const { server, issuer, client, files, loginFile } = await loggedIn();
    expect(issuer.lastAsked()).toMatchObject({ scope: "read", resource: server.url, code_challenge_method: "S256" });
    expect(statSync(loginFile()).mode & 0o777).toBe(0o600);
    expect(JSON.parse(readFileSync(loginFile(), "utf8")).version).toBe(1);
    await client.close();
    const holders = files().filter((file) => issuer.issued.some((token) => readFileSync(file, "utf8").includes(token)));
    expect(holders).toEqual([loginFile()]);
  });

  test("uses oauth.redirectUri exactly, on localhost too", async () => {
    const free = await listen(() => {});
    free.stop();
    const redirectUri = `http://localhost:${free.port}/oauth/back`;
    const { issuer } = await loggedIn({ redirectUri });
    expect(issuer.lastAsked().redirect_uri).toBe(redirectUri);
  });

  test("says so when the port of oauth.redirectUri is taken", async () => {
    const taken = await listen(() => {});
    const { login } = await setUp({ redirectUri: `http://localhost:${taken.port}/callback` });
    expect((await login()).stderr).toMatch(/Cannot listen on port.*oauth.redirectUri/s);
  });

  test("takes the answer to a redirect URI on another host by pasting", async () => {
    const { space } = await setUp({ redirectUri: "https://app.example/back" });
    const running = space.spawn(["login", "my api", "--no-browser"]);
    const [page] = await until(() => /http:\S+authorize\S+/.exec(running.stdout));
    const address = (await fetch(page, { redirect: "manual" })).headers.get("location");
    expect(address).toStartWith("https://app.example/back?");
    running.child.stdin.write(`${address}\n`);
    expect((await running.finished).status).toBe(0);
  });

  test("asks for offline access without forcing consent", async () => {
    const { issuer, login } = await setUp();
    issuer.settings.metadata = { scopes_supported: ["read", "offline_access"] };
    await login();
    expect([issuer.lastAsked().scope, issuer.lastAsked().prompt]).toEqual(["read offline_access", undefined]);
  });

  test("stops asking for consent after a login that failed with it", async () => {
    const { issuer, login } = await setUp();
    issuer.settings.metadata = { scopes_supported: ["read", "offline_access"] };
    issuer.settings.onToken = (response) => json(response, { access_token: "a", token_type: "Bearer", expires_in: 60 });
    const prompts = [];
    for (const redirect of [{}, { code: "", error: "access_denied" }, {}]) {
      issuer.settings.redirect = redirect;
      await login();
      prompts.push(issuer.lastAsked().prompt);
    }
    expect(prompts).toEqual([undefined, "consent", undefined]);
  });

  test.each([
    ["", "/"],
    ["/", ""],
    ["/tenant", ""],
  ])("accepts an issuer listed with the path %p that calls itself %p", async (listed, own) => {
    const { issuer, state, login } = await setUp();
    state.path = listed;
    issuer.settings.metadata = { issuer: issuer.origin + own };
    issuer.settings.redirect = { iss: issuer.origin + own };
    expect(await login()).toMatchObject({ status: 0 });
  });

  test("accepts an issuer on another host only when oauth.issuer names it", async () => {
    const { space, server, issuer, login } = await setUp();
    issuer.settings.metadata = { issuer: "https://id.example" };
    issuer.settings.redirect = { iss: "https://id.example" };
    const expecting = (name: string) =>
      space.configure({ mcpServers: { "my api": { url: server.url, oauth: { issuer: name } } } });
    expect((await login()).stderr).toContain('"issuer": "https://id.example"');
    expecting("https://other.example");
    expect((await login()).stderr).toContain("but oauth.issuer is https://other.example");
    expect(issuer.got("POST")).toEqual([]);
    expecting("https://id.example/");
    expect(await login()).toMatchObject({ status: 0 });
  });

  test("sends a client's secret to no new token endpoint", async () => {
    const { issuer, login } = await loggedIn({ clientId: "ours", clientSecret: "a-client-secret" });
    const elsewhere = await listen(() => {});
    issuer.settings.metadata = { token_endpoint: elsewhere.url };
    expect((await login()).stderr).toContain("oauth.clientId was used with");
    expect(elsewhere.seen).toEqual([]);
  });

  test("takes a pasted address, passing over junk and another attempt's", async () => {
    const { space } = await setUp();
    const running = space.spawn(["login", "my api", "--no-browser"]);
    const [page] = await until(() => /http:\S+authorize\S+/.exec(running.stdout));
    const address = (await fetch(page, { redirect: "manual" })).headers.get("location") as string;
    const stale = address.replace("state=", "state=x");
    expect((await fetch(stale)).status).toBe(400);
    running.child.stdin.write(`hello\n${stale}\n "${address}"\n`);
    const { status, stdout, stderr } = await running.finished;
    expect([status, stdout]).toEqual([0, expect.stringContaining("Logged in to my api")]);
    expect(stderr).toMatch(/another login attempt.*whole address.*another login attempt/s);
  });

  test.each([
    [{ iss: "https://other.example" }, "mismatch"],
    [{ code: "", error: "access_denied" }, "access_denied"],
  ])("fails on an answer with %j, and redeems nothing", async (redirect, words) => {
    const { issuer, login } = await setUp();
    issuer.settings.redirect = redirect;
    expect(await login()).toMatchObject({ status: 1, stderr: expect.stringContaining(words) });
    expect(issuer.got("/token")).toEqual([]);
  });

  test("refuses metadata for another resource, and a page that is no web address", async () => {
    const { state, issuer, login } = await setUp();
    state.resource = "https://other.example/mcp";
    expect((await login()).stderr).toContain("metadata is for https://other.example/mcp");
    state.resource = undefined;
    issuer.settings.metadata = { authorization_endpoint: "file:///page" };
    expect((await login()).stderr).toContain("without TLS");
  });

  test("uses a configured client without storing its secret, and only with its issuer", async () => {
    const oauth = { clientId: "ours", clientSecret: "a-client-secret", scopes: ["narrow"] };
    const { issuer, state, client, login, loginFile } = await loggedIn(oauth);
    issuer.access.clear();
    expect(await echo(client)).toBe("{}");
    const basic = `Basic ${btoa("ours:a-client-secret")}`;
    expect(issuer.got("/token").map(({ headers }) => headers.authorization)).toEqual([basic, basic]);
    expect([issuer.lastAsked().scope, issuer.got("/register")]).toEqual(["narrow", []]);
    expect(readFileSync(loginFile(), "utf8")).not.toContain("a-client-secret");
    state.issuer = await mockIssuer();
    expect((await login()).stderr).toContain("oauth.clientId was used with");
  });

  test("uses a client metadata URL where the issuer takes one", async () => {
    const { issuer, login } = await setUp({ clientMetadataUrl: "https://client.example/id.json" });
    issuer.settings.metadata = { client_id_metadata_document_supported: true };
    await login();
    expect(issuer.lastAsked().client_id).toBe("https://client.example/id.json");
  });

  test("says why it does not apply", async () => {
    const space = new Workspace();
    const open = await legacyServer();
    const keyed = { url: open.url, headers: { Authorization: "Bearer key" } };
    space.configure({ mcpServers: { local: { command: "x" }, keyed, open: { url: open.url } } });
    const reasons = {
      local: "runs a command",
      keyed: "already has credentials",
      open: "asks for no login",
      opne: '"open"?',
    };
    for (const [name, words] of Object.entries(reasons)) {
      expect(await space.run(["login", name])).toMatchObject({ status: 1, stderr: expect.stringContaining(words) });
    }
  });

  test("replaces a damaged file, but never one from a newer version", async () => {
    const { space, login, loginFile } = await setUp();
    await login();
    writeFileSync(loginFile(), '{"version":1,"gra');
    expect((await login()).status).toBe(0);
    writeFileSync(loginFile(), '{"version":2}');
    for (const { status, stderr } of [await login(), await space.run(["logout", "my api"])]) {
      expect([status, stderr]).toEqual([1, expect.stringContaining("newer")]);
    }
    expect(readFileSync(loginFile(), "utf8")).toBe('{"version":2}');
  });
});

describe("a running proxy", () => {
  test("opens no browser, names the command, and picks up the login", async () => {
    const { space, server, issuer, login } = await setUp();
    const client = await space.connect(["wrap", server.url], { env: { BROWSER } });
    await until(() => client.process.stderr.includes(`mcp-proxy login ${server.url}`));
    expect(issuer.seen).toEqual([]);
    await login(server.url);
    await until(async () => (await client.toolNames()).includes("echo"));
    expect(textOf(await client.call("echo"))).toBe("{}");
  });

  test("notes missing scopes for the next login", async () => {
    const { issuer, client, login } = await loggedIn();
    expect(await echo(client, { needs: "write" })).toMatch(/scope: write.*mcp-proxy login 'my api'/s);
    await login();
    expect(issuer.lastAsked().scope).toBe("read write");
    expect(await echo(client, { needs: "write" })).toBe('{"needs":"write"}');
  });

  test("shares one refresh with other processes", async () => {
    const { space, server, issuer, client } = await loggedIn();
    const clients = [client, await space.serve(["all"]), await space.serve(["all"])];
    await Promise.all(clients.map((each) => echo(each)));
    const before = server.got("tools/call").length;
    issuer.access.clear();
    issuer.settings.beforeRefresh = () => until(() => server.got("tools/call").length >= before + 6);
    expect(await Promise.all([...clients, ...clients].map((each) => echo(each)))).toEqual(Array(6).fill("{}"));
    expect(issuer.refreshes()).toHaveLength(1);
  });

  test("refreshes a token that is due before it is refused", async () => {
    const { space, server, issuer, login } = await setUp();
    issuer.settings.expiresIn = 0.001;
    await login();
    issuer.settings.expiresIn = 3600;
    await echo(await space.serve(["all"]));
    expect(server.got("initialize").map(({ headers }) => headers.authorization)).toEqual([
      `Bearer ${issuer.issued[2]}`,
    ]);
  });

  test("does not call a login expired when the server refuses a token that is new", async () => {
    const { issuer, client } = await loggedIn();
    issuer.access.clear();
    issuer.settings.onToken = (response) =>
      json(response, { access_token: "a", token_type: "Bearer", expires_in: 600 });
    expect(await echo(client)).toMatch(/refuses the login's token, which has not expired.*mcp-proxy login/s);
  });

  test("keeps its tokens through an outage, and asks for a login once they are revoked", async () => {
    const { issuer, client } = await loggedIn();
    issuer.access.clear();
    issuer.settings.outage = 503;
    expect(await echo(client)).toContain("The login is kept");
    issuer.settings.outage = 0;
    expect(await echo(client)).toBe("{}");
    issuer.access.clear();
    issuer.refresh.clear();
    expect(await echo(client)).toMatch(/expired or was revoked.*mcp-proxy login/s);
  });

  test.each([
    [200, { error: "bad_refresh_token" }, "expired or was revoked", 1],
    [200, { ok: false, error: "invalid_refresh_token" }, "expired or was revoked", 1],
    [200, "error=bad_refresh_token&error_description=Expired", "expired or was revoked", 1],
    [400, { error: "invalid_request" }, "expired or was revoked", 1],
    [401, { message: "Expired" }, "expired or was revoked", 1],
    [403, { error: "unauthorized_client" }, "expired or was revoked", 1],
    [200, { ok: false, error: "ratelimited" }, "The login is kept", 2],
    [400, { error: "temporarily_unavailable" }, "The login is kept", 2],
    [429, { error: "quota" }, "The login is kept", 2],
    [403, "<html>Blocked</html>", "The login is kept", 2],
  ])("after a refresh that gets %i %j says %p", async (status, body, words, refreshes) => {
    const { issuer, client } = await loggedIn();
    issuer.access.clear();
    issuer.settings.onToken = (response) =>
      typeof body === "string" ? response.writeHead(status).end(body) : json(response, body, status);
    expect([await echo(client), await echo(client)]).toEqual(Array(2).fill(expect.stringContaining(words)));
    expect(issuer.refreshes()).toHaveLength(refreshes);
  });

  test("keeps a login through refreshes that cannot be saved", async () => {
    const { space, issuer, login } = await setUp();
    await login();
    const client = await space.serve(["all"], { maxFileBlocks: 0 });
    for (const refreshes of [1, 2]) {
      issuer.access.clear();
      expect([await echo(client), issuer.refreshes().length]).toEqual(["{}", refreshes]);
    }
    expect(client.process.stderr).toContain("kept in memory");
  });

  test("opens a new session, without the old cookies, after a new login", async () => {
    const { server, client, login } = await loggedIn();
    await login();
    expect(await echo(client)).toBe("{}");
    const [before, after] = server.got("tools/call").map(({ headers }) => headers);
    expect(after["mcp-session-id"]).not.toBe(before["mcp-session-id"]);
    expect([before.cookie, server.got("initialize").at(-1)?.headers.cookie]).toEqual(["seen=1", undefined]);
  });

  test("gives a new issuer nothing of the old one's", async () => {
    const { issuer, state, client, login } = await loggedIn();
    state.issuer = await mockIssuer();
    expect(await echo(client)).toContain("mcp-proxy login");
    await login();
    expect(await echo(client)).toBe("{}");
    expect(state.issuer.refreshes()).toEqual([]);
    expect(state.issuer.lastAsked().client_id).not.toBe(issuer.lastAsked().client_id);
  });

  test("stops using a login at logout, which revokes it", async () => {
    const { space, issuer, client, loginFile } = await loggedIn();
    expect((await space.run(["logout", "my api"])).stdout).toContain("Logged out");
    expect([loginFile(), issuer.got("/revoke")[0].text]).toEqual([
      undefined,
      expect.stringContaining(issuer.issued[1]),
    ]);
    expect(await echo(client)).toContain("mcp-proxy login");
    expect(await space.run(["logout", "my api"])).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("not logged in"),
    });
  });
});
