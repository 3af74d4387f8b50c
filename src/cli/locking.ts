import type { Config, GroupConfig } from "../config/model.ts";
import type { Hub } from "../middleware/hub.ts";
import { View } from "../middleware/view.ts";
import { contactBackends } from "./contact.ts";

/** What `lock` and `diff` cover when no group is named: with a project, only the project's groups. */
export function groupsInScope({ groups, location }: Config): GroupConfig[] {
  return [...groups.values()].filter((group) => group.dir === (location.projectDir ?? location.dir));
}

/** Has the groups' backends list afresh, since a snapshot may predate an update. Returns why any could not. */
export async function askBackendsOf(hub: Hub, groups: GroupConfig[]): Promise<string[]> {
  const servers = new Set(groups.flatMap((group) => new View(hub, [group.name]).compiled.servers));
  return [...(await contactBackends(hub, servers, "always")).values()];
}
