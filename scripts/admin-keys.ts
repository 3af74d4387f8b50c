// Writes the keymap into docs/admin.md: bun scripts/admin-keys.ts

import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { bindingsOf, KEYMAP, type Place } from "../src/admin/keymap.ts";

export const ADMIN_PAGE = resolve(import.meta.dirname, "../docs/admin.md");

function tableOf(place: Place): string {
  const rows = bindingsOf([place]).map(
    ({ keys, does }) => `| ${keys.map((key) => `\`${key}\``).join(" ")} | ${does} |`,
  );
  return [`### ${KEYMAP[place].title}`, "", "| Keys | Action |", "|---|---|", ...rows].join("\n");
}

/** The page with today's keys between its two markers. */
export function withKeys(page: string): string {
  const tables = (Object.keys(KEYMAP) as Place[]).map(tableOf).join("\n\n");
  return page.replace(
    /(<!-- keys[^>]*>\n).*(<!-- end of keys -->)/s,
    (_all, start, end) => `${start}\n${tables}\n\n${end}`,
  );
}

if (import.meta.main) writeFileSync(ADMIN_PAGE, withKeys(readFileSync(ADMIN_PAGE, "utf8")));
