// Moves each real client over to the proxy and back, with whole turns in between. `run` starts this file.
import assert from "node:assert/strict";
import { test } from "node:test";
import { evaluateInCodex, selectClients } from "./clients.mjs";
import { Home } from "./home.mjs";

const makeTool = (name, description) => ({
  name,
  description,
  inputSchema: {
    type: "object",
    properties: { path: { type: "string", description: "Where to look" } },
    additionalProperties: false,
  },
});
/** `install` advises a shorter exposure only for a group that has this much text. */
const LONG_PROSE = " A note is a short text with a title.".repeat(250);
const SERVERS = {
  files: { tools: [makeTool("read", "Reads a file from the disk."), makeTool("drop", "Deletes a file.")] },
  notes: { tools: [makeTool("find", `Finds a note.${LONG_PROSE}`)] },
};
const ARGS = { path: "from-the-model" };
const THROUGH_PROXY = ["read", "find"].map((tool) => ({ tool, args: ARGS, isProxied: true }));

const inGroup = (call) => (server, tool, args) => call("work", `${server}__${tool}`, args);

/** Calls all three tools, of which `drop` must not run. */
async function callEach(call) {
  assert.match(await call("files", "read", ARGS), /from-the-model/);
  await call("files", "drop", ARGS);
  assert.match(await call("notes", "find", ARGS), /from-the-model/);
}

async function checkDirectTurn(home) {
  await home.takeTurn(callEach);
  const calls = home.takeCalls().map(({ tool, isProxied }) => `${tool}${isProxied ? " through the proxy" : ""}`);
  assert.deepEqual(calls, ["read", "find"]);
}

