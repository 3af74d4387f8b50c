import type { Exposure } from "../../config/model.ts";
import type { Call, Owner, Settle } from "../../protocol/call.ts";
import type { Lists, Tool } from "../../protocol/catalog.ts";
import { decodeString } from "../../protocol/raw.ts";
import { routeCall } from "../route-call.ts";
import type { View } from "../view.ts";
import { callExposed, isRerouted, type Stage } from "./dispatch.ts";
import { Expansions } from "./expansions.ts";
import type { Helper } from "./helpers.ts";
import { invokeTool } from "./invoke.ts";
import { afterLists, runHelper } from "./run-helper.ts";
import { instructionsOf, listedTools, type Showing, showingOf } from "./shown.ts";
import { type Summaries, summaryFile } from "./summaries.ts";

interface Listed {
  showing: Showing;
  summaries: Summaries;
  lists: Lists;
  byName?: Map<string, Tool>;
}

const NONE: readonly string[] = [];

/** Applies a mode and the result rules to a view: to what it lists, and to each tool call. */
export class Layer implements Stage {
  readonly expansions: Expansions;
  private current: Showing | undefined;
  private helpersByName = new Map<string, Helper>();
  /** By the tools that are expanded in it. */
  private readonly listed = new WeakMap<readonly string[], Listed>();
  private readonly stopWatching: () => void;

  constructor(
    readonly view: View,
    private readonly options: { exposure?: Exposure; server?: string; wholeResults?: boolean },
  ) {
    this.expansions = new Expansions(view.hub.config.location.dir, view.groupNames, this.announce);
    this.stopWatching = summaryFile().watch(this.announce);
  }

  get showing(): Showing {
    const { compiled } = this.view;
    if (this.current?.compiled !== compiled) {
      const { exposure = compiled.groups[0]?.exposure ?? "full", server, wholeResults } = this.options;
      this.current = showingOf(compiled, exposure, server !== undefined || wholeResults);
      this.helpersByName = new Map([...this.current.helpers].map(([id, { name }]) => [name, id]));
    }
    return this.current;
  }

  get instructions(): string | undefined {
    return instructionsOf(this.showing);
  }

  lists(owner: Owner | undefined): Lists {
    return this.listedFor(owner, summaryFile().read()).lists;
  }

  tool(name: string, owner: Owner | undefined): Tool | undefined {
    // This is asked during calls, which have no use for the newest summaries.
    const listed = this.listedFor(owner, summaryFile().lastRead);
    listed.byName ??= new Map(listed.lists.tools.map((tool) => [tool.name, tool]));
    return listed.byName.get(name);
  }

  handle(call: Call, settle: Settle): void {
    if (isRerouted(call)) return call.again();
    const name = call.method === "tools/call" ? decodeString(call.params.get("name")) : undefined;
    if (name === undefined) return routeCall(this.view, call, settle);
    const helper = this.helperNamed(name);
    if (helper === undefined) callExposed(this, { name, call, settle });
    else if (helper === "invoke_tool" || helper === "invoke_readonly_tool") invokeTool(this, helper, call, settle);
    else {
      // The lists may bring a tool of this very name.
      afterLists(this.view, call, settle, () =>
        this.helperNamed(name) === helper ? runHelper(this, helper, call, settle) : this.handle(call, settle),
      );
    }
  }

  close(): void {
    this.stopWatching();
    this.expansions.close();
  }

  readonly announce = (): void => {
    for (const watcher of this.view.watchers) watcher();
  };

  private helperNamed(name: string): Helper | undefined {
    return this.showing.helpers.size > 0 ? this.helpersByName.get(name) : undefined;
  }

  private listedFor(owner: Owner | undefined, summaries: Summaries): Listed {
    const { showing } = this;
    // 2026-07-28 forbids a list that varies by connection, and only a legacy owner has an audience.
    const mayExpand = owner?.audience && showing.helpers.has("expand_tool");
    const expanded = (mayExpand && this.expansions.of(owner)) || NONE;
    let listed = this.listed.get(expanded);
    if (listed?.showing !== showing || listed.summaries !== summaries) {
      const lists = { ...showing.compiled.lists, tools: listedTools(showing, summaries, expanded) };
      listed = { showing, summaries, lists };
      this.listed.set(expanded, listed);
    }
    return listed;
  }
}
