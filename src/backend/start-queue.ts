import type { Call, RequestContext } from "../protocol/call.ts";
import { type Failure, internalFailure } from "../protocol/outcome.ts";

const MAX_QUEUED = 10_000;

interface QueuedRequest {
  call: Call;
  /** The backend's tool that the call is for. */
  tool: string | undefined;
  proceed(): void;
  fail(outcome: Failure): void;
}

/** The calls that wait for a backend to start, or to list their tool. Each leaves once: admitted, failed or cancelled. */
export class StartQueue {
  private readonly queued = new Set<QueuedRequest>();

  get isFull(): boolean {
    return this.queued.size >= MAX_QUEUED;
  }

  contexts(): RequestContext[] {
    return Array.from(this.queued, ({ call }) => call.context);
  }

  add(request: QueuedRequest): void {
    this.queued.add(request);
    request.call.cancel.abort = () => this.queued.delete(request);
  }

  /** Empties the queue into `act`. An exception fails only the request that caused it, so that none is left waiting. */
  drain(act: (request: QueuedRequest) => void): void {
    const requests = [...this.queued];
    this.queued.clear();
    for (const { call } of requests) call.cancel.abort = undefined;
    for (const request of requests) {
      try {
        if (!request.call.cancel.isCancelled) act(request);
      } catch (error) {
        request.fail(internalFailure(error));
      }
    }
  }
}
