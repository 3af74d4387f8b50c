import { Pool } from "../../backend/pool.ts";
import { openServingHub } from "../../middleware/open-hub.ts";
import { locationOf } from "../location.ts";
import { isHttp, type ServeOptions, serveHub } from "../serve-hub.ts";

export async function run(groups: string[], options: ServeOptions & { shared?: boolean }): Promise<void> {
  if (options.shared) return (await import("../shell/serve-shared.ts")).serveShared(groups, options);
  await serveHub(await openServingHub(locationOf(options), new Pool(isHttp(options))), groups, options);
}
