import { pipeline, type Readable } from "node:stream";
import type { HttpResponse } from "./http-client.ts";

export function isSuccess({ status }: HttpResponse): boolean {
  return status >= 200 && status < 300;
}

export function readMediaType({ response }: HttpResponse): string {
  return (response.headers["content-type"] ?? "").replace(/;.*/, "").trim().toLowerCase();
}

export function isEventStream(reply: HttpResponse): boolean {
  return isSuccess(reply) && readMediaType(reply) === "text/event-stream";
}

/** A reply's bytes, decompressed. Destroying the stream closes the connection. */
export function decodeBody({ response }: HttpResponse): Readable {
  const encoding = response.headers["content-encoding"]?.toLowerCase() ?? "";
  if (!/^((x-)?gzip|deflate|br)$/.test(encoding)) return response;
  const zlib = process.getBuiltinModule("node:zlib");
  const options = { chunkSize: 64 << 10 };
  const decoder = encoding === "br" ? zlib.createBrotliDecompress(options) : zlib.createUnzip(options);
  // The reader sees any error on the decoder.
  return pipeline(response, decoder, () => {});
}

/** As much of a body as arrives, up to about `limit` bytes. */
export async function readStart(reply: HttpResponse, limit: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  try {
    for await (const chunk of decodeBody(reply)) {
      chunks.push(chunk);
      length += chunk.length;
      if (length > limit) break;
    }
  } catch {
    // A body that breaks off fails to parse, and the status still tells what happened.
  }
  return Buffer.concat(chunks);
}

/** Drops an unwanted body, keeping its connection unless the body may be endless. */
export function discard(reply: HttpResponse): void {
  if (isEventStream(reply)) reply.response.destroy();
  else reply.response.resume();
}
