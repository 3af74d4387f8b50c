import { createHash } from "node:crypto";

/** A short, stable, file-name-safe fingerprint that does not reveal the text. */
export function digest(text: string, length = 24): string {
  return createHash("sha256").update(text).digest("hex").slice(0, length);
}
