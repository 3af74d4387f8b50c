import type { Tool } from "../../protocol/catalog.ts";
import { asObject } from "../../system/json.ts";
import { addTo } from "../../system/multimap.ts";
import { isVisibleTo, pageOf, withUi } from "../apps.ts";
import type { CompiledGroup, ToolRoute, UnavailableTool } from "../group.ts";
import { listResourceChain } from "./chains.ts";
import type { CompileContext } from "./context.ts";
import type { Offers } from "./offers.ts";
import type { SelectedTools } from "./tools.ts";

function withPageAt(tool: Tool, from: string, to: string): Tool {
  // Older clients read the address from other keys of `_meta`.
  const meta = Object.entries(asObject(tool._meta)).map(([key, value]) => [key, value === from ? to : value]);
  return withUi({ ...tool, _meta: Object.fromEntries(meta) }, { resourceUri: to });
}

/**
 * Makes the page of each exposed tool readable. Where an address could mean another backend's resource, the page gets
 * a new one, which is written into the route's definition.
 */
export function placePages(routes: ToolRoute[], offers: Offers): CompiledGroup["movedPages"] {
  const moved: CompiledGroup["movedPages"] = new Map();
  const byPage = new Map<string, ToolRoute[]>();
  for (const route of routes) {
    const uri = pageOf(route.original);
    if (uri !== undefined) addTo(byPage, uri, route);
  }
  if (byPage.size === 0) return moved;
  const offered = { resources: offers.resources.offers, templates: offers.templateOffers };
  for (const [uri, users] of byPage) {
    const [owner = users[0]?.server as string] = listResourceChain(offered, uri);
    if (users.every(({ server }) => server === owner)) {
      offers.addPage(uri, owner);
      continue;
    }
    for (const route of users) {
      const address = `ui://mcp-proxy/${encodeURIComponent(route.server)}/${uri.replace(/^ui:\/\//, "")}`;
      moved.set(address, { server: route.server, uri });
      route.definition = withPageAt(route.definition, uri, address);
    }
  }
  return moved;
}

/** One backend's rows by its own name for each tool. A tool's shadowed rows count only when it has no others. */
function indexRows(selected: SelectedTools, server: string): Map<string, (ToolRoute | UnavailableTool)[]> {
  const rows = new Map<string, (ToolRoute | UnavailableTool)[]>();
  const isOwn = (row: { server: string }): boolean => row.server === server;
  for (const row of [...selected.tools.values(), ...selected.unavailable.values()].filter(isOwn))
    addTo(rows, row.originalName, row);
  for (const row of [...selected.shadowed, ...selected.unpickedAppTools].filter(isOwn))
    if (!rows.has(row.originalName)) rows.set(row.originalName, [row]);
  return rows;
}

/**
 * Where a page's calls go. A page uses its backend's own tool names, and a call does not say which page made it, so a
 * name that could mean two tools is refused.
 */
export function routePageCalls(context: CompileContext, selected: SelectedTools): CompiledGroup["pageTools"] {
  const pageTools: CompiledGroup["pageTools"] = new Map();
  const withPages = [...selected.tools.values()].filter(({ original }) => pageOf(original) !== undefined);
  // A page may still be open when a lock or a faulty entry has taken its tool away.
  const withdrawn = [...selected.unavailable.values()].filter(({ server, originalName }) => {
    const tool = context.input.catalogOf(server)?.findTool(originalName);
    return tool !== undefined && pageOf(tool) !== undefined;
  });
  // Tools that the group leaves out count too: a page that calls one must not reach another backend's instead.
  const meanings = new Map<string, { server: string; tool: Tool; rows: (ToolRoute | UnavailableTool)[] }[]>();
  for (const server of new Set([...withPages, ...withdrawn].map((row) => row.server))) {
    const rows = indexRows(selected, server);
    for (const tool of context.input.catalogOf(server)?.tools ?? []) {
      const meaning = { server, tool, rows: rows.get(tool.name) ?? [] };
      if (isVisibleTo("app", tool)) addTo(meanings, tool.name, meaning);
    }
  }
  for (const [name, meant] of meanings) {
    const rows = meant.flatMap((meaning) => meaning.rows);
    const [first] = rows;
    if (!first) continue;
    const holder = selected.tools.get(name) ?? selected.unavailable.get(name);
    const isOwnName = holder !== undefined && rows.includes(holder);
    if (meant.length === 1 && (holder ? isOwnName : rows.length === 1)) {
      pageTools.set(name, holder ?? first);
      continue;
    }
    const rivals =
      meant.length > 1 || holder ? meant.map(({ server }) => `${server}/${name}`) : rows.map((row) => row.name);
    if (holder && !isOwnName) rivals.push(`${holder.server}/${holder.originalName}`);
    const message =
      `A page's call to "${name}" could mean ${rivals.join(" or ")}. ` +
      'Serve each backend apart ("mcp-proxy install --per-backend"), or expose the tool once.';
    // The name is not blocked if the model calls a tool by it too.
    const isForModel = holder !== undefined && ("cause" in holder || isVisibleTo("model", holder.original));
    if (!isForModel) pageTools.set(name, { ...first, cause: "withheld", message: `${message} Nothing ran.` });
    const page = withPages.find(({ server }) => server === first.server);
    if (page && meant.some(({ tool }) => !isVisibleTo("model", tool) || pageOf(tool)))
      context.report("warning", page.group, page.entry.place, message);
  }
  return pageTools;
}
