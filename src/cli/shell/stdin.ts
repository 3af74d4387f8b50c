import { MAX_MESSAGE_BYTES } from "../../protocol/message.ts";
import { ProxyError } from "../../system/error.ts";

const PATIENCE_MS = 2000;

/** The arguments that were piped in. A terminal has none. */
export async function readStdin(): Promise<Buffer[]> {
  const { stdin, stderr } = process;
  if (stdin.isTTY) return [];
  const notice = "Waiting for JSON arguments on stdin. For a call with none, pass '{}'.\n";
  const timer = setTimeout(() => stderr.write(notice), PATIENCE_MS).unref();
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stdin) {
    clearTimeout(timer);
    size += chunk.length;
    if (size > MAX_MESSAGE_BYTES) throw new ProxyError("limit", "The arguments are over the limit of 128 MiB.");
    chunks.push(chunk);
  }
  clearTimeout(timer);
  return chunks;
}
