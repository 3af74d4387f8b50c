import type { ClientSession, Settle } from "../../protocol/call.ts";
import { LIST_NAMES, LISTS, type ListName, type Topic } from "../../protocol/catalog.ts";
import { RPC } from "../../protocol/eras.ts";
import { decodeExact, restoreNumbers } from "../../protocol/exact.ts";
import { failure, internalFailure } from "../../protocol/outcome.ts";
import { decodeString, fromText, type Members } from "../../protocol/raw.ts";
import type { ServerEndpoint } from "../../server/group-server.ts";
import { type JsonObject, toCanonicalJson } from "../../system/json.ts";

/** Changes that come within this time are announced once. */
const BURST_MS = 20;

const texts = new WeakMap<JsonObject[], string>();

/** A list as bytes, made once however many clients ask. */
export function encodeList(items: JsonObject[], exactNumbers: Record<string, string>): string {
  let text = texts.get(items);
  if (text === undefined) {
    const json = JSON.stringify(items);
    text = fromText(restoreNumbers(json, exactNumbers));
    texts.set(items, text);
  }
  return text;
}

/** The order of keys does not count, because the Python SDK writes them in another order in each era. */
function isSameList(a: string, b: string): boolean {
  return a === b || (a.length === b.length && toCanonicalJson(decodeExact(a)) === toCanonicalJson(decodeExact(b)));
}

export function listNameOf(method: string): ListName | undefined {
  return LIST_NAMES.find((name) => LISTS[name].method === method);
}

/** Calls `answer` once backends have listed or timed out. Our lists have one page, so any cursor is refused. */
export function answerList(
  endpoint: ServerEndpoint,
  name: ListName,
  params: Members,
  answer: () => void,
  refuse: Settle,
): void {
  if (decodeString(params.get("cursor")))
    return refuse(failure(RPC.invalidParams, "Unknown cursor: lists come in one page."));
  answerAfter(endpoint.whenListed(LISTS[name].topic), answer, refuse);
}

/** Answers at once when there is nothing to wait for. */
export function answerAfter(wait: Promise<void> | undefined, answer: () => void, refuse: Settle): void {
  if (wait) wait.then(answer).catch((error) => refuse(internalFailure(error)));
  else answer();
}

/** Notifies one client only when a list differs from the one that it last fetched or was notified of. */
export class ListWatch {
  private readonly known = new Map<ListName, JsonObject[]>();
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly endpoint: ServerEndpoint,
    private readonly session: ClientSession,
    topics: Topic[],
    private readonly announce: (topic: Topic) => void,
  ) {
    endpoint.watchers.add(this.changed);
    // A backend's first lists are not announced as a change, because a list request waits for them anyway.
    for (const topic of topics) {
      const begin = (): void => {
        for (const name of LIST_NAMES) if (LISTS[name].topic === topic && !this.known.has(name)) this.markSeen(name);
      };
      const listed = endpoint.whenListed(topic);
      if (listed) void listed.then(begin);
      else begin();
    }
  }

  markSeen(name: ListName): void {
    this.known.set(name, this.endpoint.lists(this.session)[name]);
  }

  close(): void {
    this.endpoint.watchers.delete(this.changed);
    clearTimeout(this.timer);
  }

  private readonly changed = (): void => {
    this.timer ??= setTimeout(() => this.compare(), BURST_MS);
  };

  private compare(): void {
    this.timer = undefined;
    if (this.known.size === 0) return;
    const lists = this.endpoint.lists(this.session);
    const { exactNumbers } = this.endpoint;
    const topics = new Set<Topic>();
    for (const [name, before] of this.known) {
      const now = lists[name];
      if (now !== before && !isSameList(encodeList(now, exactNumbers), encodeList(before, exactNumbers)))
        topics.add(LISTS[name].topic);
      this.known.set(name, now);
    }
    for (const topic of topics) this.announce(topic);
  }
}
