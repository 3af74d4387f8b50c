import { printRatios } from "../kit/report.ts";
import type { Settings } from "../kit/suite.ts";
import { scaleCalls } from "../scale/calls.ts";
import { scaleFleets } from "../scale/fleets.ts";

/** `--largest` is the largest message in MB, and `--only` a regular expression for the rows to measure. */
export const options = { largest: { type: "string", default: "100" }, only: { type: "string", default: "" } } as const;

export async function run({ largest, only }: Settings): Promise<void> {
  const rows = new RegExp(only as string);
  printRatios([...(await scaleCalls(Number(largest), rows)), ...(await scaleFleets(rows))].filter(({ what }) => what));
}
