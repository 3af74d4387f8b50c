import { countTokens, countToolTokens } from "../../groups/tokens.ts";
import type { Tool } from "../../protocol/catalog.ts";

// The process that costs.ts starts. It answers each message with the tokens of its items, and ends with its IPC channel.

process.on("message", (items: (Tool | string)[]) => {
  process.send?.(items.map((item) => (typeof item === "string" ? countTokens(item) : countToolTokens(item))));
});
