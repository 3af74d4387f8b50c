import { expect, test } from "bun:test";
import { textOf } from "../support/client.ts";
import { send } from "../support/http-client.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";
import { followRedirects, signIn, startProvider } from "./sign-in.ts";
import { ENG_TOOLS, startTeam } from "./team.ts";

async function startWithProvider(tokenSeconds?: number, more = {}) {
  const team = await startTeam(undefined);
  team.writeUsers({ oidc: { ...(await startProvider(team.origin, tokenSeconds)), ...more } });
  await until(async () => (await send(`${team.origin}/.well-known/oauth-protected-resource`)).status === 200);
  return team;
}

test("the official clients sign in at every path, given only the URL", async () => {
  const { origin } = await startWithProvider();
  const cases = [
    ["1.x", "/mcp"],
    ["1.x", "/sse"],
    ["1.x", "/groups/eng/mcp"],
    ["2.x legacy", "/servers/code/mcp"],
    ["2.x modern", "/mcp"],
    ["2.x modern", "/groups/eng/mcp"],
  ] as const;
  for (const [kind, path] of cases) {
    const { client } = await signIn(kind, origin + path);
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(ENG_TOOLS);
    expect(textOf(await client.callTool({ name: "echo", arguments: { text: path } }))).toBe(path);
  }
});

test("the official client renews its token in mid-call, and the call runs once", async () => {
  const { origin, space } = await startWithProvider(4);
  const { client, tokens } = await signIn("1.x", `${origin}/mcp`);
  expect(textOf(await client.callTool({ name: "slow", arguments: { ms: 6000 } }))).toBe("done");
  expect(tokens.length).toBeGreaterThan(1);
  expect(space.received("code", "tools/call")).toHaveLength(1);
}, 30_000);

/** Runs `mcp-proxy login` for the service at `origin`, and pastes the provider's answer. */
async function logIn(space: Workspace, origin: string, ...flags: string[]) {
  const running = space.spawn(["login", `${origin}/mcp`, "--no-browser", "--port", "0", ...flags]);
  const [page] = await until(() => /http:\S+\/auth\?\S+(?=\n)/.exec(running.stdout));
  running.child.stdin.write(`?${await followRedirects(new URL(page))}\n`);
  return { ...(await running.finished), prompt: new URL(page).searchParams.get("prompt") };
}

test("login asks for consent once the provider has withheld a refresh token without it", async () => {
  const { origin } = await startWithProvider();
  const space = new Workspace();
  const advice = expect.stringContaining("gave no refresh token");
  expect(await logIn(space, origin)).toMatchObject({ status: 0, prompt: null, stderr: advice });
  expect(await logIn(space, origin)).toMatchObject({ status: 0, prompt: "consent", stderr: "" });
  expect(await logIn(space, origin)).toMatchObject({ status: 0, prompt: "consent" });
});

test("login suggests a scope when the provider refuses a request that has none", async () => {
  const { origin } = await startWithProvider(undefined, { scopes: undefined });
  const space = new Workspace();
  expect((await logIn(space, origin)).stderr).toMatch(/access_denied.*--scope/s);
  expect((await logIn(space, origin, "--scope", "mcp")).status).toBe(0);
});
