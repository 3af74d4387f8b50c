// How soon the admin draws its first frame and answers a key, with 5,000 tools listed, in a real pseudo-terminal.

import { syntheticCatalog } from "../../tests/support/synthetic-catalog.ts";
import { KEYS, Terminal } from "../../tests/support/terminal.ts";
import { Workspace } from "../../tests/support/workspace.ts";
import { printFigures, printRatios } from "../kit/report.ts";
import { alternate, type Figures } from "../kit/rounds.ts";
import type { Settings } from "../kit/suite.ts";

export const options = { tools: { type: "string", default: "5000" } } as const;

const SERVERS = 10;
const FIRST_FRAME_MS = 400;
const KEY_MS = 30;
const GIVE_UP_MS = 10_000;
/** A quick typist's gap between two keys. */
const GAP_MS = 40;
const QUERIES = ["list_issue", "delete webhook", "crtinv", "s3 export_team", "archived"];

/** From a key being written to the last byte of the frame that answers it. */
async function answerMs(admin: Terminal, key: string): Promise<number> {
  const started = performance.now();
  await new Promise<void>((answered, failed) => {
    const late = setTimeout(
      () => failed(new Error(`No answer to ${JSON.stringify(key)}:\n${admin.screen}`)),
      GIVE_UP_MS,
    );
    admin.onOutput = () => {
      clearTimeout(late);
      answered();
    };
    admin.press(key);
  });
  const first = performance.now();
  let last = first;
  admin.onOutput = () => {
    // Anything later is another frame, such as one that brings a token count.
    if (performance.now() - last < 2) last = performance.now();
  };
  await Bun.sleep(GAP_MS);
  return last - started;
}

async function p95(admin: Terminal, keys: string[]): Promise<number> {
  const times: number[] = [];
  for (const key of keys) times.push(await answerMs(admin, key));
  return times.sort((a, b) => a - b)[Math.ceil(0.95 * times.length) - 1] as number;
}

async function measure(space: Workspace, group: object, cols: number, rows: number): Promise<Figures> {
  space.configure({ groups: { g: group } });
  const started = performance.now();
  const admin = new Terminal(space, { cols, rows });
  await new Promise<void>((drawn) => {
    admin.onOutput = () => admin.output.includes("quit") && drawn();
  });
  const first = performance.now() - started;
  // The first keys come while the tokens are still being counted.
  const moving = await p95(admin, [..."j".repeat(50), "G", ..."k".repeat(20), "g", "j", "j"]);
  const picking = await p95(admin, [..." ".repeat(60)]);
  const filtering = await p95(admin, ["/", ...QUERIES.flatMap((query) => [...query, KEYS.ctrl("u")])]);
  await admin.stop();
  return { first, moving, picking, filtering };
}

export async function run(settings: Settings): Promise<void> {
  const space = new Workspace();
  const entries: object[] = [];
  const backends = Array.from({ length: SERVERS }, (_, i) => {
    const listed = syntheticCatalog(Number(settings.tools) / SERVERS, i + 1);
    for (const { name } of listed.tools)
      entries.push({ serverName: `s${i}`, originalName: name, name: `s${i}_${name}` });
    const catalog = space.write(`catalog-${i}.json`, listed);
    return [`s${i}`, { ...space.backend(`s${i}`, { catalog, journal: undefined }), cacheTtl: 86_400 }];
  });
  space.configure({ mcpServers: Object.fromEntries(backends) });
  await space.run(["refresh"]);

  const everything = { tools: [{ serverName: "*", originalName: "*" }] };
  const results = await alternate(
    {
      "80x24, an empty group": () => measure(space, {}, 80, 24),
      "120x36, an empty group": () => measure(space, {}, 120, 36),
      "120x36, a group of every tool": () => measure(space, everything, 120, 36),
      "120x36, an entry for every tool": () => measure(space, { tools: entries }, 120, 36),
    },
    settings.rounds,
  );
  const keys = { moving: "Moving, p95 ms", picking: "Picking, p95 ms", filtering: "Filtering, p95 ms" };
  printFigures(results, { first: "First frame, ms", ...keys });
  const worst = (figure: string): number => Math.max(...Object.values(results).map((each) => each[figure] as number));
  printRatios([
    { what: `Slowest first frame / ${FIRST_FRAME_MS} ms`, ratio: worst("first") / FIRST_FRAME_MS, atMost: 1 },
    ...Object.keys(keys).map((figure) => ({
      what: `Slowest p95 of ${figure} / ${KEY_MS} ms`,
      ratio: worst(figure) / KEY_MS,
      atMost: 1,
    })),
  ]);
}
