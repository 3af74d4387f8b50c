import { expect, test } from "bun:test";
import { Workspace } from "../support/workspace.ts";

const uri = "test://doc/missing";

async function chain(first, second, target = "test://doc") {
  const space = new Workspace();
  const resources = ["a", "b"].map((serverName) => ({ serverName, uri: target }));
  space.configure({ mcpServers: { a: first(space), b: second(space) }, groups: { g: { resources } } });
  const client = await space.serve(["g"]);
  return () => client.request("resources/read", { uri: target });
}

test("a backend that hangs in its start is waited for once, and then skipped", async () => {
  const read = await chain(
    (space) => ({ ...space.backend("a", { hang: true }), timeout: 1 }),
    (space) => space.backend("b"),
  );
  for (const _ of [1, 2]) expect((await read()).result._meta).toEqual({ "mcp-proxy/backend": "b" });
});

test("a last backend that is down is not waited for until its timeout", async () => {
  const hangsAfterOneFailure = (space) => {
    const extend = async (server) => {
      const { readFileSync } = await import("node:fs");
      if (readFileSync(server.options.journal, "utf8").trim().split("\n").length === 1) process.exit(1);
    };
    return { ...space.backend("b", { hang: true, extend }), timeout: 600 };
  };
  const read = await chain((space) => space.backend("a", { exit: 1 }), hangsAfterOneFailure);
  await read();
  expect((await read()).error.message).toMatch(/\na: .*\nb: /s);
});

test("an error that all backends agree on keeps its code and data", async () => {
  const read = await chain(
    (space) => space.backend("a"),
    (space) => space.backend("b", { era: "modern" }),
    uri,
  );
  expect((await read()).error).toMatchObject({ code: -32002, data: { uri } });
});
