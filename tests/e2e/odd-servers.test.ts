import { describe, expect, test } from "bun:test";
import { isUtf8 } from "node:buffer";
import { textOf } from "../support/client.ts";
import { configured, serve } from "../support/pairing.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

describe("an error with a null id", () => {
  const extend = (server) => {
    server.tool({ name: "lose" }, ({ message }) => {
      server.send({ id: null, error: { code: -32603, message } });
      return new Promise(() => {});
    });
  };

  test("ends the call that is left when the others are answered", async () => {
    const { client } = await serve("legacy", { extend });
    const slow = client.call("slow", { ms: 400 });
    const { error } = await client.request("tools/call", { name: "lose", arguments: { message: "no such invoice" } });
    expect([error.message, textOf(await slow)]).toEqual(["no such invoice", "done"]);
  });

  test("ends each of several calls that got one", async () => {
    const { client } = await serve("legacy", { extend });
    await client.call("echo");
    const results = await Promise.all(["one", "two"].map((message) => client.call("lose", { message })));
    expect(results.map(textOf)).toEqual(Array(2).fill(expect.stringContaining("no id: one; two")));
  });

  test("ends nothing when it answers a notification", async () => {
    const extend = (server) => {
      const list = server.methods["tools/list"];
      server.methods["notifications/initialized"] = () =>
        server.send({ id: null, error: { code: -32601, message: "Method not found" } });
      server.methods["tools/list"] = (params) => new Promise((done) => setTimeout(() => done(list(params)), 300));
    };
    const { client } = await serve("legacy", { extend });
    expect(await client.toolNames()).toContain("echo");
  });
});

describe("stray text on stdout", () => {
  test.each([10, 300_000])("does not hide an answer of %d characters behind it", async (size) => {
    const extend = (server) =>
      server.tool({ name: "noisy" }, ({ size }) => {
        process.stdout.write("Working... ");
        return "é".repeat(size);
      });
    const { space, client } = await serve("legacy", { extend });
    // Otherwise the text could land in front of the answer to a list request.
    await client.tools();
    await client.call("echo");
    expect(textOf(await client.call("noisy", { size }))).toBe("é".repeat(size));
    expect((await space.run(["logs", "a"])).stdout).toContain("[stdout] Working...");
  });

  test("is no answer when it is a JSON log with an id or an error", async () => {
    const extend = (server) =>
      server.tool({ name: "logging" }, async (_, { id }) => {
        const error = { code: 429, message: "retrying" };
        const row = { id, name: "a row" };
        for (const line of [{ level: "warn", error }, { error }, row, [row], { level: 30, id, error }])
          console.log(JSON.stringify(line));
        await new Promise((done) => setTimeout(done, 1500));
        return "real";
      });
    const { space, client } = await serve("legacy", { extend });
    expect(textOf(await client.call("logging"))).toBe("real");
    expect((await space.run(["logs", "a"])).stdout).toContain('[stdout] {"error":{"code":429');
  });

  test("is no answer when it only quotes messages", async () => {
    const extend = (server) =>
      server.tool({ name: "chatty" }, async (_, { id, line }) => {
        console.log(`received ${line}`);
        console.log(`upstream said {"jsonrpc":"2.0","result":{"block":1},"id":${id}}`);
        console.log(`received {"jsonrpc":"2.0","id":${id},"result":{"action":"accept","content":{}}}`);
        console.log(`received {"jsonrpc":"2.0","id":${id},"result":{}}`);
        console.log(`{"level":"info","id":${id}}`);
        await new Promise((done) => setTimeout(done, 500));
        return "real";
      });
    const { client } = await serve("legacy", { extend });
    expect(textOf(await client.call("chatty"))).toBe("real");
  });
});

