import { describe, expect, test } from "bun:test";
import { Client, textOf } from "../support/client.ts";
import { answers, configured, META, PAIRINGS, serve, serveShared } from "../support/pairing.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

const never = () => new Promise(() => {});
const methodsOf = (messages) => messages.map(({ method }) => method);

/** The retry of a call that got `result`, with each question answered. */
function retryOf(call, { requestState, inputRequests }) {
  const inputResponses = Object.fromEntries(Object.keys(inputRequests).map((key) => [key, answers.elicitation()]));
  return { ...call, requestState, inputResponses };
}

test.each(PAIRINGS)("a %s client is sent to a URL by a %s backend", async (front, back) => {
  const extend = (server) =>
    server.tool({ name: "visit" }, async (_, call) => {
      const elicitationId = call.modern ? undefined : "e1";
      const params = { mode: "url", url: "https://example.com/", message: "Go", elicitationId };
      const { action } = await call.ask("elicitation/create", params);
      if (elicitationId) server.send({ method: "notifications/elicitation/complete", params: { elicitationId } });
      return action;
    });
  const { client } = await serve(front, { era: back, extend });
  expect(textOf(await client.call("visit"))).toBe("accept");
  const { elicitationId } = client.questions[0].params;
  expect(typeof elicitationId).toBe(front === "legacy" ? "string" : "undefined");
  expect(client.notifications.map(({ params }) => params)).toEqual(front === "legacy" ? [{ elicitationId }] : []);
});

describe("a legacy client", () => {
  const asksTwo = (server) =>
    server.tool({ name: "two" }, (_, { params }) => {
      const ask = (message) => ({ method: "elicitation/create", params: { message } });
      if (params.inputResponses) return Object.keys(params.inputResponses).join();
      return { resultType: "input_required", inputRequests: { a: ask("a"), b: ask("b") } };
    });

  test("gets a round's questions together, and a cancel takes them all back", async () => {
    const { space, client } = await serve(
      "legacy",
      { era: "modern", extend: asksTwo },
      { answers: { elicitation: never } },
    );
    const { id } = client.send("tools/call", { name: "two" });
    await until(() => client.questions.length === 2);
    client.cancel(id);
    await client.call("echo");
    expect(client.notifications.map(({ params }) => params.requestId)).toEqual(client.questions.map(({ id }) => id));
    expect(space.received("a", "tools/call").length).toBe(2);
  });

  test("has the other questions taken back when it refuses one", async () => {
    const elicitation = ({ message }) => (message === "a" ? never() : Promise.reject(new Error("no")));
    const { client } = await serve("legacy", { era: "modern", extend: asksTwo }, { answers: { elicitation } });
    expect((await client.request("tools/call", { name: "two" })).error.message).toBe("no");
    expect(methodsOf(client.notifications)).toEqual(["notifications/cancelled"]);
  });

  test("sees progress only go forward over a modern backend's rounds", async () => {
    const extend = (server) =>
      server.tool({ name: "steps" }, async (_, call) => {
        call.progress(1);
        await call.ask("roots/list", {});
        call.progress(2);
        return "done";
      });
    const { client } = await serve("legacy", { era: "modern", extend });
    await client.call("steps", {}, { progressToken: 0 });
    expect(client.notifications.map(({ params }) => params.progress)).toEqual([1, 2]);
  });

  test("can report progress on a question", async () => {
    const extend = (server) =>
      server.tool({ name: "think" }, (_, call) =>
        call.ask("sampling/createMessage", { _meta: { progressToken: "t" } }),
      );
    const { space, client } = await serve("legacy", { extend }, { answers: { sampling: never } });
    client.send("tools/call", { name: "think" });
    const { progressToken } = (await until(() => client.questions[0])).params._meta;
    client.notify("notifications/progress", { progressToken, progress: 1 });
    const heard = await until(() => space.received("a", "notifications/progress")[0]);
    expect(heard.params).toEqual({ progressToken: "t", progress: 1 });
  });

  test("is left with a bounded number of a backend's questions, whatever their ids", async () => {
    const extend = (server) =>
      server.tool({ name: "flood" }, () => {
        for (let i = 0; i < 2100; i++) server.send({ id: Math.max(i, 9), method: "roots/list" });
        return "sent";
      });
    const { space, client } = await serve("legacy", { extend }, { answers: { roots: never } });
    await client.call("flood");
    expect([client.questions.length, client.notifications.length]).toEqual([2009, 9]);
    await until(() => space.received("a").filter(({ error }) => error).length === 91);
  });

  test("is asked nothing before it has finished its handshake", async () => {
    const extend = (server) => {
      server.methods["notifications/initialized"] = () => server.send({ id: "r", method: "roots/list" });
    };
    const space = configured({ extend });
    const client = new Client(space.spawn(["serve", "g"]), { answers });
    await client.result("initialize", { protocolVersion: "2025-11-25", capabilities: { roots: {} } });
    await until(() => space.received("a", "prompts/list").length);
    await client.result("ping");
    expect(client.questions).toEqual([]);
    client.notify("notifications/initialized");
    expect((await until(() => space.received("a").find(({ id }) => id === "r"))).result).toEqual(answers.roots());
  });
});

