import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "time", version: "1.0.0" });
const annotations = { readOnlyHint: true };
const timezone = z.string().describe("An IANA time zone name, such as Europe/Paris, America/Chicago or UTC");
const instant = z.string().describe("A moment in ISO 8601 form with an offset, such as 2030-01-31T09:00:00Z");
const text = (value) => ({ content: [{ type: "text", text: value }] });

function inZone(date, timeZone) {
  return text(`${date.toLocaleString("sv-SE", { timeZone })} ${timeZone}`);
}

function parseInstant(iso) {
  const date = new Date(iso);
  if (Number.isNaN(date.getTime())) throw new Error(`${iso} is not an ISO 8601 time`);
  return date;
}

server.registerTool(
  "get_current_time",
  {
    description:
      "Get the current date and time in a time zone. The answer has the form YYYY-MM-DD HH:MM:SS, on a 24-hour " +
      "clock, and takes daylight saving time into account. Use list_timezones first if unsure of the zone's name.",
    inputSchema: { timezone },
    annotations,
  },
  (args) => inZone(new Date(), args.timezone),
);

server.registerTool(
  "convert_time",
  {
    description: "Show a moment as the local time of a time zone.",
    inputSchema: { time: instant, timezone },
    annotations,
  },
  (args) => inZone(parseInstant(args.time), args.timezone),
);

server.registerTool(
  "hours_between",
  {
    description: "Count the hours from one moment to another. The answer is negative if the second comes first.",
    inputSchema: { from: instant, to: instant },
    annotations,
  },
  ({ from, to }) => text(String((parseInstant(to) - parseInstant(from)) / 3_600_000)),
);

server.registerTool(
  "list_timezones",
  {
    description: "List the names of the time zones that the other tools accept, one on each line.",
    inputSchema: { region: z.string().optional().describe("Only names that start with this, such as Europe") },
    annotations,
  },
  ({ region = "" }) => {
    const names = Intl.supportedValuesOf("timeZone").filter((name) => name.startsWith(region));
    return text(names.join("\n"));
  },
);

await server.connect(new StdioServerTransport());
