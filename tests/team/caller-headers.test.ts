import { expect, test } from "bun:test";
import { send } from "../support/http-client.ts";
import { TOKEN } from "../support/service.ts";
import { until } from "../support/until.ts";
import { startTeam, tokenOf, usersOf } from "./team.ts";

const VARIABLE = "${header:X-Key}";
const SERVICE_KEY = "5f0c2a9e71b4d83c6a";

/** The people of `sales` call `leads`, which takes no header. The backend of `eng` is there to ask for one. */
async function setUp() {
  const users = usersOf({ north: ["eng", "sales"], south: ["eng", "sales"] });
  const team = await startTeam({ users }, { backend: { env: { KEY: VARIABLE, API_KEY: SERVICE_KEY } } });
  const { space } = team;
  const groups = JSON.parse(space.read("config/groups.json"));
  space.write("config/groups.json", { ...groups, audit: true });
  const read = async (path: string) =>
    (await (await send(team.origin + path, { headers: { authorization: `Bearer ${TOKEN}` } })).ended).text;
  await until(async () => JSON.parse(await read("/status/data")).audit);
  const connect = async (name: string, key?: string, options = {}) => {
    const client = team.client({ token: tokenOf(name), headers: key ? { "x-key": key } : {}, ...options });
    await (await client.initialize()).toolNames();
    return client;
  };
  const readLog = async () =>
    (await space.run(["calls", "--json"])).stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  return { connect, readLog, read };
}

test.each(["legacy", "modern"])("a %s person's key blanks out nothing in another's entries", async (era) => {
  const { connect, readLog, read } = await setUp();
  const text = "drop table/orders";
  const north = await connect("north", text, { era });
  await connect("north", "big_text", { era });
  await connect("north", "test://code/readme", { era });
  const args = { text, inUrl: encodeURIComponent(text) };
  const south = await connect("south", "south wind key", { era });
  await south.call("echo", args);
  await (await connect("south", undefined, { era })).call("leads", args);
  await south.result("resources/read", { uri: "test://code/readme" });
  await north.call("leads", args);
  await south.call("big_text", { size: 1 });

  expect(await readLog()).toMatchObject([
    { caller: "south", arguments: args },
    { caller: "south", arguments: args },
    { caller: "south", tool: "test://code/readme" },
    { caller: "north", arguments: { text: VARIABLE, inUrl: VARIABLE } },
    { caller: "south", tool: "big_text" },
  ]);
  const { calls } = JSON.parse(await read("/status/data")).audit;
  expect([calls[0].tool, JSON.parse(calls.at(-1).arguments)]).toEqual(["big_text", args]);
  expect(await read("/metrics")).toContain('tool="big_text"');
});

test("a person's own key is logged as its variable, however it is written and from any of their clients", async () => {
  const { connect, readLog } = await setUp();
  const key = 'quoted"north/key';
  const toBase64 = (text: string) => Buffer.from(text).toString("base64");
  const listSpellings = (text: string, inJson = JSON.stringify({ text })) => ({
    text: `é ${text} and ${text}.`,
    [text]: [inJson],
    data: toBase64(`é ${text}`),
  });
  await connect("north", `Bearer ${key}`);
  const client = await connect("north");
  await client.call("leads", listSpellings(key));
  await client.call(key).catch(() => {});
  const [known, unknown] = await readLog();
  expect(known.arguments).toEqual(listSpellings(VARIABLE));
  expect(unknown.tool).toBe(VARIABLE);
  expect(unknown.reason).not.toContain("north/key");
});

test("the service's secrets and keys of a known shape stay masked, whatever is sent as a key", async () => {
  const { connect, readLog } = await setUp();
  const vendorKey = `ghp_${"made0up".repeat(5)}`;
  for (const key of [SERVICE_KEY, vendorKey]) await connect("north", key);
  const south = await connect("south", `key=${SERVICE_KEY.slice(0, 8)}`);
  await south.call("leads", { whole: SERVICE_KEY, overlapped: `key=${SERVICE_KEY}`, vendorKey });
  expect((await readLog())[0].arguments).toEqual({
    whole: "[redacted]",
    overlapped: VARIABLE,
    vendorKey: "[redacted]",
  });
});

test("another person's key hides nothing in a confirmation", async () => {
  const team = await startTeam(
    { users: usersOf({ north: ["eng"], south: ["eng"] }) },
    { backend: { env: { KEY: VARIABLE } }, eng: { confirm: "all" } },
  );
  const connect = (name: string, key: string) =>
    team.client({ token: tokenOf(name), era: "modern", headers: { "x-key": key }, capabilities: { elicitation: {} } });
  await connect("north", "drop table orders").toolNames();
  const call = { name: "echo", arguments: { text: "drop table orders" } };
  const answer = await (await connect("south", "south wind key").request("tools/call", call)).answer();
  expect(JSON.stringify(answer.result.inputRequests)).toContain("drop table orders");
});

test("one person's open streams cannot hold the room for everyone's keys", async () => {
  const team = await startTeam(
    { users: usersOf({ north: ["sales"], south: ["sales"] }) },
    { backend: { env: { KEY: VARIABLE } }, env: { MCP_PROXY_MAX_HEADER_SETS: "11" } },
  );
  const listen = async (name: string, key: string) =>
    (await team.client({ token: tokenOf(name), path: "/sse", headers: { "x-key": key } }).listen()).status;
  const statuses: number[] = [];
  for (let i = 0; i < 11; i++) statuses.push(await listen("north", `key ${i}`));
  expect(statuses).toEqual([...Array(10).fill(200), 429]);
  expect(await listen("south", "south wind key")).toBe(200);
});
