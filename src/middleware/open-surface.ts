import type { Exposure } from "../config/model.ts";
import type { Hub } from "./hub.ts";
import type { Surface } from "./surface.ts";
import { View } from "./view.ts";

export interface SurfaceOptions {
  /** In place of the first group's own. */
  exposure?: Exposure;
  /** Only this backend's share of the groups, under its own tool names and with no helper tools. */
  server?: string;
}

/** Merged groups as clients meet them. Throws if a group is unknown or faulty. */
export async function openSurface(hub: Hub, groupNames: string[], options: SurfaceOptions = {}): Promise<Surface> {
  return new View(hub, groupNames, options.server);
}
