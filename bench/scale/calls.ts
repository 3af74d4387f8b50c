import { cleanUp } from "../../tests/support/clean-up.ts";
import type { Json } from "../../tests/support/client.ts";
import { ShellWorkspace } from "../../tests/support/daemon.ts";
import { scriptedBackend } from "../../tests/support/scripted-backend.ts";
import { printTable, type Ratio } from "../kit/report.ts";
import { type Figures, median } from "../kit/rounds.ts";
import { DOORS, peakMb, startCpuTimer } from "./doors.ts";

const SMALL = 100;
/**
 * A mapping may take this many times a text of 100 MB in memory, with all else that the process holds. Rows have no
 * target, because JSONata needs them all as objects, which take several times their JSON.
 */
const MAX_MAPPING_COPIES = 5;
const LINE = 'A line of "text", with an accent: é.\n';

interface Feature {
  group: object;
  root?: object;
  /** For a feature that cannot take `--largest`, or would need gigabytes for it. */
  maxMb?: number;
  request(size: number): [method: string, params: Json];
}

const textOf = (size: number): string => LINE.repeat(Math.ceil(size / Buffer.byteLength(JSON.stringify(LINE))));
const tool = (originalName: string, rules = {}) => [{ serverName: "a", originalName, ...rules }];
const sending = (size: number): [string, Json] => ["tools/call", { name: "take", arguments: { text: textOf(size) } }];
const getting = (size: number): [string, Json] => ["tools/call", { name: "give", arguments: { size } }];
const jsonata = (expression: string) => ({ type: "jsonata", expression });

const FEATURES: Record<string, Feature> = {
  Arguments: { group: { tools: tool("take") }, request: sending },
  Result: { group: { tools: tool("give") }, request: getting },
  Template: {
    group: {
      tools: tool("take", {
        argumentMapping: { type: "template", mappings: { note: { type: "constant", value: 1 } } },
      }),
    },
    request: sending,
  },
  JSONata: { group: { tools: tool("take", { argumentMapping: jsonata('{"text": text}') }) }, request: sending },
  "Own schema": {
    group: { tools: tool("take", { inputSchema: { properties: { text: { type: "string" } } } }) },
    request: sending,
  },
  "Result mapping": {
    group: { tools: tool("give", { resultMapping: jsonata('{"hasText": $exists(text)}') }) },
    request: getting,
  },
  "Result mapping, of text": {
    group: { tools: tool("give_text", { resultMapping: jsonata('{"hasText": $exists(text)}') }) },
    request: (size) => ["tools/call", { name: "give_text", arguments: { size } }],
  },
  "Result mapping, of rows": {
    group: { tools: tool("give_rows", { resultMapping: jsonata('{"names": rows.name}') }) },
    request: (size) => ["tools/call", { name: "give_rows", arguments: { size } }],
  },
  "Rule: allow": { group: { tools: tool("take", { allow: { text: { minLength: 1 } } }) }, request: sending },
  "Rule: rateLimit": { group: { tools: tool("take"), rateLimit: { calls: 1000, seconds: 1 } }, request: sending },
  "Rule: redact secrets": { group: { tools: tool("give"), redact: ["secrets"] }, request: getting },
  "Rule: redact an expression": { group: { tools: tool("give"), redact: ["/accent/"] }, maxMb: 10, request: getting },
  "Rule: audit": { root: { audit: true }, group: { tools: tool("take") }, request: sending },
  Script: {
    group: { tools: tool("give"), runScript: true },
    maxMb: 10,
    request: (size) => [
      "tools/call",
      { name: "run_script", arguments: { code: `return (await tools.give({ size: ${size} })).text.length` } },
    ],
  },
  "Cut result": { group: { tools: tool("give"), maxResultChars: 10_000 }, request: getting },
  Fallback: {
    group: { resources: ["failing", "a"].map((serverName) => ({ serverName, uri: "size://{bytes}" })) },
    request: (size) => ["resources/read", { uri: `size://${size}` }],
  },
  Compact: { group: { tools: tool("take"), exposure: "compact" }, request: sending },
  Stub: { group: { tools: tool("take"), exposure: "stub" }, request: sending },
  invoke_tool: {
    group: { tools: tool("take"), exposure: "search" },
    request: (size) => [
      "tools/call",
      { name: "invoke_tool", arguments: { tool_name: "take", arguments: { text: textOf(size) } } },
    ],
  },
};

function extend(server: Json): void {
  const textOfSize = (size: number) => 'A line of "text", with an accent: é.\n'.repeat(Math.ceil(size / 41));
  const properties = { text: { type: "string" }, note: {}, size: {} };
  server.tool({ name: "take", inputSchema: { type: "object", properties } }, ({ text }: Json) => String(text.length));
  server.tool({ name: "give" }, ({ size }: Json) => ({ content: [], structuredContent: { text: textOfSize(size) } }));
  server.tool({ name: "give_text" }, ({ size }: Json) => JSON.stringify({ text: textOfSize(size * 0.9) }));
  const makeRow = (_: unknown, id: number) => ({ id, name: `row ${id}`, score: id / 8, tags: ["a", "b"], done: true });
  server.tool({ name: "give_rows" }, ({ size }: Json) => ({
    content: [],
    structuredContent: { rows: Array.from({ length: Math.ceil(size / 80) }, makeRow) },
  }));
  server.methods["resources/read"] = ({ uri }: Json) => ({
    contents: [{ uri, text: textOfSize(Number(uri.slice(7))) }],
  });
}

