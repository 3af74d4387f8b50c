import type { ClientSession } from "../protocol/call.ts";
import { decodeString, type Members, mentions } from "../protocol/raw.ts";
import { itemsOf, membersOf } from "../protocol/split.ts";

const MAX_LINKS = 10_000;

/** The resources that tools have linked to in their results, which that client may then read from that backend. */
export class LinkedResources {
  private readonly bySession = new WeakMap<ClientSession, Map<string, string>>();

  note(session: ClientSession, server: string, result: Members): void {
    const content = result.get("content");
    // Inside a text the closing quote would be escaped, so a key such as "html_link" there does not cause a parse.
    if (content === undefined || !mentions(content, '_link"')) return;
    for (const block of itemsOf(content) ?? []) {
      const members = membersOf(block);
      const uri = members?.get("type") === '"resource_link"' ? decodeString(members.get("uri")) : undefined;
      if (uri === undefined) continue;
      const links = this.bySession.get(session) ?? new Map<string, string>();
      this.bySession.set(session, links);
      links.delete(uri);
      // A copy, since a piece cut from a message would keep the whole message in memory.
      links.set(structuredClone(uri), server);
      if (links.size > MAX_LINKS) links.delete(links.keys().next().value as string);
    }
  }

  serverOf(session: ClientSession, uri: string): string | undefined {
    return this.bySession.get(session)?.get(uri);
  }
}
