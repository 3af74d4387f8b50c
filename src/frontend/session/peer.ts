import type { Pool } from "../../backend/pool.ts";
import type { Surface } from "../../middleware/surface.ts";
import type { Owner } from "../../protocol/call.ts";
import type { InFlight } from "../../protocol/in-flight.ts";

/** One client connection, as the adapters of both eras see it. */
export interface Peer {
  readonly surface: Surface;
  readonly pool: Pool;
  readonly owner: Owner;
  readonly inFlight: InFlight<{ cancel(reason?: string): void }>;
}
