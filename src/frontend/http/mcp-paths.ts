import type { Config, Exposure, GroupConfig } from "../../config/model.ts";
import { GroupServer, type GroupServerOptions, type ServerEndpoint } from "../../server/group-server.ts";
import type { Runtime } from "../../server/runtime.ts";
import { openSchemaEndpoint } from "../../server/schema-endpoint.ts";

/** One MCP path of the service, for one set of groups. */
export class McpPath {
  /** Run when a reload takes the path away. */
  readonly onClose = new Set<() => void>();
  private opened: ServerEndpoint | undefined;

  /** `name` is the same for every set of groups. `groupNames` are those that are served here. */
  constructor(
    readonly runtime: Runtime,
    readonly name: string,
    readonly groupNames: readonly string[],
    private readonly open: () => ServerEndpoint,
  ) {}

  get endpoint(): ServerEndpoint {
    this.opened ??= this.open();
    return this.opened;
  }

  close(): void {
    for (const step of [...this.onClose]) step();
    this.opened?.close();
  }
}

function decodeSegment(segment: string): string | undefined {
  try {
    return decodeURIComponent(segment);
  } catch {
    return undefined;
  }
}

/** The MCP paths for a set of groups. Each is compiled when first used, and backends' paths follow the config. */
export class McpPaths {
  readonly merged: McpPath;
  readonly groups = new Map<string, McpPath>();
  private readonly schemas: McpPath;
  /** The paths of single backends that have been asked for. */
  private readonly byServer = new Map<string, McpPath>();
  /** The merged groups with no exposure applied. */
  readonly groupServer: GroupServer;
  private config: Config;

  /** Throws if a group is unknown or faulty. */
  constructor(
    private readonly runtime: Runtime,
    private readonly groupNames: string[],
    private readonly options: GroupServerOptions,
  ) {
    this.groupServer = new GroupServer(runtime, groupNames);
    this.merged = this.createPath("/mcp", groupNames);
    this.schemas = new McpPath(runtime, "/schemas/mcp", groupNames, () => openSchemaEndpoint(runtime, groupNames));
    for (const group of groupNames) this.groups.set(group, this.createPath(`/groups/${group}/mcp`, [group]));
    this.config = runtime.config;
    runtime.watchers.add(this.prune);
  }

  /** The enabled backends that the groups draw on. */
  get servers(): string[] {
    return this.groupServer.compiled.servers;
  }

  get all(): McpPath[] {
    return [this.merged, this.schemas, ...this.groups.values(), ...this.byServer.values()];
  }

  find(path: string): McpPath | undefined {
    if (path === "/mcp") return this.merged;
    if (path === "/schemas/mcp") return this.schemas;
    // A slash in a name may come as it is, since some proxies decode %2F on the way.
    const [, kind, segment] = /^\/(groups|servers)\/(.+)\/mcp$/.exec(path) ?? [];
    const name = segment && decodeSegment(segment);
    if (!name) return undefined;
    return kind === "groups" ? this.groups.get(name) : (this.byServer.get(name) ?? this.addServerPath(name));
  }

  /** The same paths on another runtime. */
  copyTo(runtime: Runtime): McpPaths {
    return new McpPaths(runtime, this.groupNames, this.options);
  }

  close(): void {
    this.runtime.watchers.delete(this.prune);
    for (const mcpPath of this.all) mcpPath.close();
    this.groupServer.close();
  }

  private createPath(name: string, groupNames: string[], server?: string): McpPath {
    return new McpPath(
      this.runtime,
      name,
      groupNames,
      () => new GroupServer(this.runtime, groupNames, { ...this.options, server }),
    );
  }

  private addServerPath(server: string): McpPath | undefined {
    if (!this.servers.includes(server)) return undefined;
    const mcpPath = this.createPath(`/servers/${server}/mcp`, this.groupNames, server);
    this.byServer.set(server, mcpPath);
    return mcpPath;
  }

  private readonly prune = (): void => {
    if (this.config === this.runtime.config) return;
    this.config = this.runtime.config;
    for (const [server, mcpPath] of this.byServer) {
      if (this.servers.includes(server)) continue;
      this.byServer.delete(server);
      mcpPath.close();
    }
  };
}

/** Longer than a call is held for a client's answer. */
const UNUSED_MS = 15 * 60_000;

/** People get no management tools, because those change what others are shown and report on others' calls. */
function dropManagementTools(group: GroupConfig): GroupConfig {
  return { ...group, managementTools: false };
}

/** The MCP paths that people are served. Those with the same groups share one set, which is closed when it goes unused. */
export class PeoplePaths {
  private readonly byGroups = new Map<string, { paths: McpPaths; wasUsed: boolean }>();

  /** `listBusyPaths` gives the paths that have a response open. */
  constructor(
    private readonly runtime: Runtime,
    private readonly exposure: Exposure | undefined,
    listBusyPaths: () => object[],
  ) {
    setInterval(() => this.closeUnused(new Set(listBusyPaths())), UNUSED_MS).unref();
  }

  open(groups: readonly string[]): McpPaths {
    const key = JSON.stringify(groups);
    let entry = this.byGroups.get(key);
    if (!entry) {
      const options = { exposure: this.exposure, adjust: dropManagementTools };
      entry = { paths: new McpPaths(this.runtime, [...groups], options), wasUsed: true };
      this.byGroups.set(key, entry);
    }
    entry.wasUsed = true;
    return entry.paths;
  }

  private closeUnused(busy: Set<object>): void {
    for (const [key, entry] of this.byGroups) {
      const isBusy = entry.paths.all.some((path) => path.onClose.size > 0 || busy.has(path));
      if (!isBusy && !entry.wasUsed) {
        this.byGroups.delete(key);
        entry.paths.close();
      }
      entry.wasUsed = isBusy;
    }
  }
}
