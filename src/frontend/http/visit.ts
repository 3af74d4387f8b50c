import type { IncomingMessage, ServerResponse } from "node:http";
import type { Pool } from "../../backend/pool.ts";
import type { Surface } from "../../middleware/surface.ts";
import type { Session } from "../session/session.ts";
import type { Bearer } from "./access.ts";
import type { Endpoint } from "./endpoints.ts";
import type { Sessions } from "./sessions.ts";
import type { Traffic } from "./traffic.ts";

/** What all requests to one service share. */
export interface Shared {
  readonly pool: Pool;
  readonly traffic: Traffic;
  readonly sessions: Sessions;
  /** Modern clients' open `subscriptions/listen` requests. */
  readonly listens: Set<Session>;
  isDraining: boolean;
}

/** A request to an MCP path that has been let in. */
export interface Visit {
  req: IncomingMessage;
  res: ServerResponse;
  bearer: Bearer;
  endpoint: Endpoint;
  surface: Surface;
  shared: Shared;
}
