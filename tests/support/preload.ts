import { afterEach, setDefaultTimeout } from "bun:test";
import { cleanUp } from "./clean-up.ts";

/** Generous, because end-to-end tests start several processes on machines that may be busy. */
const TIMEOUT_MS = 30_000;

// bunfig.toml has no timeout setting and Bun resets the default for each file, so it is set as each one is resolved.
Bun.plugin({
  name: "default timeout",
  setup: (build) => void build.onResolve({ filter: /\.test\.tsx?$/ }, () => void setDefaultTimeout(TIMEOUT_MS)),
});

afterEach(cleanUp);
