import { explainMissingHeaders } from "./backends.ts";
import { fillLaunch } from "./late-values.ts";
import type { BackendConfig, Config } from "./model.ts";

/** A caller's backend stops after this long without a call, unless it has an `idleTimeout`. */
const IDLE_SECONDS = 300;
const VALID_VALUE = /^[\t\x20-\x7e]{1,8192}$/;

/** Header values by their markers. */
export type HeaderValues = Map<string, string>;

/** At most 8 KiB of printable ASCII. */
export function isValidValue(value: string): boolean {
  return VALID_VALUE.test(value);
}

/** The headers that enabled backends take from their caller: each one's name, by its marker. */
export function listCallerHeaders({ backends }: Config): Map<string, string> {
  const enabled = [...backends.values()].filter((backend) => backend.enabled);
  return new Map(enabled.flatMap(({ perCaller }) => [...(perCaller?.headers ?? [])]));
}

/** The names of the headers that a backend takes and `values` lacks. */
export function listMissingHeaders({ perCaller }: BackendConfig, values: HeaderValues): string[] {
  return [...(perCaller?.headers ?? [])].flatMap(([marker, name]) => (values.has(marker) ? [] : name));
}

function fillBackend(backend: BackendConfig, values: HeaderValues): BackendConfig {
  if (!backend.perCaller) return backend;
  const missing = listMissingHeaders(backend, values);
  if (missing.length > 0) return { ...backend, launch: { type: "broken", reason: explainMissingHeaders(missing) } };
  const launch = fillLaunch(backend.perCaller.launch, values);
  return { ...backend, launch, idleTimeout: backend.idleTimeout ?? IDLE_SECONDS };
}

/** The config as it is for a caller who sends each backend the values that `valuesFor` gives. */
export function fillHeaders(config: Config, valuesFor: (server: string) => HeaderValues): Config {
  const backends = new Map(
    Array.from(config.backends, ([name, backend]) => [name, fillBackend(backend, valuesFor(name))]),
  );
  return { ...config, backends };
}