describe("a modern client over a legacy backend", () => {
  test("gets each question on its own call when several ask at once", async () => {
    const { space, client } = await serve("modern");
    client.send("tools/call", { name: "hang" });
    await until(() => space.received("a", "tools/call").length);
    const calls = ["one", "two", "three"].map((message) => ({ name: "elicit", arguments: { message } }));
    const replies = await Promise.all(calls.map((call) => client.send("tools/call", call).reply));
    for (const [i, { result }] of replies.entries()) {
      expect(Object.values(result.inputRequests).map(({ params }) => params.message)).toEqual([
        calls[i].arguments.message,
      ]);
      expect(textOf(await client.result("tools/call", retryOf(calls[i], result)))).toContain("accept");
    }
  });

  test("is asked on a call that declared the capability", async () => {
    const extend = (server) => {
      let begin: (value?: unknown) => void;
      server.tool({ name: "wait" }, (_, call) =>
        new Promise((go) => (begin = go)).then(() => call.ask("roots/list", {})),
      );
      server.tool({ name: "go" }, () => new Promise(() => begin()));
    };
    const { client } = await serve("modern", { extend });
    const { reply } = client.send("tools/call", { name: "wait" });
    client.send("tools/call", { name: "go", _meta: { [`${META}clientCapabilities`]: {} } });
    expect((await reply).result.resultType).toBe("input_required");
  });

  test("gets logs only on the requests of a call that set a level", async () => {
    const extend = (server) =>
      server.tool({ name: "chatty" }, async (_, call) => {
        call.log("error", "before");
        await call.ask("elicitation/create", { message: "?" });
        call.log("error", "after");
        return "done";
      });
    const { client } = await serve("modern", { extend });
    const { result } = await client.send("tools/call", { name: "chatty", _meta: { [`${META}logLevel`]: "info" } })
      .reply;
    await client.result("tools/call", retryOf({ name: "chatty" }, result));
    expect(client.notifications.map(({ params }) => params.data)).toEqual(["before"]);
  });

  test("can answer a question of a call whose arguments nest very deep", async () => {
    const { client } = await serve("modern");
    const send = (id, params) => {
      const line = JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params: client.withEnvelope(params) });
      const reply = client.replyTo(id);
      client.sendLine(line.replace('"DEEP"', "[".repeat(20_000) + "]".repeat(20_000)));
      return reply;
    };
    const call = { name: "elicit", arguments: { deep: "DEEP" } };
    const { result } = await send("first", call);
    expect(textOf((await send("second", retryOf(call, result))).result)).toContain("accept");
  });
});

