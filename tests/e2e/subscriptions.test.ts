import { describe, expect, test } from "bun:test";
import { textOf } from "../support/client.ts";
import { ShellWorkspace } from "../support/daemon.ts";
import { answers, META, PAIRINGS, serve, serveShared } from "../support/pairing.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

const README = "test://a/readme";
const UPDATED = "notifications/resources/updated";
const ACKNOWLEDGED = "notifications/subscriptions/acknowledged";
const updatesOf = (client) => client.notifications.filter(({ method }) => method === UPDATED);

test("what a backend announces before its first reply does not reach the client", async () => {
  const extend = (server) => {
    server.send({ method: "notifications/tools/list_changed" });
    server.send({ method: "notifications/resources/updated", params: { uri: "test://hidden" } });
  };
  const { client } = await serve("legacy", { extend });
  await client.call("echo");
  expect(client.notifications).toEqual([]);
});

test.each(PAIRINGS)("a %s client hears once of a part that it watches twice at a %s backend", async (front, back) => {
  const { client } = await serve(front, {
    era: back,
    resourceTemplates: [{ uriTemplate: "test://a/{+rest}", name: "t" }],
  });
  await client.listen(["test://a/dir", "test://a/dir/file"]);
  await client.call("touch", { uri: "test://a/dir/file" });
  expect(updatesOf(client).length).toBe(1);
});

test.each(["legacy", "modern"])("two listens share one subscription at a %s backend until both end", async (era) => {
  const { space, client } = await serve("modern", { era });
  const notifications = { resourceSubscriptions: [README] };
  const ids = [0, 1].map(() => client.send("subscriptions/listen", { notifications }).id);
  await until(() => client.notifications.length === 2);
  await client.call("touch");
  client.cancel(ids[0]);
  await client.call("touch");
  expect(updatesOf(client).map(({ params }) => params._meta[`${META}subscriptionId`])).toEqual([...ids, ids[1]]);
  client.cancel(ids[1]);
  const last = () => space.received("a", "subscriptions/listen").at(-1).params.notifications;
  await until(() =>
    era === "legacy" ? space.received("a", "resources/unsubscribe").length : !last().resourceSubscriptions,
  );
});

test("a listen is acknowledged though a backend hangs", async () => {
  const { client } = await serve("modern", { hang: ["resources/subscribe"] }, {}, { timeout: 600 });
  await client.listen([README]);
  await client.call("add_tool");
  await client.notified("notifications/tools/list_changed");
});

