import type { Tool } from "../../protocol/catalog.ts";
import { asObject, asString } from "../../system/json.ts";

export interface SearchDocument {
  tool: Tool;
  server: string;
}

export interface SearchField {
  text(document: SearchDocument): string;
  /** What one occurrence counts for. */
  weight: number;
  /** How far a long text dilutes its words, from 0 to 1: BM25's `b`. */
  dilution: number;
}

// Text past these limits is mostly examples and details, which cost time to index and blur the ranking.
const MAX_OPENING = 200;
const MAX_DESCRIPTION = 1000;
const MAX_PARAMETERS = 30;
const MAX_PARAMETER_PROSE = 300;

export const FIELDS: SearchField[] = [
  { text: dropServerPrefix, weight: 3, dilution: 0.5 },
  { text: ({ server }) => server, weight: 1.5, dilution: 0 },
  { text: titleOf, weight: 1, dilution: 0.5 },
  { text: openingOf, weight: 1, dilution: 0.5 },
  { text: ({ tool }) => asString(tool.description).slice(0, MAX_DESCRIPTION), weight: 1, dilution: 0.75 },
  { text: joinParameterNames, weight: 0.4, dilution: 0.5 },
  { text: joinParameterProse, weight: 0.25, dilution: 0.5 },
];

/** A tool's name without the server's, which is put in front to keep names apart. */
export function dropServerPrefix({ tool, server }: SearchDocument): string {
  return tool.name.startsWith(`${server}__`) ? tool.name.slice(server.length + 2) : tool.name;
}

function titleOf({ tool }: SearchDocument): string {
  return asString(tool.title ?? asObject(tool.annotations).title).slice(0, MAX_OPENING);
}

function openingOf({ tool }: SearchDocument): string {
  const start = asString(tool.description).trimStart().slice(0, MAX_OPENING);
  return start.split(/\.\s|。|\n\s*\n/, 1)[0] ?? "";
}

function joinParameterNames({ tool }: SearchDocument): string {
  return Object.keys(asObject(tool.inputSchema.properties)).slice(0, MAX_PARAMETERS).join(" ");
}

function joinParameterProse({ tool }: SearchDocument): string {
  let prose = "";
  for (const parameter of Object.values(asObject(tool.inputSchema.properties))) {
    if (prose.length > MAX_PARAMETER_PROSE) break;
    const { description, enum: choices } = asObject(parameter);
    const options = Array.isArray(choices) ? choices.slice(0, MAX_PARAMETERS).map(asString).join(" ") : "";
    prose += ` ${`${options} ${asString(description)}`.slice(0, MAX_OPENING)}`;
  }
  return prose;
}
