import type { Id } from "./message.ts";

const RENEW_AFTER = 256;

/**
 * Requests by id. V8 links each table that a Map has outgrown to the next, so once one of them is old, steady adding and
 * deleting carries every finished request into the old heap. Moving to a new Map now and then breaks that chain.
 */
export class InFlight<Request> {
  private requests = new Map<Id, Request>();
  private added = 0;

  get size(): number {
    return this.requests.size;
  }

  has(id: Id): boolean {
    return this.requests.has(id);
  }

  get(id: Id): Request | undefined {
    return this.requests.get(id);
  }

  set(id: Id, request: Request): void {
    if (++this.added > RENEW_AFTER + this.requests.size) {
      this.requests = new Map(this.requests);
      this.added = 0;
    }
    this.requests.set(id, request);
  }

  delete(id: Id): boolean {
    return this.requests.delete(id);
  }

  /** A copy, so that requests may come and go while it is walked. */
  entries(): [Id, Request][] {
    return [...this.requests];
  }

  values(): Request[] {
    return [...this.requests.values()];
  }
}