describe("a modern backend", () => {
  test("is sent one listen for many resources", async () => {
    const { space, client } = await serve("modern", { era: "modern" });
    await client.result("resources/list");
    const uris = Array.from({ length: 300 }, (_, i) => `test://a/notes/${i}`);
    await client.listen(uris);
    expect((await client.notified(ACKNOWLEDGED)).params.notifications.resourceSubscriptions).toEqual(uris);
    expect(space.received("a", "subscriptions/listen").length).toBe(2);
  });

  test("that cancels its listen is listened to again", async () => {
    const extend = (server) => {
      const listen = server.methods["subscriptions/listen"];
      let requestId: unknown;
      server.methods["subscriptions/listen"] = (params, call) => {
        requestId = call.id;
        return listen(params, call);
      };
      server.tool(
        { name: "end" },
        () => server.send({ method: "notifications/cancelled", params: { requestId } }) ?? "",
      );
    };
    const { space, client } = await serve("legacy", { era: "modern", extend });
    await client.listen([README]);
    const before = space.received("a", "subscriptions/listen").length;
    await client.call("end");
    await until(() => space.received("a", "subscriptions/listen").length > before);
    await client.call("touch");
    expect(updatesOf(client).length).toBe(1);
  });

  /** Like the Go SDK on stdio: a cancelled listen takes all others with it, and is then answered. */
  const endsAllListens = (server) => {
    const { receive } = server;
    const open = new Set();
    const cancel = (requestId) => receive(JSON.stringify({ method: "notifications/cancelled", params: { requestId } }));
    server.receive = (line) => {
      const { id, method, params } = JSON.parse(line);
      if (method === "subscriptions/listen") open.add(id);
      if (method !== "notifications/cancelled") return receive(line);
      setTimeout(() => {
        open.forEach(cancel);
        server.tool({ name: `unannounced${params.requestId}` });
        server.send({ id: params.requestId, result: { resultType: "complete" } });
      }, server.options.endMs);
    };
  };

  test.each([0, 600])("that drops every listen %d ms after one is cancelled is still heard", async (endMs) => {
    const { space, client } = await serve("legacy", { era: "modern", extend: endsAllListens, endMs });
    const uris = [README, "test://a/notes/1"];
    await client.result("resources/list");
    const first = await until(() => space.received("a", "subscriptions/listen")[0]);
    await client.listen([uris[0]]);
    await until(async () => (await client.toolNames()).includes(`unannounced${first.id}`));
    await client.listen([uris[1]]);
    for (const uri of uris) await client.call("touch", { uri });
    expect(updatesOf(client).map(({ params }) => params.uri)).toEqual(uris);
    await client.call("add_tool");
    await until(async () => (await client.toolNames()).includes("added"));
  });

  test("that answers no cancelled listen gets each later one before the last ends", async () => {
    const { space, client } = await serve("legacy", { era: "modern" });
    for (const uri of [README, "test://a/notes/1"]) await client.listen([uri]);
    await client.call("echo");
    const steps = space.received("a").flatMap(({ method }) => /listen|cancelled/.exec(method) ?? []);
    expect(steps).toEqual(["listen", "cancelled", "listen", "listen", "cancelled"]);
  });

  test("that refuses a listen is listened to as before", async () => {
    const extend = (server) => {
      const listen = server.methods["subscriptions/listen"];
      server.methods["subscriptions/listen"] = (params, call) => {
        if (params.notifications.resourceSubscriptions) throw server.rpcError(-32602, "Not that one");
        return listen(params, call);
      };
    };
    const { space, client } = await serve("legacy", { era: "modern", extend });
    expect((await client.request("resources/subscribe", { uri: README })).error.message).toBe("Not that one");
    await until(() => space.received("a", "subscriptions/listen").length === 3);
    await client.call("add_tool");
    await client.notified("notifications/tools/list_changed");
  });

  test("that leaves a resource out of its acknowledgement has refused it", async () => {
    const extend = (server) => {
      const listen = server.methods["subscriptions/listen"];
      server.methods["subscriptions/listen"] = (_, call) => listen({ notifications: {} }, call);
    };
    const { client } = await serve("legacy", { era: "modern", extend });
    expect((await client.request("resources/subscribe", { uri: README })).error.code).toBe(-32601);
  });
});

