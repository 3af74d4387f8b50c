import { explain, ProxyError } from "../system/error.ts";
import { log } from "../system/log.ts";
import { toPlainText } from "../system/printable.ts";

/** Says what went wrong and exits: 2 for wrong usage, else 1. */
export function exitOnFailure(error: unknown): void {
  if (!(error instanceof ProxyError) && error instanceof Error) log.debug(error.stack ?? "");
  const status = error instanceof ProxyError && error.code === "usage" ? 2 : 1;
  process.stderr.write(`error: ${toPlainText(explain(error))}\n`, () => process.exit(status));
}
