/** `*` stands for any run of characters and nothing else is special, since a backend's name can be any text. */
export function matchesPattern(pattern: string, text: string): boolean {
  if (pattern === "*") return true;
  const parts = pattern.split("*");
  const first = parts.shift() as string;
  const last = parts.pop();
  if (last === undefined) return text === first;
  if (!text.startsWith(first)) return false;
  let at = first.length;
  for (const part of parts) {
    const found = text.indexOf(part, at);
    if (found < 0) return false;
    at = found + part.length;
  }
  return text.length - last.length >= at && text.endsWith(last);
}

/** How `excludeTools` and `noCompressTools` apply: in any case, to `<server>__<originalName>` and the exposed name. */
export function isNamedBy(patterns: string[], exposedName: string, server?: string, originalName?: string): boolean {
  if (patterns.length === 0) return false;
  const names = [exposedName.toLowerCase()];
  if (server !== undefined) names.push(`${server}__${originalName}`.toLowerCase());
  return patterns.some((pattern) => names.some((name) => matchesPattern(pattern.toLowerCase(), name)));
}
