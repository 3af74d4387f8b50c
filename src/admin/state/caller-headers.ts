// A backend that uses `${header:…}` starts only with a caller's value. The admin can be such a caller: the user types a
// value of their own, which is kept in memory alone.

import { fillLaunch } from "../../config/late-values.ts";
import type { BackendConfig, Config } from "../../config/model.ts";
import { registerSecret } from "../../system/secrets.ts";

export class CallerHeaders {
  /** By backend, since a key that was typed for one must not reach another; then by the header's marker. */
  private readonly values = new Map<string, Map<string, string>>();

  set(server: string, marker: string, value: string): void {
    // In "Bearer abc", the token may be printed without its scheme.
    for (const secret of [value, value.replace(/^\S+ +/, "")]) registerSecret(secret);
    this.values.set(server, new Map(this.values.get(server)).set(marker, value));
  }

  fill(config: Config): Config {
    const backends = Array.from(config.backends, ([name, backend]) => [name, this.fillBackend(backend)] as const);
    return { ...config, backends: new Map(backends) };
  }

  private fillBackend(backend: BackendConfig): BackendConfig {
    const { name, perCaller } = backend;
    const values = this.values.get(name);
    if (!perCaller || !values || ![...perCaller.headers.keys()].every((marker) => values.has(marker))) return backend;
    return { ...backend, launch: fillLaunch(perCaller.launch, values) };
  }
}

export function listCallerHeaders({ perCaller }: BackendConfig): string {
  return [...(perCaller?.headers.values() ?? [])].join(" and ");
}
