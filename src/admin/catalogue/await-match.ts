import type { Topic } from "../../protocol/catalog.ts";
import type { Admin } from "../admin.ts";
import { isListing } from "../screens/server-state.ts";
import type { List } from "../widgets/list.ts";
import type { Row } from "./rows.ts";

/** How long after its start a backend may still be waited for by a search that has a doubtful match, or none. */
const DOUBTFUL_WAIT_MS = 3000;
const NO_MATCH_WAIT_MS = 30_000;

/**
 * Keys may run ahead of a backend that is still connecting, and must not pick the best of the wrong tools. A whole name
 * is sure, and so is part of one that the user has seen. 
 */
export function awaitMatch(admin: Admin, list: List<Row>, topic: Topic, isSeen: boolean): Promise<void> {
  const query = list.query.trim().toLowerCase();
  const awaited = (): string[] => {
    const name = list.current?.kind === "listed" ? list.current.key.toLowerCase() : undefined;
    const [first = "", rest] = query.split(/[\s/]+/);
    // Other backends cannot better a search within one server.
    const isWithin = rest !== undefined && name !== undefined && list.current?.server.toLowerCase() === first;
    if (name === query || isWithin || (isSeen && name?.includes(query))) return [];
    const patience = name === undefined ? NO_MATCH_WAIT_MS : DOUBTFUL_WAIT_MS;
    return [...admin.session.hub.backends.values()]
      .filter(
        (backend) => isListing(backend) && "since" in backend.state && Date.now() - backend.state.since < patience,
      )
      .map(({ config }) => config.name);
  };
  return admin.waitUntil(
    () => awaited().length === 0,
    () => `Waiting for the ${topic} of ${awaited().join(", ")}.`,
  );
}