async function testMove(t, client) {
  await using home = await Home.open(client);
  await home.addServers(SERVERS);
  await home.importServers(Object.keys(SERVERS));
  // The block comes after the import, which would turn some kinds into an exclusion of our own.
  client.block(home, "files", "drop", ["read"]);
  await t.test("calls its own servers, but not the tool that it blocks", () => checkDirectTurn(home));

  for (const exposure of ["full", "compact", "stub"]) {
    await t.test(`does the same through a group in ${exposure} exposure`, () =>
      home.whileInstalled(["--exposure", exposure], async (report) => {
        await home.takeTurn(async (call) => {
          const sendsDefinitions = JSON.stringify(home.model.request).includes("Where to look");
          if (exposure === "full") assert.equal(report.includes("would save context"), sendsDefinitions, report);
          else
            assert.match(await call("work", "get_tool_schema", { tool_name: "files__read" }), /additionalProperties/);
          await callEach(inGroup(call));
        });
        assert.deepEqual(home.takeCalls(), THROUGH_PROXY);
      }),
    );
  }

  await t.test("does the same with an entry for each backend", () =>
    home.whileInstalled(["--per-backend"], async () => {
      await home.takeTurn(callEach);
      assert.deepEqual(home.takeCalls(), THROUGH_PROXY);
    }),
  );

  await t.test("is not given a way round its rule by search exposure", async () => {
    await assert.rejects(
      home.whileInstalled(["--exposure", "search"], () => {}),
      /files\/drop would go from "deny"/,
    );
    await home.whileInstalled([], async () => {
      assert.doesNotMatch(await home.runProxy("validate"), /gets round/);
      home.editGroup({ exposure: "search" });
      const report = await home.runProxy("validate").finally(() => home.editGroup({ exposure: undefined }));
      if (client.hasAllowList) assert.match(report, /blocks list_tools/);
      else assert.match(report, /gets round.*files\/drop/);
    });
  });

  await t.test("searches and invokes once that tool is out of the group", async () => {
    const read = { serverName: "files", originalName: "read", name: "files__read" };
    home.editGroup({ tools: [read, { serverName: "notes", originalName: "*" }] });
    await home.whileInstalled(["--exposure", "search"], () =>
      home.takeTurn(async (call) => {
        assert.match(await home.runProxy("validate"), /0 warnings/);
        assert.match(JSON.stringify(home.model.request), /Servers: files, notes/);
        assert.match(await call("work", "list_tools", { query: "read a file" }), /files__read\(/);
        await callEach((server, tool, args) => {
          const given = server === "files" ? { arguments: args } : { arguments_json: JSON.stringify(args) };
          return call("work", "invoke_tool", { tool_name: `${server}__${tool}`, ...given });
        });
      }),
    );
    assert.deepEqual(home.takeCalls(), THROUGH_PROXY);
  });

  await t.test("runs no call that needs a person when it works alone", async () => {
    home.editGroup({ confirm: "all" });
    const result = await home.whileInstalled([], () => home.takeTurn((call) => inGroup(call)("files", "read", ARGS)));
    assert.match(result, client.canAsk ? /they did not/ : /cannot ask/);
    assert.deepEqual(home.takeCalls(), []);
  });

  await t.test("is as it was after uninstall", () => checkDirectTurn(home));
}

/** Tests of what only one client does. Each is given a new home. */
const PARTICULARS = {
  "claude-code": {
    async "can read the instructions that it cuts off"(home) {
      const instructions = (name) => `${`How to use ${name}. `.repeat(150)}Never misuse ${name}.`;
      const names = Object.keys(SERVERS);
      await home.addServers(
        Object.fromEntries(names.map((n) => [n, { ...SERVERS[n], instructions: instructions(n) }])),
      );
      await home.importServers(names);
      await home.whileInstalled([], () =>
        home.takeTurn(async (call) => {
          const request = JSON.stringify(home.model.request);
          assert.match(request, /Instructions follow for files, notes.*get_server_info.*Never misuse files/);
          assert.doesNotMatch(request, /Never misuse notes/);
          assert.match(await call("work", "get_server_info", { server: "notes" }), /Never misuse notes/);
        }),
      );
    },

    async "runs a call that needs a person once its form is approved"(home) {
      const answer = { hookEventName: "Elicitation", action: "accept", content: { approve: true } };
      const command = `echo '${JSON.stringify({ hookSpecificOutput: answer })}'`;
      home.edit(".claude/settings.json", (settings) => {
        settings.hooks = { Elicitation: [{ hooks: [{ type: "command", command }] }] };
      });
      await home.addServers(SERVERS);
      await home.importServers(["files"]);
      home.editGroup({ confirm: "all" });
      await home.whileInstalled([], () => home.takeTurn((call) => inGroup(call)("files", "read", ARGS)));
      assert.deepEqual(home.takeCalls(), THROUGH_PROXY.slice(0, 1));
    },

    async "defers neither helpers nor pinned tools"(home) {
      await home.addServers(SERVERS);
      await home.importServers(["notes"]);
      home.editGroup({ tools: [{ serverName: "notes", originalName: "find", pinned: true }] });
      await home.whileInstalled(["--exposure", "search"], () =>
        home.takeTurn(() => {
          const loaded = home.model.tools.filter((name) => name.startsWith("mcp__"));
          assert.equal(loaded.length, 6);
          assert.ok(loaded.includes("mcp__work__find") && loaded.includes("mcp__work__invoke_tool"));
        }),
      );
    },

    async "shows the id of a cut result in its own preview"(home) {
      await home.addServers({ files: { tools: ["big_text"] } });
      await home.importServers(["files"]);
      home.editGroup({ maxResultChars: 60_000 });
      await home.whileInstalled([], () =>
        home.takeTurn(async (call) => {
          const preview = await call("work", "files__big_text", { size: 200_000 });
          assert.ok(preview.length < 10_000, "Claude Code no longer previews a result of this length");
          const [, id] = /result id: ([\w-]+)/.exec(preview) ?? assert.fail(preview);
          assert.match(await call("work", "read_result", { id, offset: 199_900 }), /quick brown fox/);
        }),
      );
    },
  },

  codex: {
    async "finds the same tools by a backend's instructions as it does directly"(home) {
      await home.addServers({ ...SERVERS, notes: { ...SERVERS.notes, instructions: "Never shred a notebook." } });
      await home.importServers(Object.keys(SERVERS));
      const filter = 'ALL_TOOLS.filter((tool) => tool.description.includes("shred")).map((tool) => tool.name)';
      const search = () => home.takeTurn(() => evaluateInCodex(home.model, filter));
      assert.match(await search(), /\["mcp__notes__find"\]/);
      assert.match(await home.whileInstalled([], search), /\["mcp__work__notes__find"\]/);
    },
  },

  gemini: {
    async "reads a schema from the service, in spite of the argument that it adds"(home) {
      await home.addServers(SERVERS);
      await home.importServers(Object.keys(SERVERS));
      home.editGroup({ exposure: "stub" });
      // The entries are in a project's file, so they name the token's variable.
      home.env.MCP_PROXY_TOKEN = "made-up-token-for-the-service";
      await home.whileInstalled(["--per-backend", "--url", await home.serveHttp("work")], () =>
        home.takeTurn(async (call) => {
          assert.match(await call("work-schemas", "get_tool_schema", { tool_name: "read" }), /additionalProperties/);
          await call("files", "read", ARGS);
        }),
      );
      assert.deepEqual(home.takeCalls()[0].args, ARGS);
    },
  },
};

for (const client of selectClients(process.argv.slice(2))) {
  test(client.id, async (t) => {
    await testMove(t, client);
    for (const [name, check] of Object.entries(PARTICULARS[client.id] ?? {})) {
      await t.test(name, async () => {
        await using home = await Home.open(client);
        await check(home);
      });
    }
  });
}