describe("a backend that reports changes only to a listen", () => {
  const extend = (server) => {
    server.methods.initialize = ({ protocolVersion }) => ({
      protocolVersion,
      capabilities: { tools: {}, resources: {}, prompts: {} },
    });
  };
  const backend = { era: "both", extend };
  const isUpdate = ({ method }) => method === UPDATED;

  async function listenOverHttp(notifications, capabilities = {}) {
    const { space, service } = await serveShared(backend);
    const client = service.client({ era: "modern", capabilities });
    await client.result("resources/list");
    const stream = await client.request("subscriptions/listen", { notifications });
    await stream.next(({ method }) => method === ACKNOWLEDGED);
    return { space, client, stream };
  }

  test.each([{}, { elicitation: {} }])("reaches a client with %j that subscribes before any call", async (declared) => {
    const { client, stream } = await listenOverHttp({ resourceSubscriptions: [README] }, declared);
    await client.call("touch");
    expect((await stream.next(isUpdate)).params.uri).toBe(README);
  });

  test("reaches a client that takes no questions and watches only a list", async () => {
    const { client, stream } = await listenOverHttp({ toolsListChanged: true });
    await client.call("add_tool");
    await stream.next(({ method }) => method === "notifications/tools/list_changed");
    expect(await client.toolNames()).toContain("added");
  });

  test("is listened to again after a crash, with no call", async () => {
    const { space, client } = await listenOverHttp({ resourceSubscriptions: [README] });
    await (await client.request("tools/call", { name: "crash" })).ended;
    const subscribing = () =>
      space.received("a", "subscriptions/listen").filter(({ params }) => params.notifications.resourceSubscriptions);
    await until(() => subscribing().length === 2);
    expect(space.received("a", "resources/subscribe")).toEqual([]);
  });

  test("is not probed for a client that neither listens nor takes questions", async () => {
    const { space, service } = await serveShared(backend);
    await service.client({ era: "modern" }).call("echo");
    expect([space.received("a", "server/discover"), space.starts("a").length]).toEqual([[], 1]);
  });

  test("reaches a client of the daemon during the call that moves it to its roots, and no list changes", async () => {
    const space = new ShellWorkspace();
    space.configure({ mcpServers: { a: space.backend("a", backend) } });
    const client = await space.serve(["all", "--shared"], { era: "modern", answers });
    await client.listen([README]);
    await client.call("a__touch");
    await client.call("a__slow");
    expect(client.notifications.map(({ method }) => method)).toEqual([ACKNOWLEDGED, UPDATED]);
  });
});

test("keys that come in another order are no change of a list", async () => {
  const extend = (server) =>
    server.tool({ name: "reorder" }, () => {
      server.lists.tools = server.lists.tools.map((tool) => Object.fromEntries(Object.entries(tool).reverse()));
      server.lists.prompts.push({ name: "added" });
      for (const topic of ["tools", "prompts"]) server.announce(`notifications/${topic}/list_changed`);
      return "";
    });
  const { client } = await serve("legacy", { extend });
  await Promise.all([client.tools(), client.result("prompts/list")]);
  await client.call("reorder");
  await client.notified("notifications/prompts/list_changed");
  await client.call("slow");
  expect(client.notifications.map(({ method }) => method)).toEqual(["notifications/prompts/list_changed"]);
});

describe("a backend that announces nothing", () => {
  const capabilities = { tools: {}, resources: {}, prompts: {} };
  const extend = (server) =>
    server.tool({ name: "grow" }, () => {
      server.tool({ name: "added" }, () => "new");
      server.lists.prompts.push({ name: "added" });
      server.lists.resources.push({ uri: "test://added", name: "added", text: "new" });
      return "";
    });

  test("is listed again when a client asks for what it has added", async () => {
    const { client } = await serve("legacy", { capabilities, extend });
    await Promise.all(["tools", "resources", "prompts"].map((topic) => client.result(`${topic}/list`)));
    await client.call("grow");
    expect(textOf(await client.call("added"))).toBe("new");
    expect((await client.result("resources/read", { uri: "test://added" })).contents[0].text).toBe("new");
    expect((await client.result("prompts/get", { name: "added" })).messages[0].content.text).toBe("a added {}");
    await client.notified("notifications/tools/list_changed");
  });

  test("is listed again for a tool that an entry names", async () => {
    const space = new Workspace();
    const tools = ["grow", "added"].map((originalName) => ({ serverName: "a", originalName }));
    space.configure({ mcpServers: { a: space.backend("a", { capabilities, extend }) }, groups: { g: { tools } } });
    const client = await space.serve(["g"]);
    await client.call("grow");
    expect(textOf(await client.call("added"))).toBe("new");
  });

  test("is listed once for a burst of unknown names", async () => {
    const { space, client } = await serve("legacy", { capabilities });
    await client.call("echo");
    const replies = await Promise.all(Array.from({ length: 20 }, () => client.request("tools/call", { name: "nope" })));
    expect(replies.map(({ error }) => error.code)).toEqual(Array(20).fill(-32602));
    expect(space.received("a", "tools/list").length).toBe(2);
  });
});
