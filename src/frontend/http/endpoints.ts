import type { Config, Exposure } from "../../config/model.ts";
import { openSchemaSurface } from "../../middleware/exposure/schema-surface.ts";
import type { Hub } from "../../middleware/hub.ts";
import { openSurface } from "../../middleware/open-surface.ts";
import type { Surface } from "../../middleware/surface.ts";
import { View } from "../../middleware/view.ts";

/** A path at which MCP is spoken. */
export class Endpoint {
  /** Set once `open` has resolved. */
  surface: Surface | undefined;
  /** Run when a reload takes the path away. */
  readonly onClose = new Set<() => void>();
  private opening: Promise<Surface> | undefined;

  /** `group` is set on a group's own path, which that group's token opens too. */
  constructor(
    private readonly load: () => Promise<Surface>,
    readonly group?: string,
  ) {}

  open(): Promise<Surface> {
    this.opening ??= this.load().then((surface) => (this.surface = surface));
    return this.opening;
  }

  close(): void {
    for (const step of [...this.onClose]) step();
    void this.opening?.then((surface) => surface.close());
  }
}

function decoded(segment: string): string | undefined {
  try {
    return decodeURIComponent(segment);
  } catch {
    return undefined;
  }
}

/** The MCP paths of a service. Each is compiled when first used, and backends' paths follow the config. */
export class Endpoints {
  readonly merged: Endpoint;
  readonly groups = new Map<string, Endpoint>();
  private readonly schemas: Endpoint;
  private readonly shares = new Map<string, Endpoint>();
  /** The merged groups with no exposure applied. */
  readonly view: View;
  private config: Config;

  /** Throws if a group is unknown or faulty. */
  constructor(
    private readonly hub: Hub,
    private readonly groupNames: string[],
    private readonly exposure: Exposure | undefined,
  ) {
    this.view = new View(hub, groupNames);
    this.merged = new Endpoint(() => openSurface(hub, groupNames, { exposure }));
    this.schemas = new Endpoint(() => openSchemaSurface(hub, groupNames));
    for (const group of groupNames)
      this.groups.set(group, new Endpoint(() => openSurface(hub, [group], { exposure }), group));
    this.config = hub.config;
    hub.watchers.add(() => this.prune());
  }

  /** The enabled backends that the served groups draw on. */
  get servers(): string[] {
    return this.view.compiled.servers;
  }

  find(path: string): Endpoint | undefined {
    if (path === "/mcp") return this.merged;
    if (path === "/schemas/mcp") return this.schemas;
    // A slash in a name may come as it is, since some proxies decode %2F on the way.
    const [, kind, segment] = /^\/(groups|servers)\/(.+)\/mcp$/.exec(path) ?? [];
    const name = segment && decoded(segment);
    if (!name) return undefined;
    return kind === "groups" ? this.groups.get(name) : (this.shares.get(name) ?? this.addShare(name));
  }

  private addShare(server: string): Endpoint | undefined {
    if (!this.servers.includes(server)) return undefined;
    const endpoint = new Endpoint(() => openSurface(this.hub, this.groupNames, { exposure: this.exposure, server }));
    this.shares.set(server, endpoint);
    return endpoint;
  }

  private prune(): void {
    if (this.config === this.hub.config) return;
    this.config = this.hub.config;
    for (const [server, endpoint] of this.shares) {
      if (this.servers.includes(server)) continue;
      this.shares.delete(server);
      endpoint.close();
    }
  }
}
