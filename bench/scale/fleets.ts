import { cleanUp } from "../../tests/support/clean-up.ts";
import { ShellWorkspace } from "../../tests/support/daemon.ts";
import { scriptedBackend } from "../../tests/support/scripted-backend.ts";
import { startService, TOKEN } from "../../tests/support/service.ts";
import { syntheticCatalog } from "../../tests/support/synthetic-catalog.ts";
import { printTable, type Ratio } from "../kit/report.ts";
import { median } from "../kit/rounds.ts";
import { DOORS } from "./doors.ts";

const BACKENDS = [1, 10, 100];
const TOOLS_EACH = 50;
const MODES = ["full", "compact", "stub", "search"];

type Step = (space: ShellWorkspace) => Promise<unknown>;

const command =
  (...args: string[]): Step =>
  async (space) => {
    const { status, stderr } = await space.run(args);
    if (status !== 0) throw new Error(`${args.join(" ")} failed: ${stderr}`);
  };

const firstList =
  (door: string, group: string): Step =>
  async (space) => {
    const { peer } = await DOORS[door](space, group);
    await peer.request("tools/list", {});
    void peer.close(true);
  };

/** In order: later steps use the snapshots and the lock that earlier ones leave. */
const STEPS: Record<string, Step> = {
  refresh: command("refresh"),
  "First list, 3 tools from each": firstList("stdio", "few"),
  ...Object.fromEntries(MODES.map((mode) => [`First list, ${mode}`, firstList("stdio", mode)])),
  "First list, full, modern": firstList("stdio, modern", "full"),
  "First list, full, HTTP": firstList("HTTP", "full"),
  "First list, full, daemon": firstList("daemon", "full"),
  "First status page": async (space) => {
    const { origin } = await startService(space, ["serve", "full"]);
    await (await fetch(`${origin}/status`, { headers: { authorization: `Bearer ${TOKEN}` } })).text();
  },
  "mcp-cli tools": (space) => space.output(["tools"]),
  "mcp-cli search": (space) => space.output(["search", "move", "an", "invoice"]),
  "list-groups": command("list-groups"),
  "list-backends": command("list-backends"),
  "describe-group": command("describe-group", "full"),
  validate: command("validate"),
  add: command("add", "few", "server0/get_*"),
  usage: command("usage", "full"),
  suggest: command("suggest", "full"),
  install: command("install", "few", "--client", "cursor"),
  lock: command("lock", "full"),
  diff: command("diff"),
  "First list, full, locked": firstList("stdio", "full"),
};

function fleet(backends: number): ShellWorkspace {
  const space = new ShellWorkspace();
  const catalogs = Array.from(
    { length: backends },
    (_, i) => [`server${i}`, syntheticCatalog(TOOLS_EACH, 100 + i)] as const,
  );
  const entries = catalogs.map(([name, catalog]) => [
    name,
    { ...scriptedBackend({ catalog: space.write(`${name}.json`, catalog) }), cacheTtl: 3600 },
  ]);
  const few = catalogs.flatMap(([serverName, { tools }]) =>
    tools.slice(0, 3).map(({ name }) => ({ serverName, originalName: name, name: `${serverName}_${name}` })),
  );
  const modes = MODES.map((exposure) => [exposure, { exposure, tools: [{ serverName: "*", originalName: "*" }] }]);
  space.configure({
    mcpServers: Object.fromEntries(entries),
    groups: { few: { tools: few }, ...Object.fromEntries(modes) },
  });
  return space;
}

/** Starts and commands, from the process's start, over ten times as many backends and tools each time. */
export async function scaleFleets(only: RegExp): Promise<Ratio[]> {
  const rows = new Map(
    Object.keys(STEPS)
      .filter((name) => name === "refresh" || only.test(name))
      .map((name) => [name, [] as number[]]),
  );
  for (const backends of BACKENDS) {
    const space = fleet(backends);
    for (const [name, times] of rows) {
      const samples: number[] = [];
      while (samples.length < 3) {
        const start = performance.now();
        await STEPS[name](space);
        samples.push(performance.now() - start);
      }
      times.push(median(samples));
    }
    await cleanUp();
  }
  printTable(
    ["Backends, tools; ms", ...BACKENDS.map((count) => `${count}, ${count * TOOLS_EACH}`)],
    [...rows].map(([name, times]) => [name, ...times]),
  );
  const growths = [...rows].map(([name, [, some, many]]) => ({
    what: `Ten times the tools, at worst: ${name}`,
    ratio: many / some,
  }));
  return [{ ...growths.sort((a, b) => b.ratio - a.ratio)[0], atMost: 12 }];
}
