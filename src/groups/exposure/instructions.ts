import type { Tool } from "../../protocol/catalog.ts";
import type { JsonObject } from "../../system/json.ts";
import { toOneLine } from "../../system/printable.ts";
import type { CompiledGroup, InstructionSection } from "../group.ts";
import { type Helpers, nameServers } from "./helpers.ts";

// A client expects an entry's instructions to be those of one server. Merged ones are laid out so that each backend's
// text reaches the model much as it would directly.

/** Codex shows the model the first line, and appends the whole text to every tool, where its search matches it. */
const APPENDS_TO_TOOLS = "codex-mcp-client";
/** Claude Code keeps only the first `MAX_LENGTH` characters. */
const CUTS = "claude-code";
const MAX_LENGTH = 4096;

const joinParagraphs = (...paragraphs: (string | undefined)[]): string => paragraphs.filter(Boolean).join("\n\n");
const writeSection = ({ heading, text }: InstructionSection): string => joinParagraphs(heading, text);

/** False for one backend, and for groups whose own instructions replace their backends'. */
function isMerged({ servers, groups }: CompiledGroup): boolean {
  return servers.length > 1 && groups.some((group) => group.instructions === undefined);
}

function mergeSections({ servers }: CompiledGroup, sections: InstructionSection[], notice?: string): string {
  return joinParagraphs(`Servers: ${toOneLine(servers.join(", "))}.`, notice, ...sections.map(writeSection));
}

/** Whether a client may cut some backends' text off the merged instructions. */
export function isOverlong(compiled: CompiledGroup): boolean {
  return isMerged(compiled) && mergeSections(compiled, compiled.instructions).length > MAX_LENGTH;
}

/** Lays out instructions that a client may cut. The backends are named first, and short texts precede long ones. */
function writeOverlong(compiled: CompiledGroup, reader: string | undefined): string {
  const rank = ({ server, text }: InstructionSection): number => (server === undefined ? 0 : text.length);
  const sections = compiled.instructions.toSorted((a, b) => rank(a) - rank(b));
  const names = toOneLine(sections.flatMap(({ server }) => server ?? []).join(", "));
  const remedy = reader ? ` Before you use a server whose text is cut off, read it with ${reader}.` : "";
  return mergeSections(compiled, sections, names && `Instructions follow for ${names}.${remedy}`);
}

/** The instructions of a mode that lists tools. `clientInfo` is what the client calls itself. */
export function writeInstructions(compiled: CompiledGroup, helpers: Helpers, clientInfo?: JsonObject): string {
  const { instructions: sections } = compiled;
  if (!isMerged(compiled)) return joinParagraphs(...sections.map(writeSection));
  if (clientInfo?.name === APPENDS_TO_TOOLS) {
    const withTools = new Set<string | undefined>(Array.from(compiled.tools.values(), (route) => route.server));
    const remaining = sections.filter(({ server }) => !withTools.has(server));
    return mergeSections(compiled, remaining);
  }
  if (!isOverlong(compiled)) return mergeSections(compiled, sections);
  return writeOverlong(compiled, clientInfo?.name === CUTS ? helpers.get("get_server_info")?.name : undefined);
}

/** Adds to a list of tools what `writeInstructions` relies on for this client. For most it is the same array. */
export function supplementTools(
  tools: Tool[],
  compiled: CompiledGroup,
  helpers: Helpers,
  clientInfo?: JsonObject,
): Tool[] {
  const reader = helpers.get("get_server_info");
  if (clientInfo?.name === CUTS && reader) return [...tools, reader.definition];
  if (clientInfo?.name !== APPENDS_TO_TOOLS || !isMerged(compiled)) return tools;
  const texts = new Map(compiled.instructions.map(({ server, text }) => [server, text]));
  return tools.map((tool) => {
    const route = compiled.tools.get(tool.name);
    const text = route && texts.get(route.server);
    return text ? { ...tool, description: joinParagraphs(tool.description, text) } : tool;
  });
}

/** The instructions in `search`. The backends' own are left out, and the agent gets them from `get_server_info`. */
export function writeSearchInstructions(compiled: CompiledGroup, helpers: Helpers): string {
  const finder = helpers.get("list_tools");
  const ours = `Servers: ${nameServers(compiled)}.${finder ? ` Find their tools with ${finder.name}.` : ""}`;
  return joinParagraphs(ours, ...new Set(compiled.groups.map((group) => group.instructions)));
}
