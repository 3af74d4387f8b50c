import { engines } from "../../package.json";

/** Ends the process on a Node that is too old, where a missing function would otherwise give an obscure error later. */
export function requireSupportedNode(): void {
  const needed = engines.node.slice(">=".length);
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  const [leastMajor = 0, leastMinor = 0] = needed.split(".").map(Number);
  if (major > leastMajor || (major === leastMajor && minor >= leastMinor)) return;
  console.error(`error: mcp-proxy needs Node ${needed} or later, and ${process.execPath} is ${process.version}.`);
  process.exit(1);
}
