import type { GroupConfig } from "../../config/model.ts";
import { usesBackend } from "../../config/patterns.ts";
import type { Topic } from "../../protocol/catalog.ts";
import type { CompiledGroup, Offer } from "../group.ts";

/** The backends to try in turn. An offer from a `*` entry counts only when it is the first. */
export function chainOf(offers: Offer[] = []): string[] {
  const ordered = offers.toSorted((a, b) => a.order - b.order);
  return [...new Set(ordered.filter((offer, i) => i === 0 || !offer.fromWildcard).map((offer) => offer.server))];
}

export function listResourceChain(
  { resources, templates }: Pick<CompiledGroup, "resources" | "templates">,
  uri: string,
): string[] {
  const exact = resources.get(uri) ?? [];
  // A backend that lists this exact URI outranks another backend's template from a `*` entry.
  const general = templates.filter((offer) => !(offer.fromWildcard && exact.length > 0) && offer.matches(uri));
  return chainOf([...exact, ...general]);
}

/** The groups with an entry for this backend. */
export function findGroupsUsing(groups: GroupConfig[], server: string): GroupConfig[] {
  return groups.filter((group) => usesBackend(group, server));
}

/**
 * The groups that offer a URI, template or prompt from these backends. If no entry offers it, as with an MCP App's page
 * or a resource link, every group that uses the backend counts.
 */
export function findOfferingGroups(
  compiled: CompiledGroup,
  topic: Topic,
  key: string,
  servers: string[],
): GroupConfig[] {
  const { groups, prompts, resources, templates } = compiled;
  if (groups.length === 1) return groups;
  const offers =
    topic === "prompts"
      ? (prompts.get(key) ?? [])
      : [...(resources.get(key) ?? []), ...templates.filter((offer) => offer.key === key || offer.matches(key))];
  const offering = servers.flatMap((server) => {
    const own = offers.flatMap((offer) => (offer.server === server ? (offer.group ?? []) : []));
    return own.length > 0 ? own : findGroupsUsing(groups, server);
  });
  return [...new Set(offering)];
}

export function listTemplateChain({ templates }: CompiledGroup, template: string): string[] {
  return chainOf(templates.filter((offer) => offer.key === template));
}
