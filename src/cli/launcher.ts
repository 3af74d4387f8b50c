#!/usr/bin/env node
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { Script } from "node:vm";
import { locateCodeCache } from "../system/folders.ts";
import { requireSupportedNode } from "./node-version.ts";

// The `mcp-proxy` command. It runs the core of the bundle, which is all that a plain `serve` needs, from the bytecode that
// an earlier run compiled: parsing and compiling would otherwise be half of our start. Node does this by itself only from
// version 22, and never for functions that are compiled on first use. scripts/bundle.ts lays out the files.

/** The core's file name, which holds a hash of its content. */
declare const CORE_FILE: string;

/** By then the handshake, the lists and often a call have run, and V8 has not yet dropped any of their bytecode. */
const SAVE_AFTER_MS = 3000;
const KEPT_MS = 30 * 24 * 3_600_000;
const CHECKSUM_BYTES = 32;

requireSupportedNode();

const filename = fileURLToPath(new URL(CORE_FILE, import.meta.url));
const cacheFile = join(locateCodeCache(), `${CORE_FILE}-${process.version}-${process.arch}`);

/** The cache only saves time, so a home folder that cannot be read or written is no fault. */
function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** Removes unfinished temp files, and the bytecode that other builds saved long ago. */
function tidy(): void {
  for (const name of readdirSync(dirname(cacheFile))) {
    const path = join(dirname(cacheFile), name);
    if (name.endsWith(".tmp") || Date.now() - statSync(path).mtimeMs > KEPT_MS) rmSync(path);
  }
}

function computeChecksum(bytecode: Buffer): Buffer {
  return createHash("sha256").update(bytecode).digest();
}

/** V8 checks only the header of cached bytecode, and crashes on damage further in. So the file starts with a checksum. */
function readBytecode(): Buffer | undefined {
  const stored = readFileSync(cacheFile);
  const bytecode = stored.subarray(CHECKSUM_BYTES);
  return computeChecksum(bytecode).equals(stored.subarray(0, CHECKSUM_BYTES)) ? bytecode : undefined;
}

const cachedData = attempt(readBytecode);
const script = new Script(readFileSync(filename, "latin1"), { filename, cachedData });

const isCached = cachedData !== undefined && !script.cachedDataRejected;
const isServing = process.argv[2] === "serve" || process.argv[2] === "wrap";

if (isServing && !isCached) {
  const save = (status = 0): void => {
    process.off("exit", save);
    if (status !== 0) return;
    attempt(() => {
      mkdirSync(dirname(cacheFile), { recursive: true, mode: 0o700 });
      const bytecode = script.createCachedData();
      const stored = Buffer.concat([computeChecksum(bytecode), bytecode]);
      writeFileSync(`${cacheFile}.${process.pid}.tmp`, stored, { mode: 0o600, flush: true });
      renameSync(`${cacheFile}.${process.pid}.tmp`, cacheFile);
    });
    attempt(tidy);
  };
  process.on("exit", save);
  setTimeout(save, SAVE_AFTER_MS).unref();
}

const importChunk = (chunk: string): Promise<unknown> => import(chunk);
const exportToChunks = (getExports: () => object): void => {
  module.exports = getExports;
};
script.runInThisContext()(module, require, importChunk, exportToChunks);
