import { join } from "node:path";
import { afterTest } from "../../tests/support/clean-up.ts";
import { ShellWorkspace } from "../../tests/support/daemon.ts";
import { MCP_CLI, NODE } from "../../tests/support/processes.ts";
import { scriptedBackend } from "../../tests/support/scripted-backend.ts";
import { loadCatalogs } from "../kit/catalogs.ts";
import { inNode } from "../kit/in-node.ts";
import { installFromNpm } from "../kit/install.ts";
import { memoryMb } from "../kit/memory.mjs";
import { printFigures, printRatios } from "../kit/report.ts";
import { alternate, type Figures } from "../kit/rounds.ts";
import type { Settings } from "../kit/suite.ts";

/** `--alone` leaves out the rival, which is installed from npm. */
export const options = { alone: { type: "boolean" } } as const;

const RIVAL = "mcporter@0.12.3";
const CLIENTS = 5;
const ECHO = { name: "echo", inputSchema: { type: "object", properties: { text: { type: "string" } } } };

/** Ten backends, each with `echo`; all but the one that is timed list a catalog too. */
function fleet(space: ShellWorkspace, catalogs: string | undefined): Record<string, object> {
  const lists = Object.values(loadCatalogs(catalogs)).slice(0, 9);
  const others = lists.map(({ tools }, i) => {
    const catalog = space.write(`catalog${i}.json`, { tools: [ECHO, ...tools] });
    return [`other${i}`, scriptedBackend({ catalog })];
  });
  return { called: scriptedBackend({ tools: [ECHO] }), ...Object.fromEntries(others) };
}

function timed(space: ShellWorkspace, args: string[], expect: string): () => Promise<Figures> {
  const input = { command: [NODE, ...args], env: space.env, cwd: space.dir, expect };
  return () => inNode(join(import.meta.dirname, "../shell/time.mjs"), input);
}

/** It gets the same backends, kept warm by its own daemon, and reads no other client's config. */
function rivalCall(mcpServers: Record<string, object>): () => Promise<Figures> {
  const script = join(installFromNpm(RIVAL), "mcporter/dist/cli.js");
  const space = new ShellWorkspace();
  const warm = Object.entries(mcpServers).map(([name, entry]) => [name, { ...entry, lifecycle: "keep-alive" }]);
  space.env.MCPORTER_CONFIG = space.write("mcporter.json", { imports: [], mcpServers: Object.fromEntries(warm) });
  afterTest(() => space.run(["daemon", "stop"], { script }));
  return timed(space, [script, "call", "called.echo", "text=hello"], "hello");
}

/** The resident memory of five clients' proxies and all behind them, once each has called every backend. */
async function memory(space: ShellWorkspace, backends: string[], flags: string[]): Promise<Figures> {
  const clients = [];
  for (let i = 0; i < CLIENTS; i++) {
    const client = await space.serve(["all", ...flags]);
    await Promise.all(backends.map((name) => client.call(`${name}__echo`)));
    clients.push(client);
  }
  const proxies = clients.map((client) => memoryMb(client.process.child.pid as number));
  // The daemon is started beforehand, or it would also be counted as the first client's child.
  const daemon = flags.length > 0 ? memoryMb((await space.status()).pid) : undefined;
  await Promise.all(clients.map((client) => client.close()));
  return {
    proxyMb: proxies.reduce((sum, { own }) => sum + own, 0) / CLIENTS,
    ...(daemon && { daemonMb: daemon.own }),
    totalMb: proxies.reduce((sum, { tree }) => sum + tree, daemon?.tree ?? 0),
  };
}

export async function run({ rounds, catalogs, alone }: Settings): Promise<void> {
  const space = new ShellWorkspace();
  const mcpServers = fleet(space, catalogs);
  const backends = Object.keys(mcpServers);
  space.configure({ mcpServers });
  await space.output(["tools"]);

  const times = await alternate(
    {
      "empty Node process": timed(space, [space.write("empty.js", "")], ""),
      "mcp-cli call": timed(space, [MCP_CLI, "call", "called/echo", "text=hello"], "hello"),
      "mcp-cli search": timed(space, [MCP_CLI, "search", "list", "the", "open", "issues"], "__"),
      ...(alone ? {} : { "mcporter call": rivalCall(mcpServers) }),
    },
    rounds,
  );
  printFigures(times, { ms: "Warm, ms" });

  const sizes = await alternate(
    { separate: () => memory(space, backends, []), "--shared": () => memory(space, backends, ["--shared"]) },
    1,
  );
  printFigures(sizes, { proxyMb: "Each proxy, MB", daemonMb: "Daemon, MB", totalMb: "Five clients in all, MB" });

  const toEmpty = (name: string) => ({
    what: `${name} / empty Node process`,
    ratio: Number(times[name]?.ms) / Number(times["empty Node process"]?.ms),
  });
  const shared = Number(sizes["--shared"]?.totalMb) / Number(sizes.separate?.totalMb);
  printRatios([
    { ...toEmpty("mcp-cli call"), atMost: 2 },
    { ...toEmpty("mcp-cli search"), atMost: 2 },
    ...(alone ? [] : [toEmpty("mcporter call")]),
    { what: "Memory: --shared / separate", ratio: shared, atMost: 0.4 },
  ]);
}
