const THINGS = (
  "issue comment branch release invoice customer page folder message channel ticket event contact report " +
  "dashboard alert deployment secret table query document task project label webhook order product user team build"
).split(" ");
const SCOPES = "project team workspace account region archive draft shared billing audit".split(" ");

const ACTIONS = [
  { verb: "list", readOnly: true, lead: "List the $s that the caller can see, newest first." },
  { verb: "get", readOnly: true, lead: "Fetch one $ by its identifier, with all of its fields." },
  { verb: "search", readOnly: true, lead: "Search $s by keyword and return the best matches." },
  { verb: "export", readOnly: true, lead: "Export $s to a file and return a link to it." },
  { verb: "create", readOnly: false, lead: "Create a new $ and return it." },
  { verb: "update", readOnly: false, lead: "Change the given fields of an existing $." },
  { verb: "move", readOnly: false, lead: "Move the $ to another owner or location." },
  { verb: "delete", readOnly: false, lead: "Delete the $ for good. This cannot be undone." },
];

const REMARKS = [
  "Results come in pages; pass the cursor from one response to get the next.",
  "The caller needs access to the workspace that holds the $, or the request is refused.",
  "Use this when the user names a specific $, and prefer a search when they only describe it.",
  "Dates are ISO 8601 in UTC, e.g. 2025-03-14T09:30:00Z.",
  "Archived $s are left out unless they are asked for.",
  "IMPORTANT: identifiers are case-sensitive, so never guess one.",
  "\n\nReturns:\n- id: the identifier of the $\n- url: where a person can open it\n- updated_at: when it last changed",
];

const PARAMETERS: Record<string, object> = {
  owner: { type: "string", description: "The user or organisation that owns it" },
  query: { type: "string", minLength: 1, description: "Words to look for. Put a phrase in double quotes." },
  limit: { type: "integer", minimum: 1, maximum: 100, default: 30, description: "How many results to return at most" },
  cursor: { type: "string", description: "Where the previous page ended. Leave it out for the first page." },
  state: { type: "string", enum: ["open", "closed", "all"], description: "Only those in this state" },
  title: { type: "string", maxLength: 200, description: "A short title, shown in lists" },
  description: { type: "string", description: "Longer text, in Markdown" },
  labels: { type: "array", items: { type: "string" }, description: "Names of labels, all of which must exist" },
  since: { anyOf: [{ type: "string", format: "date-time" }, { type: "null" }], description: "Changed after this time" },
  dry_run: { type: "boolean", default: false, description: "Check the request and change nothing" },
  sort: {
    type: "object",
    description: "The order of the results",
    properties: { field: { type: "string" }, direction: { type: "string", enum: ["asc", "desc"] } },
    required: ["field"],
  },
};

/** `count` tools with unique names, in the style and size of real servers'. The same seed gives the same tools. */
export function syntheticCatalog(count: number, seed = 1) {
  let state = seed;
  const below = (bound: number) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
  const pick = <T>(items: T[]) => items[below(items.length)] as T;
  const some = <T>(items: T[]) => items.filter(() => below(5) < 2);
  const names = new Set<string>();

  const tools = Array.from({ length: count }, (_, index) => {
    const { verb, readOnly, lead } = pick(ACTIONS);
    const thing = pick(THINGS);
    const candidates = [`${verb}_${thing}`, `${verb}_${pick(SCOPES)}_${thing}`];
    const name = candidates.find((candidate) => !names.has(candidate)) ?? `${candidates[1]}_${index}`;
    names.add(name);
    const id = `${thing}_id`;
    const properties = {
      [id]: { type: "string", description: `The identifier of the ${thing}` },
      ...structuredClone(Object.fromEntries(some(Object.entries(PARAMETERS)))),
    };
    return {
      name,
      description: [lead, ...some(REMARKS)].join(" ").replaceAll("$", thing),
      inputSchema: { type: "object", properties, required: [id], additionalProperties: false },
      annotations: { readOnlyHint: readOnly, destructiveHint: verb === "delete" },
    };
  });
  return { tools };
}
