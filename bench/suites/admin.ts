// How soon the admin draws its first frame and answers a key, with 5,000 tools, in a pseudo-terminal of 120x36.

import { syntheticCatalog } from "../../tests/support/synthetic-catalog.ts";
import { KEYS, Terminal } from "../../tests/support/terminal.ts";
import { Workspace } from "../../tests/support/workspace.ts";
import { printFigures, printRatios } from "../kit/report.ts";
import { alternate, type Figures } from "../kit/rounds.ts";
import type { Settings } from "../kit/suite.ts";

export const options = { tools: { type: "string", default: "5000" } } as const;

const SERVERS = 10;
const FIRST_FRAME_MS = 400;
const RANKS = { median: 0.5, p95: 0.95 };
const TARGET_MS = { median: 30, p95: 50 };
const KINDS = {
  moving: "Moving",
  picking: "Picking",
  undoing: "Undoing",
  renaming: "Renaming",
  filtering: "Filtering",
  editing: "Editing a tool",
  setting: "Changing a setting",
};
const GIVE_UP_MS = 10_000;
/** A quick typist's gap between two keys. */
const GAP_MS = 40;
/** The pause before another task, in which a large group is compiled. */
const PAUSE_MS = 500;
/** How often a tool and a setting are each changed, and the change undone. */
const CHANGES = 5;
const QUERIES = ["list_issue", "delete webhook", "crtinv", "s3 export"];

/** Ink ends each frame with this, which tells the terminal to show it. */
const FRAME_END = "\x1b[?2026l";

/** From a key being written to the end of the first frame that has `wanted`, which proves that it answers this key. */
async function answerMs(admin: Terminal, key: string, wanted = ""): Promise<number> {
  const from = admin.output.length;
  const started = performance.now();
  const ms = await new Promise<number>((answered, failed) => {
    const late = setTimeout(
      () => failed(new Error(`No answer to ${JSON.stringify(key)}:\n${admin.screen}`)),
      GIVE_UP_MS,
    );
    admin.onOutput = () => {
      const elapsed = performance.now() - started;
      const written = admin.output.slice(from);
      if (!written.includes(FRAME_END, Math.max(0, written.indexOf(wanted))) || !written.includes(wanted)) return;
      clearTimeout(late);
      answered(elapsed);
    };
    admin.press(key);
  });
  await Bun.sleep(GAP_MS);
  return ms;
}

async function measure(space: Workspace, group: object): Promise<Figures> {
  space.configure({ groups: { g: group } });
  const started = performance.now();
  const admin = new Terminal(space, { cols: 120, rows: 36 });
  await new Promise<void>((drawn) => {
    admin.onOutput = () => /\[[ x]\]/.test(admin.output) && admin.output.includes("quit") && drawn();
  });
  const figures: Figures = { first: performance.now() - started };
  const times = new Map<string, number[]>();
  const time = async (kind: keyof typeof KINDS, keys: string[], wanted?: string): Promise<void> => {
    for (const key of keys) times.set(kind, [...(times.get(kind) ?? []), await answerMs(admin, key, wanted)]);
  };
  // The first keys come while the tokens are still being counted.
  await time("moving", [..."j".repeat(25), "G", ..."k".repeat(10), "g", "j", "j"]);
  await time("picking", [..." ".repeat(20)]);
  await Bun.sleep(PAUSE_MS);
  await time("undoing", [..."u".repeat(20)]);
  for (const name of ["one", "two", "three", "four"]) {
    await Bun.sleep(PAUSE_MS);
    await time("renaming", ["r"], "Name of the tool");
    await time("renaming", [...name]);
    await time("renaming", [KEYS.enter], "Renamed");
  }
  await time("undoing", [..."uuuu"]);
  await Bun.sleep(PAUSE_MS);
  await time("filtering", ["/", ...QUERIES.flatMap((query) => [...query, KEYS.ctrl("u")])]);
  await answerMs(admin, KEYS.esc, "quit");
  const changeAndUndo = async (kind: keyof typeof KINDS, key: string, wanted: string): Promise<void> => {
    for (let i = 0; i < CHANGES; i++) {
      await Bun.sleep(PAUSE_MS);
      await time(kind, [key], wanted);
      await Bun.sleep(PAUSE_MS);
      await time(kind, ["u"], "Undone");
    }
  };
  await answerMs(admin, KEYS.enter, "Backend gets");
  await changeAndUndo("editing", "C", "asks first");
  await answerMs(admin, KEYS.esc, "Groups");
  // Down to "Ask first".
  await answerMs(admin, ",jjjj", "Settings of g");
  await changeAndUndo("setting", KEYS.enter, "Set confirm");
  for (const [kind, each] of times)
    for (const [name, rank] of Object.entries(RANKS))
      figures[`${kind} ${name}`] = each.sort((a, b) => a - b)[Math.ceil(rank * each.length) - 1] as number;
  await admin.stop();
  return figures;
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
      "An empty group": () => measure(space, {}),
      "A pattern for every tool": () => measure(space, everything),
      "An entry for every tool": () => measure(space, { tools: entries }),
    },
    settings.rounds,
  );
  printFigures(results, { first: "First frame, ms" });
  for (const name of Object.keys(RANKS))
    printFigures(
      results,
      Object.fromEntries(Object.entries(KINDS).map(([kind, label]) => [`${kind} ${name}`, `${label}, ${name} ms`])),
    );
  const worst = (figure: string): number => Math.max(...Object.values(results).map((each) => each[figure] as number));
  printRatios([
    { what: `Slowest first frame / ${FIRST_FRAME_MS} ms`, ratio: worst("first") / FIRST_FRAME_MS, atMost: 1 },
    ...Object.keys(KINDS).flatMap((kind) =>
      Object.entries(TARGET_MS).map(([name, ms]) => ({
        what: `Slowest ${name} of ${kind} / ${ms} ms`,
        ratio: worst(`${kind} ${name}`) / ms,
        atMost: 1,
      })),
    ),
  ]);
}
