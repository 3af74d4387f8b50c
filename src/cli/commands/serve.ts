import { Pool } from "../../backend/pool.ts";
import { openServingHub } from "../../middleware/open-hub.ts";
import { locationOf } from "../location.ts";
import { isHttp, type ServeOptions, serveHub } from "../serve-hub.ts";

export async function run(groups: string[], options: ServeOptions): Promise<void> {
  await serveHub(await openServingHub(locationOf(options), new Pool(isHttp(options))), groups, options);
}
