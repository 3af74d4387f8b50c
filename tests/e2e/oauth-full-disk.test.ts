import { expect, test } from "bun:test";
import { protectedServer } from "../backend/oauth/mock-issuer.ts";
import { textOf } from "../support/client.ts";
import { NODE } from "../support/processes.ts";
import { Workspace } from "../support/workspace.ts";

test("a login outlives refreshes that cannot be saved", async () => {
  const { server, issuer } = await protectedServer();
  const space = new Workspace();
  space.configure({ mcpServers: { api: { url: server.url } } });
  await space.run(["login", "api"], { env: { BROWSER: `"${NODE}" -e "fetch(process.argv[1])"` } });
  const client = await space.serve(["all"], { maxFileBlocks: 0 });
  for (const refreshes of [1, 2]) {
    issuer.access.clear();
    expect([textOf(await client.call("api__echo")), issuer.refreshes().length]).toEqual(["{}", refreshes]);
  }
  expect(client.process.stderr).toContain("kept in memory");
});