test.each([1, 100_000])("bytes that are not UTF-8 are replaced in a result of %d words", async (count) => {
  const extend = (server) =>
    server.tool({ name: "latin" }, ({ count }, { id }) => {
      const result = { content: [{ type: "text", text: "café ".repeat(count) }] };
      process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", id, result })}\n`, "latin1");
      return new Promise(() => {});
    });
  const space = configured({ extend });
  const running = space.spawn(["serve", "g"]);
  const chunks: Buffer[] = [];
  running.child.stdout.setEncoding("latin1").on("data", (text) => chunks.push(Buffer.from(text, "latin1")));
  const params = { name: "latin", arguments: { count } };
  running.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params })}\n`);
  await until(() => chunks.at(-1)?.at(-1) === 0x0a);
  const output = Buffer.concat(chunks);
  expect([isUtf8(output), textOf(JSON.parse(String(output)).result)]).toEqual([true, "caf\ufffd ".repeat(count)]);
});

test.each([
  ['"result":{"score":NaN}', "JSON is malformed"],
  ['"error":"quota exceeded"', "no object under"],
])("an answer with %s says what is wrong, and its text is only in the log", async (member, problem) => {
  const extend = (server) =>
    server.tool({ name: "odd" }, ({ member }, { id }) => {
      console.log(`{"jsonrpc":"2.0","id":${id},${member}}`);
      return new Promise(() => {});
    });
  const { space, client } = await serve("legacy", { extend });
  const text = textOf(await client.call("odd", { member }));
  expect(text).toMatch(new RegExp(`${problem}.*mcp-proxy logs a`));
  expect(text).not.toContain(member);
  expect((await space.run(["logs", "a"])).stdout).toContain(member);
});

test("a list that is an object is a fault, and null is an empty list", async () => {
  const refresh = (tools) =>
    configured({ extend: `(server) => { server.methods["tools/list"] = () => ({ tools: ${tools} }) }` }).run([
      "refresh",
    ]);
  expect(await refresh("{ echo: {} }")).toMatchObject({ status: 1, stderr: expect.stringContaining("is not a list") });
  expect(await refresh("null")).toMatchObject({ status: 0, stdout: expect.stringContaining("0 tools") });
});

test("a list that is never answered holds back no other, nor their changes", async () => {
  const { client } = await serve("legacy", { hang: ["resources/templates/list"] });
  expect((await client.result("resources/list")).resources).not.toEqual([]);
  expect((await client.result("prompts/list")).prompts).not.toEqual([]);
  await client.call("add_tool");
  await until(async () => (await client.toolNames()).includes("added"));
});

test("a call that is still open when input ends gets an error", async () => {
  const input = '{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"hang"}}\n';
  const { id, error } = JSON.parse((await configured().run(["serve", "g"], { input })).stdout);
  expect([id, error.message]).toEqual([7, expect.stringContaining("Keep stdin open")]);
});

describe("the first message about a broken backend", () => {
  function withScript(source, entry = {}) {
    const space = new Workspace();
    space.configure({ mcpServers: { a: { command: "node", args: [space.write("server.cjs", source)], ...entry } } });
    return space;
  }

  test.each([
    ["Node", "Error: Could not locate the bindings file", "    at load (/app/lib/layer.js:126:9)", 60],
    ["Python", "psycopg.OperationalError: connection refused", '  File "/app/db.py", line 9, in connect', 60],
    ["Java", 'Exception in thread "main" java.lang.IllegalStateException', "\tat app.Main.run(Main.java:9)", 90],
    ["Go", "panic: assignment to entry in nil map", "main.serve(0xc000012345)\n\t/app/main.go:42 +0x1d", 9000],
  ])("shows the error line of a long %s dump", async (_, cause, frame, frames) => {
    const dump = `${cause}\n${`${frame}\n`.repeat(frames)}`;
    const space = withScript(`process.stderr.write(${JSON.stringify(dump)}, () => process.exit(1))`);
    const { stdout } = await space.run(["validate", "--live"]);
    expect([stdout.includes(cause), stdout.length < 3000]).toEqual([true, true]);
  });

  test("shows a prompt that has no newline, and how to avoid it", async () => {
    const space = withScript('process.stdout.write("Ok to proceed? (y) "); process.stdin.resume()', { timeout: 2 });
    expect((await space.run(["validate", "--live"])).stdout).toMatch(/"-y" for npx[\s\S]*Ok to proceed\? \(y\)/);
  });

  /** A server that writes each message as the expression `frame` makes it of `m`. */
  const framing = (frame, before = "", timeout = 600) =>
    withScript(
      `const send = (m) => process.stdout.write(${frame});
      require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
        const { id, method } = JSON.parse(line);
        if (id === undefined) return;
        const result = method === "initialize" ? { protocolVersion: "2025-06-18", capabilities: { tools: {} } } : { tools: [] };
        ${before};
        send({ jsonrpc: "2.0", id, result });
      });`,
      { timeout },
    );
  const PRETTY = 'JSON.stringify(m, null, 2) + "\\n"';
  const HEADED = '"Content-Length: " + JSON.stringify(m).length + "\\r\\n\\r\\n" + JSON.stringify(m)';
  const LINE = 'JSON.stringify(m) + "\\n"';

  test.each([
    ["pretty-prints", "over several lines", PRETTY, ""],
    ["pretty-prints with CRLF", "over several lines", `(${PRETTY}).replaceAll("\\n", "\\r\\n")`, ""],
    ["pretty-prints only its list", "over several lines", `m.result.tools ? ${PRETTY} : ${LINE}`, ""],
    ["sends headers", "Content-Length", HEADED, ""],
    ["sends headers and logs first", "Content-Length", HEADED, 'send({ jsonrpc: "2.0", method: "log" })'],
    ["sends headers and logs next", "Content-Length", HEADED, 'setImmediate(send, { jsonrpc: "2.0", method: "log" })'],
  ])("names the framing of a server that %s", async (_, cause, frame, before) => {
    const { status, stdout } = await framing(frame, before).run(["validate", "--live"]);
    expect([status, stdout]).toEqual([1, expect.stringMatching(new RegExp(`${cause}[^]*one line of JSON`))]);
  });

  test("names an answer that has no newline, when the time is up", async () => {
    const { stdout } = await framing("JSON.stringify(m)", "", 5).run(["validate", "--live"]);
    expect(stdout).toContain("did not end its answer with a newline");
  });

  test.each([
    ["ends each body after a header with a newline", `${HEADED} + "\\n"`, ""],
    ["also logs its answers", `${PRETTY} + ${LINE}`, ""],
    [
      "logs a download's header and another service's answer, and is slow",
      LINE,
      `console.log("Content-Length: 9\\n" + JSON.stringify({ jsonrpc: "2.0", id, result: { block: 1 } }, null, 2));
      return setTimeout(send, 1200, { jsonrpc: "2.0", id, result })`,
    ],
  ])("is none for a server that %s", async (_, frame, before) => {
    expect((await framing(frame, before).run(["refresh"])).stdout).toContain("0 tools");
  });

  test("splits a command that holds its arguments", async () => {
    const space = withScript("", { command: 'npx -y "my server"', args: ["--ro"] });
    const { stdout } = await space.run(["validate", "--live"]);
    expect(stdout).toContain('{"command":"npx","args":["-y","my server","--ro"]}');
  });

  test("does not split a path with a space in it", async () => {
    const space = withScript("", { command: "/opt/My Tools/server" });
    expect((await space.run(["validate", "--live"])).stdout).toContain("give its full path");
  });
});

describe("validate", () => {
  function withBrokenAndHung() {
    const space = new Workspace();
    const hung = space.backend("hung", { hang: true });
    space.configure({ mcpServers: { hung, broken: space.backend("broken", { exit: 1 }), a: space.backend("a") } });
    return space;
  }

  test("--live reports a fault while another backend is still starting", async () => {
    const running = withBrokenAndHung().spawn(["validate", "--live"]);
    let printed = "";
    running.child.stdout.on("data", (text) => (printed += text));
    await until(() => printed.includes('"broken" failed to start'));
    expect(running.child.exitCode).toBe(null);
  });

  test("--live starts only the backends that it names", async () => {
    const space = withBrokenAndHung();
    expect([(await space.run(["validate", "--live", "a"])).status, space.starts("hung")]).toEqual([0, []]);
    expect((await space.run(["validate", "--live", "brokn"])).stderr).toContain('Did you mean "broken"');
  });

  test.each([
    ['{"text": qurey}', ["qurey"]],
    ['{"text": $.one & $$.two, "n": items[price > 1].(size & $$.three)}', ["one", "two", "three"]],
    ['($x := query; {"text": $map(items, function($i) { $i.name & $x }), "g": items^(>rank){kind: size}})', []],
  ])("finds what the mapping %s reads and the agent lacks", async (expression, lacking) => {
    const space = configured();
    const inputSchema = { type: "object", properties: { query: {}, items: {} } };
    const tool = {
      serverName: "a",
      originalName: "echo",
      inputSchema,
      argumentMapping: { type: "jsonata", expression },
    };
    space.configure({ groups: { g: { tools: [tool] } } });
    const { status, stdout } = await space.run(["validate"]);
    expect(Array.from(stdout.matchAll(/reads "(\w+)"/g), ([, name]) => name)).toEqual(lacking);
    expect(status).toBe(lacking.length > 0 ? 1 : 0);
  });
});
