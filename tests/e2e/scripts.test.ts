import { describe, expect, test } from "bun:test";
import { type ClientOptions, type Json, textOf } from "../support/client.ts";
import type { BackendOptions } from "../support/scripted-backend.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

const bare = (serverName: string) => ({ serverName, originalName: "*", prefix: "" });

async function serveScripts(group = {}, options: ClientOptions = {}, backend: BackendOptions = {}) {
  const space = new Workspace();
  space.configure({
    mcpServers: { a: space.backend("a", backend) },
    groups: { g: { runScript: true, tools: [bare("a")], ...group } },
  });
  const client = await space.serve(["g"], options);
  const expectText = (isError: true | undefined) => async (code: string) => {
    const result = await client.call("run_script", { code });
    expect({ isError: result.isError, code, text: isError || !result.isError ? "" : textOf(result) }).toEqual({
      isError,
      code,
      text: "",
    });
    return textOf(result);
  };
  const sent = () => space.received("a", "tools/call");
  return { space, client, sent, run: expectText(undefined), fail: expectText(true) };
}

describe("values", () => {
  test("a call gives structured content, else JSON that is an object or array, else text", async () => {
    const { run } = await serveScripts();
    const code = `
      const echo = (text: string) => tools.echo({ text });
      const texts = await Promise.all(['[1]', ' {"a":"é😀"}', '12', '[no json', ''].map(echo));
      return [(await tools.rows({ count: 1 })).rows[0].id, ...texts, (await tools.image.raw()).content[0].type];`;
    expect(JSON.parse(await run(code))).toEqual([0, [1], { a: "é😀" }, "12", "[no json", "", "image"]);
  });

  test("large integers are BigInts, and go back as their digits", async () => {
    const { run, sent } = await serveScripts();
    const code = "const { big } = await tools.numbers(); await tools.echo({ n: big + 1n }); return [typeof big, big]";
    expect(await run(code)).toBe('["bigint",12345678901234567890]');
    expect(sent()[1].line).toContain('{"n":12345678901234567891}');
  });

  test("the result is the log and then the value, and JSON loses nothing in silence", async () => {
    const { run, fail } = await serveScripts();
    expect(await run("console.log('a', { b: 1 }, NaN, undefined); return 'c'")).toBe('a {"b":1} NaN undefined\nc');
    expect(await run("console.table([{ a: 1 }])")).toBe('[{"a":1}]');
    expect(await run("return [new Map([['a', 1]]), new Set([2]), new Error('x')]")).toBe('[{"a":1},[2],"Error: x"]');
    expect(await run("return [new Map([['a', 1]]).keys(), 'b'.matchAll(/b/g), /c/]")).toBe('[["a"],[["b"]],"/c/"]');
    expect(await fail("return [1].map(async () => 1)")).toContain("still a promise");
    expect(await run("async function main() { await tools.hang() }\nmain()")).toMatch(
      /returned nothing[\s\S]*cancelled/,
    );
  });

  test("localeCompare sorts as it does in Node", async () => {
    const { run, fail } = await serveScripts();
    const names = ["v10", "Zoo", "éclair", "v9", "Eve", "apple", "eve", "_x"];
    for (const options of [undefined, { numeric: true }, { sensitivity: "base" } as const]) {
      const code = `return ${JSON.stringify(names)}.sort((a, b) => a.localeCompare(b, undefined, ${JSON.stringify(options)}))`;
      expect(JSON.parse(await run(code))).toEqual(names.toSorted(new Intl.Collator("en", options).compare));
    }
    expect(await fail("'a'.localeCompare('b', 'en', { sensitivity: 'none' })")).toContain("RangeError");
  });

  test("an object that is used as text fails the script before it is sent on", async () => {
    const { run, fail, sent } = await serveScripts();
    const read = "const result = await tools.rows({ count: 1 });";
    for (const use of ["String(result)", "'' + result", "[result].join()", "JSON.parse(result)"])
      expect(await fail(`${read} await tools.echo({ text: ${use} })`)).toMatch(/rows gave an object.*giving \{rows/s);
    expect(sent().filter(({ params }) => params.name === "echo")).toEqual([]);
    expect(await run(`${read} console.log(result); return Object.keys({ ...result })`)).toMatch(/^\{"rows".*\["rows"/s);
    expect(await fail("await echo()")).toContain("Write tools.echo.");
    expect(await fail("export default async () => 1")).toContain("a function's body");
  });

  test("a value comes with a warning if calls were left open", async () => {
    const { client } = await serveScripts();
    const code = "[1, 2].forEach(async () => await tools.hang()); return 'done'";
    const { content } = await client.call("run_script", { code });
    expect(content.map(({ text }) => text)).toEqual(["done", expect.stringMatching(/still open.*2 calls cancelled/s)]);
  });

  test("a value comes with a warning if an error was never caught", async () => {
    const { client, run } = await serveScripts();
    const code = "1;\ntools.tool_error();\nawait tools.slow({ ms: 100 }); return 'done'";
    const { content } = await client.call("run_script", { code });
    const warning = /never awaited failed at line 2: tool_error: the tool failed.*1 call failed/s;
    expect(content.map(({ text }) => text)).toEqual(["done", expect.stringMatching(warning)]);
    expect(await run("(async () => { await tools.ecko() })()")).toMatch(/returned nothing.*Did you mean tools\.echo/s);
    const caughtLate =
      "const call = tools.tool_error(); await tools.slow({ ms: 100 }); return call.catch(() => 'caught')";
    expect(await run(caughtLate)).toBe("caught");
  });

  test("a failed call throws, but raw gives a tool's own error whole", async () => {
    const { run } = await serveScripts();
    const calls = "[tools.tool_error(), tools.rpc_error(), tools.tool_error.raw()]";
    const code = `return (await Promise.allSettled(${calls})).map((each) => each.reason?.message ?? each.value.isError)`;
    expect(JSON.parse(await run(code))).toEqual(["the tool failed", "the call failed", true]);
  });

  test("large results arrive whole, up to half of the script's memory", async () => {
    const { run } = await serveScripts();
    const code = `const texts = ["é😀\\n", "ab", "☘"].map((piece) => piece.repeat(2e5));
      const echoes = await Promise.all(texts.map((text) => tools.echo({ text })));
      const refusal = await tools.big_text({ size: 34e6 }).catch((error) => error.message);
      return [...echoes.map((echo, i) => echo === texts[i]), refusal]`;
    expect(JSON.parse(await run(code))).toEqual([true, true, true, expect.stringContaining("larger than the 32 MiB")]);
  });

  test("maxResultChars cuts the script's value and not its calls", async () => {
    const { run } = await serveScripts({ maxResultChars: 100 });
    expect(await run("return (await tools.big_text({ size: 1e7 })).length")).toBe("10000000");
    expect(await run("return 'x'.repeat(500)")).toMatch(/^x{100}\n\[Text cut/);
  });
});

describe("a failure", () => {
  test("gives its line, the calls that ran, their shapes and the log", async () => {
    const { fail } = await serveScripts();
    const code =
      "interface A {\n a: 1 }\nconst found = await tools.rows();\nconsole.log('x');\nreturn found.items.length";
    expect((await fail(code)).split("\n")).toEqual([
      "The script failed at line 5: TypeError: cannot read property 'length' of undefined",
      "> return found.items.length",
      "Calls made, which are not undone:",
      "- rows: 1 call succeeded, giving {rows: {id: number, name: string, score: number, tags: string[], done: boolean}[]}",
      "Logged:",
      "x",
    ]);
  });

  test("names its cause", async () => {
    const { fail } = await serveScripts({ exposure: "stub" });
    const causes: [string, RegExp][] = [
      ["1;\nawait tools.tool_error()", /line 2: tool_error: the tool failed/],
      ["1;\nreturn (", /line 2: SyntaxError/],
      ["let a;\nlet a;", /line 2: SyntaxError/],
      ["await tools.big_txt()", /no tools\.big_txt\. Did you mean tools\.big_text\?/],
      ["await tools.tool.error()", /no tools\.tool\. Did you mean tools\.tool_error/],
      ["```js\nnull.a\n```", /line 2: TypeError/],
      ["import fs from 'fs'", /no modules/],
      ["await tools.get_tool_schema({})", /outside the script/],
      ["await tools.rows({ count: {} })", /do not fit[\s\S]*The schema/],
      ["await tools.echo('hi')", /must be an object/],
      ["require('fs')", /no modules/],
      ["await import('node:fs')", /no modules/],
      ["await new Promise(() => {})", /nothing can settle/],
      ["throw { code: 7 }", /{"code":7}/],
    ];
    for (const [code, cause] of causes) expect(await fail(code)).toMatch(cause);
  });
});

describe("the sandbox", () => {
  test("has only the tools of the groups that allow scripts, and keeps nothing", async () => {
    const space = new Workspace();
    const pick = (originalName: string) => [{ serverName: "a", originalName }];
    space.configure({
      mcpServers: { a: space.backend("a") },
      groups: {
        closed: { tools: pick("inspect"), exposure: "search" },
        open: { runScript: true, tools: pick("echo") },
      },
    });
    const client = await space.serve(["closed", "open"]);
    const run = async (code: string) => textOf(await client.call("run_script", { code }));
    await run("globalThis.left = Object.prototype.polluted = 1");
    expect(await run("return [Object.keys(tools), typeof tools.inspect, typeof left, {}.polluted]")).toBe(
      '[["echo"],"undefined","undefined",null]',
    );
    expect(await run("return Math.random()")).not.toBe(await run("return Math.random()"));
    expect(await run("return tools.echo.constructor('return typeof process')()")).toBe("undefined");
  });

  test("checks and sends arguments as they were read once", async () => {
    const { run, fail, sent } = await serveScripts();
    await run("let n = 0; await tools.echo({ get text() { return String(++n) } })");
    await run(
      "await tools.echo(new Proxy({ text: 0 }, { get: (_, key) => (key === 'text' ? '\\n\\ud800' : undefined) }))",
    );
    await run("JSON.stringify = () => '{},\"name\":\"crash\"'; await tools.echo({ text: 'a' })");
    expect(await fail("const a = {}; a.a = a; await tools.echo(a)")).toContain("circular");
    expect(await fail("await tools.echo({ toJSON() {} })")).toContain("must be an object");
    expect(sent().map(({ params }) => params.arguments.text)).toEqual(["1", "\n\ud800", "a"]);
  });

  test.each([
    ["a loop", "for (;;) try { for (;;); } catch {}", /over its limit of 0\.5 s/],
    ["a loop of rejections", "for (;;) Promise.reject(1)", /over its limit of 0\.5 s/],
    ["a loop of promises", "for (;;) await 0", /over its limit of 0\.5 s/],
    [
      "a long built-in",
      "await tools.echo(); Array.prototype.indexOf.call({ length: 2 ** 53 }, 1)",
      /0\.5 s[\s\S]*echo/,
    ],
    ["a slow expression", "/(a+)+$/.test('a'.repeat(60) + '!')", /0\.5 s/],
    ["an endless getter", "throw { get tool() { for (;;); } }", /0\.5 s/],
    ["caught calls", "for (;;) await tools.echo().catch(() => {})", /limit of 20 calls[\s\S]*20 calls succeeded/],
    ["memory", "const all = []; for (;;) try { all.push(new Uint8Array(2e7)) } catch {}", /64 MiB/],
    ["recursion", "const f = () => f() + 1; f()", /RangeError/],
    ["deep JSON", "JSON.parse('['.repeat(1e6))", /stack/],
    ["deep source", "(".repeat(1e5), /stack/],
    ["a huge value", "return 'x'.repeat(2e7)", /16 MiB/],
  ])("stops %s, and the next script runs", async (_what, code, message) => {
    // On a busy machine, a short time limit could stop a script before the limit that is meant.
    const seconds = message.source.includes("0\\.5 s") ? 0.5 : 60;
    const { run, fail } = await serveScripts({ runScript: { seconds, calls: 20 } });
    expect(await fail(code)).toMatch(message);
    expect(await run("return tools.echo({ text: 'fine' })")).toBe("fine");
  });

  test("drops the end of a flood of logs", async () => {
    const { run } = await serveScripts();
    const text = await run("for (let i = 0; i < 3000; i++) console.log('x'.repeat(1000)); return 'end'");
    expect(text.length).toBeLessThan(1.1 * 2 ** 20);
    expect(text).toEndWith("dropped.]\nend");
  });

  test("does not count a wait as running time", async () => {
    const { run } = await serveScripts({ runScript: { seconds: 0.5 } });
    expect(await run("return tools.slow({ ms: 1000 })")).toBe("done");
  });

  test("runs many scripts at once, each with its own result", async () => {
    const { run } = await serveScripts();
    const texts = Array.from({ length: 30 }, (_, i) => `script ${i}`);
    expect(await Promise.all(texts.map((text) => run(`return tools.echo({ text: "${text}" })`)))).toEqual(texts);
  });
});

describe("calls", () => {
  test("go 16 at a time, and are cancelled with the script", async () => {
    const { space, client, sent, run } = await serveScripts();
    const code = "await Promise.all(Array.from({ length: 40 }, () => tools.hang()))";
    const { id } = client.send("tools/call", { name: "run_script", arguments: { code } });
    await until(() => sent().length >= 16, "the first calls");
    client.cancel(id);
    await run("tools.hang(); return tools.echo({ text: 'last' })");
    await until(() => space.received("a", "notifications/cancelled").length === 17, "every open call to be cancelled");
    expect(sent()).toHaveLength(18);
  });

  test("report progress that only rises", async () => {
    const { client } = await serveScripts();
    const code = "await Promise.all([1, 2].map(() => tools.slow({ ms: 20, steps: 2 })))";
    await client.call("run_script", { code }, { progressToken: "p" });
    const reports = client.notifications.filter(({ method }) => method === "notifications/progress");
    expect(reports.map(({ params }) => params.progress).slice(0, 4)).toEqual([1, 2, 3, 4]);
    expect(reports[0].params).toEqual({ progressToken: "p", progress: 1, message: "slow: 1/2" });
  });

  const eras = ["legacy", "modern"] as const;
  test.each(eras.flatMap((client) => eras.map((backend) => [client, backend] as const)))(
    "ask a %s client for a %s backend together, and the script runs once",
    async (era, backendEra) => {
      const answers = { elicitation: ({ message }: Json) => ({ action: "accept", content: { name: message } }) };
      const { run, sent } = await serveScripts({}, { era, answers }, { era: backendEra });
      const code = `await tools.echo();
        return Promise.all(["x", "y", "z"].map(async (message) => (await tools.elicit({ message })).content.name))`;
      expect(await run(code)).toBe('["x","y","z"]');
      expect(sent().filter(({ params }) => params.name === "echo")).toHaveLength(1);
    },
  );

  test("whose questions a modern client has left unanswered hold up no new script, and can still go on", async () => {
    const { client, run } = await serveScripts(
      {},
      { era: "modern", answers: { elicitation: () => ({}) } },
      { era: "modern" },
    );
    const params = { name: "run_script", arguments: { code: "return (await tools.elicit()).action" } };
    const rounds = [];
    for (let i = 0; i < 10; i++) rounds.push((await client.send("tools/call", params).reply).result);
    expect(await run("return 1")).toBe("1");
    const { inputRequests, requestState } = rounds[0];
    const inputResponses = { [Object.keys(inputRequests)[0]]: { action: "decline" } };
    expect(textOf(await client.result("tools/call", { ...params, requestState, inputResponses }))).toBe("decline");
  });

  test("are not made again by a retry whose script is gone", async () => {
    const { client, sent } = await serveScripts({}, { era: "modern", answers: { elicitation: () => ({}) } });
    const params = { name: "run_script", arguments: { code: "await tools.elicit()" } };
    const { inputRequests, requestState } = (await client.send("tools/call", params).reply).result;
    const inputResponses = { [Object.keys(inputRequests)[0]]: { action: "decline" } };
    await client.result("tools/call", { ...params, requestState, inputResponses });
    await expect(client.result("tools/call", { ...params, requestState, inputResponses })).rejects.toThrow("used");
    expect(sent().filter((call) => call.params.name === "elicit")).toHaveLength(1);
  });
});
