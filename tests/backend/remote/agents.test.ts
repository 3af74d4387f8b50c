import { beforeEach, expect, test } from "bun:test";
import { createAgent } from "../../../src/backend/remote/agents.ts";
import { afterTest } from "../../support/clean-up.ts";

beforeEach(() => {
  const { env } = process;
  process.env = {
    HTTPS_PROXY: "secure.test:3128",
    http_proxy: "http://plain.test",
    NO_PROXY: "inside.test, .dot.test",
  };
  afterTest(() => {
    process.env = env;
  });
});

test.each([
  ["https://mcp.test/", "http://secure.test:3128/"],
  ["http://mcp.test/", "http://plain.test/"],
  ["https://notinside.test/", "http://secure.test:3128/"],
  ["https://localhost.mcp.test/", "http://secure.test:3128/"],
  ...["inside.test", "a.b.inside.test:8443", "a.dot.test", "localhost", "127.1", "[::1]:80", "app.localhost"].map(
    (host) => [`https://${host}/`, "direct"],
  ),
])("%s goes by %s", async (url, route) => {
  const { proxy = "direct" } = (await createAgent(new URL(url))) as { proxy?: URL };
  expect(String(proxy)).toBe(route);
});

test("a proxy of another kind is named as the fault, and not gone around", async () => {
  process.env.HTTPS_PROXY = "socks5://secure.test";
  await expect(createAgent(new URL("https://mcp.test"))).rejects.toMatchObject({ code: "unavailable" });
});
