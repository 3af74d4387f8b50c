import { showsPages } from "../groups/apps.ts";
import { supplementTools } from "../groups/exposure/instructions.ts";
import { type ExposurePlan, listExposedTools } from "../groups/exposure/plan.ts";
import { locateSummaries, type Summaries } from "../groups/exposure/summaries.ts";
import type { ClientChannel, ClientSession } from "../protocol/call.ts";
import type { Lists, Tool } from "../protocol/catalog.ts";
import type { HelperHost } from "./helpers/helper.ts";
import { listPageTools } from "./pages.ts";

interface ExposedLists {
  plan: ExposurePlan;
  summaries: Summaries;
  lists: Lists;
  byName?: Map<string, Tool>;
}

const NO_TOOLS: readonly string[] = [];
const NO_SUMMARIES: Summaries = new Map();

/** The lists of a group server as each client is shown them, with the stored summaries and the client's expanded tools. */
export class ClientLists {
  /** Keyed by the tools that a client has expanded. */
  private readonly exposed = new WeakMap<readonly string[], ExposedLists>();
  private stopWatchingSummaries: (() => void) | undefined;

  constructor(private readonly host: Pick<HelperHost, "plan" | "expansions" | "announce">) {}

  list(session?: ClientSession, client?: Pick<ClientChannel, "capabilities" | "clientInfo">): Lists {
    const isShortened = this.host.plan.mode !== "full";
    if (isShortened) this.stopWatchingSummaries ??= locateSummaries().watch(this.host.announce);
    const { plan, lists } = this.expose(session, isShortened ? locateSummaries().read() : NO_SUMMARIES);
    const shown = showsPages(client?.capabilities) ? listPageTools(plan, lists) : lists;
    if (plan.isSearched) return shown;
    const tools = supplementTools(shown.tools, plan.compiled, plan.helpers, client?.clientInfo);
    return tools === shown.tools ? shown : { ...shown, tools };
  }

  findTool(name: string, session?: ClientSession): Tool | undefined {
    // Calls ask for this, and should not pay for a look at the summaries on disk.
    const exposed = this.expose(session, this.host.plan.mode === "full" ? NO_SUMMARIES : locateSummaries().lastRead);
    exposed.byName ??= new Map(exposed.lists.tools.map((tool) => [tool.name, tool]));
    return exposed.byName.get(name);
  }

  close(): void {
    this.stopWatchingSummaries?.();
  }

  private expose(session: ClientSession | undefined, summaries: Summaries): ExposedLists {
    const { plan } = this.host;
    // 2026-07-28 forbids a list that varies by connection, and only a legacy session has a channel.
    const canExpand = session?.channel !== undefined && plan.helpers.has("expand_tool");
    const expanded = (canExpand && this.host.expansions.of(session)) || NO_TOOLS;
    let exposed = this.exposed.get(expanded);
    if (exposed?.plan !== plan || exposed.summaries !== summaries) {
      const lists = { ...plan.compiled.lists, tools: listExposedTools(plan, summaries, expanded) };
      exposed = { plan, summaries, lists };
      this.exposed.set(expanded, exposed);
    }
    return exposed;
  }
}
