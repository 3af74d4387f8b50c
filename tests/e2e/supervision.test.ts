import { describe, expect, test } from "bun:test";
import { utimesSync } from "node:fs";
import { Client, textOf } from "../support/client.ts";
import { isAlive } from "../support/processes.ts";
import { startService } from "../support/service.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

function single(backend = {}, entry = {}) {
  const space = new Workspace();
  const configure = (changes = {}) =>
    space.configure({ mcpServers: { a: { ...space.backend("a", backend), ...entry, ...changes } } });
  configure();
  return { space, configure };
}

const toldTo = (space) => space.received("a", "initialize").map(({ params }) => Object.keys(params.capabilities));

describe("an eager backend", () => {
  test("starts with no client, and again to be told what a late one can do", async () => {
    const { space } = single({}, { start: "eager" });
    const running = space.spawn(["serve", "all"]);
    await until(() => toldTo(space).length === 1);
    await (await new Client(running, { capabilities: { sampling: {} } }).open()).call("a__echo");
    expect(toldTo(space).slice(1)).toEqual([["sampling"]]);
  });

  test("starts when an edit makes it eager, though it was listed and stopped before", async () => {
    const { space, configure } = single({}, { idleTimeout: 0.1 });
    await (await space.serve(["all"])).tools();
    await until(() => !space.starts("a").some(isAlive));
    configure({ start: "eager" });
    expect(await until(() => space.starts("a").length === 2)).toBe(true);
  });
});

describe("a snapshot is checked", () => {
  test("when it was taken under other capabilities, by a process that is stopped again", async () => {
    const { space } = single();
    for (const capabilities of [{}, { sampling: {} }]) {
      const client = await space.serve(["all"], { capabilities });
      await client.tools();
      await until(() => toldTo(space).at(-1).length === Object.keys(capabilities).length);
      if (capabilities.sampling) await until(() => !space.starts("a").some(isAlive));
      await client.close();
    }
    expect(toldTo(space)).toEqual([[], ["sampling"]]);
  });

  test("when its script changes under a running proxy", async () => {
    const { space, configure } = single();
    const script = space.write("plugin.js", "");
    configure({ args: [...space.backend("a").args, script], idleTimeout: 0.1 });
    const client = await space.serve(["all"]);
    await client.tools();
    await until(() => !space.starts("a").some(isAlive));
    utimesSync(script, 1000, 1000);
    await client.tools();
    expect(await until(() => space.starts("a").length === 2)).toBe(true);
  });

  test("though the backends before it hang", async () => {
    const space = new Workspace();
    const catalog = space.write("catalog.json", {});
    const entry = (name, options) => [name, { ...space.backend(name, options), cacheTtl: 0, timeout: 100 }];
    space.configure({ mcpServers: Object.fromEntries([entry("x", { catalog }), entry("y", { catalog }), entry("a")]) });
    await space.run(["refresh"]);
    space.write("catalog.json", { hang: true });
    await (await space.serve(["all"])).tools();
    expect(await until(() => space.starts("a").length === 2)).toBe(true);
  });
});

test("a process is gone before the next one starts", async () => {
  const extend = async (server) => {
    const { existsSync, rmSync, writeFileSync } = await import("node:fs");
    const lock = `${server.options.journal}.lock`;
    if (existsSync(lock)) process.exit(9);
    writeFileSync(lock, "");
    process.on("SIGTERM", () => setTimeout(() => process.exit(rmSync(lock)), 500));
    process.stdin.on("end", () => writeFileSync(`${lock}.ending`, "yes"));
  };
  const { space } = single({ stubborn: true, extend }, { idleTimeout: 0.1 });
  const client = await space.serve(["all"]);
  await client.call("a__echo");
  await until(() => space.read("a.journal.lock.ending"));
  expect(textOf(await client.call("a__echo", { text: "started" }))).toBe("started");
});

describe("an isolated backend", () => {
  const askingForRoots = (server) => {
    server.methods["notifications/initialized"] = () => server.send({ id: "roots", method: "roots/list" });
  };

  test("that cannot be told whose roots to take is not started over and over", async () => {
    const { space } = single({ extend: askingForRoots, startDelayMs: 200 }, { isolate: true });
    const service = await startService(space, ["serve", "all"]);
    const client = service.client({ era: "modern", capabilities: { roots: {} } });
    await client.toolNames();
    const results = await Promise.all([1, 2].map(() => client.call("a__echo", { text: "served" })));
    expect(results.map(textOf)).toEqual(["served", "served"]);
    expect(space.starts("a").length).toBeLessThanOrEqual(3);
  });

  test("does not list one client's resources for the others", async () => {
    const extend = (server) => server.lists.resources.splice(0, 1, { uri: `test://${process.pid}`, name: "own" });
    const { space } = single({ extend }, { isolate: true });
    const service = await startService(space, ["serve", "all"]);
    const [one, other] = [await service.client().initialize(), await service.client().initialize()];
    const before = await other.result("resources/list");
    await one.call("a__add_tool");
    await until(async () => (await other.toolNames()).includes("a__added"));
    expect(await other.result("resources/list")).toEqual(before);
  });
});

test("runaway expressions do not each hold up another tool's", async () => {
  const { space } = single();
  const mapped = (name, expression) => {
    const argumentMapping = { type: "jsonata", expression };
    return { serverName: "a", originalName: "echo", name, argumentMapping };
  };
  const tools = [mapped("endless", "($f := function() { $f() }; $f())"), mapped("quick", '{"text": "mapped"}')];
  space.configure({ groups: { g: { tools } } });
  const client = await space.serve(["g"]);
  await client.call("quick");
  let stopped = 0;
  for (let i = 0; i < 16; i++)
    client.call("endless").then(
      () => stopped++,
      () => {},
    );
  expect(textOf(await client.call("quick"))).toBe("mapped");
  expect(stopped).toBeLessThan(8);
});
