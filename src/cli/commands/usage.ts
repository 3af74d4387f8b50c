import { ALL } from "../../config/groups.ts";
import { recordedTallies, type UsageReport, usageReport } from "../../middleware/usage/report.ts";
import { usageLines } from "../../middleware/usage/text.ts";
import { compileLive, requireReadable, withHub } from "../contact.ts";
import { locationOf } from "../location.ts";
import { paint, print, printJson, type ReportOptions } from "../output.ts";

export function run(group: string | undefined, options: ReportOptions): Promise<void> {
  return withHub(locationOf(options), async (hub) => {
    const { config } = hub;
    requireReadable(config);
    const tallies = recordedTallies(hub);
    const used = [...new Set(tallies.map((tally) => tally.group))].filter(
      (name) => config.groups.get(name)?.faults.length === 0,
    );
    const reports: UsageReport[] = [];
    for (const name of group === undefined ? used : [group])
      reports.push(usageReport(hub, await compileLive(hub, [name]), tallies));

    if (options.json) printJson(group === undefined ? reports : reports[0]);
    else if (reports.length > 0) print(reports.map((report) => usageLines(report, paint).join("\n")).join("\n\n"));
    else if (config.recordUsage)
      print(`No calls are recorded yet. Serve a group, such as "${ALL}", to a client and work for a while.`);
    else print('No calls are recorded, because groups.json has "recordUsage": false.');
  });
}
