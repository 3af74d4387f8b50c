import { textOf } from "../../tests/support/client.ts";
import { scriptedBackend } from "../../tests/support/scripted-backend.ts";
import { syntheticCatalog } from "../../tests/support/synthetic-catalog.ts";
import { Workspace } from "../../tests/support/workspace.ts";
import { type Figures, median } from "../kit/rounds.ts";
import { fleet } from "./fleet.ts";
import { find } from "./ranking.ts";

const BACKENDS = 10;
const IN_FLIGHT = 32;
const CALLS_EACH = 300;

/** A round of searches over so many synthetic tools, in a new process each time. */
export async function searchRound(toolCount: number): Promise<() => Promise<Figures>> {
  const catalogs = Array.from({ length: BACKENDS }, (_, i) => [
    `server${i}`,
    syntheticCatalog(toolCount / BACKENDS, i),
  ]);
  const space = await fleet(Object.fromEntries(catalogs));
  const queries = syntheticCatalog(200, BACKENDS).tools.map(({ description }) => description.split(".")[0] as string);
  return async () => {
    const client = await space.serve(["all", "--exposure", "search"]);
    const times: number[] = [];
    for (const query of queries) {
      const start = performance.now();
      if ((await find(client, query)).length === 0) throw new Error(`Nothing was found for "${query}".`);
      times.push(performance.now() - start);
    }
    await client.close();
    return { firstMs: times[0] as number, warmMs: median(times.slice(1)) };
  };
}

/** A round of calls to one tool: direct in `full`, and through `invoke_tool` in `search`. */
export function callRound(exposure: "full" | "search"): () => Promise<Figures> {
  const space = new Workspace();
  space.configure({
    mcpServers: { called: scriptedBackend({ tools: ["echo"] }) },
    groups: { bench: { exposure, tools: [{ serverName: "called", originalName: "echo" }] } },
  });
  const args = { text: "hello" };
  const [name, sent] = exposure === "full" ? ["echo", args] : ["invoke_tool", { tool_name: "echo", arguments: args }];
  return async () => {
    const client = await space.serve(["bench"]);
    const callInTurn = async (): Promise<void> => {
      for (let call = 0; call < CALLS_EACH; call++) {
        const text = textOf(await client.call(name, sent));
        if (text !== args.text) throw new Error(`${name} answered: ${text}`);
      }
    };
    await callInTurn();
    const start = performance.now();
    await Promise.all(Array.from({ length: IN_FLIGHT }, callInTurn));
    const callsPerSecond = (IN_FLIGHT * CALLS_EACH * 1000) / (performance.now() - start);
    await client.close();
    return { callsPerSecond };
  };
}
