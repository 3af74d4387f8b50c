import type { GroupConfig, ToolEntry } from "./model.ts";

export function isPattern(name: string): boolean {
  return name.includes("*");
}

/** `*` matches any text. No other character is special, because names hold brackets, dots and slashes. */
export function matchesPattern(pattern: string, name: string): boolean {
  const parts = pattern.split("*");
  const first = parts.shift() ?? "";
  const last = parts.pop();
  if (last === undefined) return name === first;
  if (!name.startsWith(first) || !name.endsWith(last)) return false;
  let position = first.length;
  for (const part of parts) {
    const found = name.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return position <= name.length - last.length;
}

/** Whether an entry, exact or a pattern, names this tool of this backend. */
export function matchesTool(
  entry: Pick<ToolEntry, "serverName" | "originalName">,
  server: string,
  tool: string,
): boolean {
  return matchesPattern(entry.serverName, server) && matchesPattern(entry.originalName, tool);
}

/** Whether one of a group's entries names this backend. */
export function usesBackend({ tools, resources, prompts }: GroupConfig, server: string): boolean {
  return [tools, resources, prompts].some((entries) =>
    entries.some((entry) => matchesPattern(entry.serverName, server)),
  );
}

/** Whether some name matches both. */
export function canPatternsOverlap(a: string, b: string): boolean {
  if (!isPattern(a) || !isPattern(b)) return matchesPattern(a, b) || matchesPattern(b, a);
  const [aParts, bParts] = [a.split("*"), b.split("*")];
  const [aStart = "", bStart = "", aEnd = "", bEnd = ""] = [aParts[0], bParts[0], aParts.at(-1), bParts.at(-1)];
  return (aStart.startsWith(bStart) || bStart.startsWith(aStart)) && (aEnd.endsWith(bEnd) || bEnd.endsWith(aEnd));
}
