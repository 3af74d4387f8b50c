import type { ParseArgsConfig } from "node:util";

export interface Settings {
  rounds: number;
  /** A folder of recorded catalogs to use in place of synthetic ones; see catalogs.ts. */
  catalogs?: string;
  /** The suite's own options. */
  [option: string]: unknown;
}

/**
 * What a file in suites/ exports. It runs under Bun after a build, so it can import src/ and tests/support; a
 * `Workspace` is cleaned up when the suite ends, and its `env` is the bare environment for every contender.
 */
export interface Suite {
  options?: ParseArgsConfig["options"];
  run(settings: Settings): Promise<void>;
}
