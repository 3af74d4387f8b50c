import type { Topic } from "../../../protocol/catalog.ts";
import type { Admin } from "../admin.ts";
import type { CatalogueRow } from "./rows.ts";

/** For how long after its start a backend is waited for, by how good the best match is without it. */
const WAIT_MS = { partOfName: 3000, loose: 8000, none: 30_000 };

/**
 * Waits for backends that are still connecting, so that fast keys do not pick the best of the wrong tools. There is no
 * wait for a whole name, or for part of one that the user has seen on the screen.
 */
export function awaitMatch(
  admin: Admin,
  topic: Topic,
  typed: string,
  getBest: () => CatalogueRow | undefined,
): Promise<void> {
  const query = typed.trim().toLowerCase();
  const isSeen = !admin.keys.isTypedAhead;
  return admin.keys.waitForLists(topic, ({ state }) => {
    const best = getBest();
    const name = best?.kind === "listed" ? best.key.toLowerCase() : undefined;
    const [first = "", rest] = query.split(/[\s/]+/);
    // Other backends cannot improve a search within one server.
    const isWithin = rest !== undefined && name !== undefined && best?.server.toLowerCase() === first;
    if (name === query || isWithin || (isSeen && name?.includes(query))) return false;
    const waitMs = WAIT_MS[name === undefined ? "none" : name.includes(query) ? "partOfName" : "loose"];
    return "since" in state && Date.now() - state.since < waitMs;
  });
}