function workspaceFor({ group, root }: Feature): ShellWorkspace {
  const space = new ShellWorkspace();
  const mcpServers = {
    a: { ...scriptedBackend({ tools: [], extend }), env: { API_TOKEN: crypto.randomUUID() } },
    failing: scriptedBackend({ fail: ["resources/read"] }),
  };
  space.env.LOG_LEVEL = "error";
  space.configure({ mcpServers });
  space.write("config/groups.json", { ...root, groups: { g: group } });
  return space;
}

/** Figures for each size in turn, from one fresh proxy. */
async function measure(feature: Feature, door: string, sizes: number[]): Promise<Figures[]> {
  const opened = await DOORS[door](workspaceFor(feature), "g");
  const results: Figures[] = [];
  for (const size of sizes) {
    const [method, params] = feature.request(size);
    const samples: [ms: number, cpuMs: number][] = [];
    while (samples.length < (size === SMALL ? 300 : 3)) {
      const [readCpu, start] = [size === SMALL ? () => 0 : startCpuTimer(opened), performance.now()];
      const { result, error } = await opened.peer.request(method, params);
      if (error || result.isError) throw new Error(`${door}: ${JSON.stringify(error ?? result).slice(0, 300)}`);
      samples.push([performance.now() - start, readCpu()]);
    }
    results.push({
      ms: median(samples.map(([ms]) => ms)),
      cpuMs: median(samples.map(([, cpu]) => cpu)),
      mb: peakMb(opened),
    });
  }
  await opened.peer.close(true);
  await cleanUp();
  return results;
}

async function shellMs(feature: Feature, size: number): Promise<number> {
  const space = workspaceFor(feature);
  const [, { name, arguments: args }] = feature.request(size);
  const samples: number[] = [];
  for (const input of [1, 2, 3, 4].map(() => JSON.stringify(args))) {
    const start = performance.now();
    await space.output(["call", name, "--group", "g"], { input });
    samples.push(performance.now() - start);
  }
  await cleanUp();
  return median(samples.slice(1));
}

/** Every feature through every interface, with small, large and ten times larger arguments or results. */
export async function scaleCalls(largestMb: number, only: RegExp, onlyDoors: RegExp): Promise<Ratio[]> {
  const listSizes = (mb: number): number[] => [SMALL, mb * 1e5, mb * 1e6];
  const doors = Object.keys(DOORS).filter((door) => onlyDoors.test(door));
  const cells = new Map<string, Figures[][]>();
  for (const [name, feature] of Object.entries(FEATURES).filter(([each]) => only.test(each))) {
    const row: Figures[][] = [];
    const mb = Math.min(largestMb, feature.maxMb ?? largestMb);
    for (const door of doors) row.push(await measure(feature, door, listSizes(mb)));
    cells.set(mb < largestMb ? `${name}, at ${mb / 10} and ${mb} MB` : name, row);
  }
  if (cells.size === 0 || doors.length === 0) return [];
  const show = (title: string, size: number, figure: string): void =>
    printTable(
      [title, ...doors],
      [...cells].map(([name, row]) => [name, ...row.map((cell) => cell[size][figure])]),
    );
  show("100 B, ms", 0, "ms");
  show(`${largestMb / 10} MB, ms`, 1, "ms");
  show(`${largestMb} MB, ms`, 2, "ms");
  show(`${largestMb} MB, our CPU ms`, 2, "cpuMs");
  show(`${largestMb} MB, peak MB`, 2, "mb");

  const shell: [string, ...number[]][] = [];
  for (const name of ["Arguments", "Result", "JSONata"].filter(
    (each) => only.test(each) && onlyDoors.test("mcp-cli"),
  )) {
    shell.push([name]);
    for (const size of listSizes(largestMb)) shell.at(-1)?.push(await shellMs(FEATURES[name], size));
  }
  if (shell.length > 0) printTable(["mcp-cli call, ms", "100 B", `${largestMb / 10} MB`, `${largestMb} MB`], shell);

  const worst = (what: string, figure: string): Ratio => {
    const all = [...cells].flatMap(([name, row]) =>
      row.map(([, large, largest], i) => ({
        what: `${what}, at worst: ${name} (${doors[i]})`,
        ratio: largest[figure] / large[figure],
      })),
    );
    return { ...all.sort((a, b) => b.ratio - a.ratio)[0], atMost: 12 };
  };
  const mappings = [...cells].filter(
    ([name]) => /JSONata|mapping/.test(name) && largestMb >= 100 && doors[0] === "stdio",
  );
  return [
    ...mappings.map(([name, [stdio]]) => ({
      what: `Peak memory / the value: ${name}`,
      ratio: stdio[2].mb / largestMb,
      atMost: name.endsWith("rows") ? undefined : MAX_MAPPING_COPIES,
    })),
    worst("Ten times the bytes, our CPU", "cpuMs"),
    worst("Ten times the bytes, memory", "mb"),
    ...shell.map(([name, , large, largest]) => ({
      what: `Ten times the bytes, mcp-cli: ${name}`,
      ratio: largest / large,
      atMost: 12,
    })),
  ];
}
