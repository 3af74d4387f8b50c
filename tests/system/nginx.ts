import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterTest } from "../support/clean-up.ts";
import { ROOT, Running } from "../support/processes.ts";
import type { Workspace } from "../support/workspace.ts";

/** Runs nginx in the workspace, with the shipped config as `adapt` leaves it. */
export function startNginx(space: Workspace, adapt: (shipped: string) => string) {
  const site = adapt(readFileSync(join(ROOT, "deploy/nginx.conf"), "utf8"));
  const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  const main = `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
    http { access_log off; ${folders.join(" ")} ${site} }`;
  const nginx = new Running("nginx", ["-e", "stderr", "-p", space.dir, "-c", space.write("nginx.conf", main)]);
  afterTest(() => nginx.stop());
}

/** Changes the config as its comment says, to serve the paths below `prefix`. */
export function addPrefix(shipped: string, prefix: string) {
  if (!prefix) return shipped;
  const location = `location ${prefix}/ { rewrite ^${prefix}(/.*) $1 break;`;
  return shipped.replace("location / {", () => `proxy_set_header X-Forwarded-Prefix ${prefix}; ${location}`);
}