describe("a legacy backend's question that travels with another call of a modern client", () => {
  /** `go` makes the earlier call to `wait` ask, and is the likelier asker because it is newer. */
  const extend = (server) => {
    let begin: (value?: unknown) => void;
    server.tool({ name: "wait" }, async (_, call) => {
      await new Promise((go) => (begin = go));
      return (await call.ask("elicitation/create", { message: "?" })).action;
    });
    server.tool({ name: "go" }, async ({ ending }) => {
      await begin();
      if (ending === "error") throw server.rpcError(7, "no");
      return new Promise(() => {});
    });
  };
  const wait = { name: "wait" };
  const go = (ending) => ({ name: "go", arguments: { ending } });
  const answersGiven = (space) => space.received("a").filter(({ id }) => id === "question-0");

  test.each([[[]], [["/hush/"]]])("moves when that call fails, with redact %j", async (redact) => {
    const space = new Workspace();
    const tools = [{ serverName: "a", originalName: "*", prefix: "" }];
    space.configure({ mcpServers: { a: space.backend("a", { extend }) }, groups: { g: { tools, redact } } });
    const client = await space.serve(["g"], { era: "modern", answers });
    const waiting = client.result("tools/call", wait);
    await until(() => space.received("a", "tools/call").length);
    expect((await client.request("tools/call", go("error"))).error.code).toBe(7);
    expect(textOf(await waiting)).toBe("accept");
    expect(client.questions.length).toBe(1);
  });

  test("moves on with each cancellation that crosses it, and is answered once", async () => {
    const { space, client } = await serve("modern", { extend });
    const waiting = client.result("tools/call", wait);
    const second = client.send("tools/call", { name: "hang" });
    const first = client.send("tools/call", go());
    for (const { id, reply } of [first, second]) {
      expect((await reply).result.resultType).toBe("input_required");
      client.cancel(id);
    }
    expect(textOf(await waiting)).toBe("accept");
    expect([answersGiven(space).length, space.received("a", "notifications/cancelled").length]).toEqual([1, 2]);
  });

  test.each(["result", "error"])(
    "keeps its answer when that call's %s comes while the client answers",
    async (kind) => {
      const finishLater = (server) => {
        const calls = [];
        server.tool({ name: "wait" }, (_, call) => new Promise((end) => calls.push({ call, end })));
        server.tool({ name: "go" }, ({ ending }) => {
          const [{ call, end }] = calls;
          call.ask("elicitation/create", { message: "?" }).then(({ action }) => end(action));
          return new Promise((resolve, reject) => {
            calls.push(() => (ending === "result" ? resolve("gone") : reject(server.rpcError(7, "no"))));
          });
        });
        server.tool({ name: "finish" }, () => calls[1]() ?? "finished");
      };
      const { client } = await serve("modern", { extend: finishLater });
      const waiting = client.send("tools/call", wait);
      const { result } = await client.send("tools/call", go(kind)).reply;
      await client.call("finish");
      await client.call("echo");
      expect(await client.send("tools/call", retryOf(go(kind), result)).reply).toHaveProperty(kind);
      expect(textOf((await waiting.reply).result)).toBe("accept");
    },
  );

  test("pauses the callTimeout of the call that asked", async () => {
    const { client } = await serve("modern", { extend }, {}, { callTimeout: 1 });
    const waiting = client.send("tools/call", wait);
    const { result } = await client.send("tools/call", go()).reply;
    expect(textOf(await client.call("hang"))).toContain("timed out");
    client.send("tools/call", retryOf(go(), result));
    expect(textOf((await waiting.reply).result)).toBe("accept");
  });

  test("fails when the calls that may have asked are gone, and does not move to a later one", async () => {
    const { space, client } = await serve("modern", { extend });
    const waiting = client.send("tools/call", wait);
    const carrier = client.send("tools/call", go());
    await carrier.reply;
    client.send("tools/call", { name: "hang" });
    client.cancel(waiting.id);
    client.cancel(carrier.id);
    const { error } = await until(() => answersGiven(space)[0]);
    expect(error.message).toBe("The request ended before the client answered.");
  });

  test("does not move to a call that may be another client's", async () => {
    const failsAsking = (server) =>
      server.tool({ name: "quit" }, (_, call) => {
        call.ask("elicitation/create", { message: "private" }).catch(() => {});
        throw server.rpcError(7, "no");
      });
    const { space, service } = await serveShared({ extend: failsAsking });
    const client = () => service.client({ era: "modern", capabilities: { elicitation: {} } });
    const other = client();
    const held = await other.call("elicit");
    expect((await (await client().request("tools/call", { name: "quit" })).answer()).error.code).toBe(7);
    const { error } = await until(() => space.received("a").find(({ id }) => id === "question-1"));
    expect(error.message).toBe("The request ended before the client answered.");
    const retry = await other.request("tools/call", retryOf({ name: "elicit" }, held));
    expect(textOf((await retry.answer()).result)).toContain("accept");
  });
});

test("a shared legacy backend's log is not given to another client of the same token", async () => {
  const { service } = await serveShared();
  const client = service.client({ era: "modern", capabilities: { elicitation: {} } });
  const as = (name) => ({ [`${META}clientInfo`]: { name, version: "1" }, [`${META}logLevel`]: "debug" });
  expect((await client.call("elicit", {}, { _meta: as("first") })).resultType).toBe("input_required");
  const second = await client.request("tools/call", { name: "log", _meta: as("second") });
  expect(methodsOf((await second.ended).messages)).toEqual([undefined]);
});
