import { describe, expect, test } from "bun:test";
import { META, PAIRINGS, serve } from "../support/pairing.ts";
import { until } from "../support/until.ts";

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

  test("that leaves a resource out of its acknowledgement has refused it", async () => {
    const extend = (server) => {
      const listen = server.methods["subscriptions/listen"];
      server.methods["subscriptions/listen"] = (_, call) => listen({ notifications: {} }, call);
    };
    const { client } = await serve("legacy", { era: "modern", extend });
    expect((await client.request("resources/subscribe", { uri: README })).error.code).toBe(-32601);
  });
});
