import type { BackendConfig } from "../config/model.ts";
import { type Era, LATEST_LEGACY_VERSION, LEGACY_VERSIONS, MODERN_VERSION, RPC } from "../protocol/eras.ts";
import { type Outcome, readError } from "../protocol/outcome.ts";
import { decode, decodeString, type Members } from "../protocol/raw.ts";
import { ProxyError } from "../system/error.ts";
import { asObject, type Json, type JsonObject } from "../system/json.ts";
import { PRODUCT } from "../system/product.ts";
import type { Connection } from "./connection.ts";
import { MODERN_ERRORS } from "./modern.ts";

/** Some legacy servers never answer a request that they do not know. */
const PROBE_SECONDS = 1.5;
const REMOTE_PROBE_SECONDS = 5;

/** What earlier handshakes have shown. `legacy: true` means the latest legacy revision. */
export type EraSupport = Partial<Record<Era, boolean>>;

export interface HandshakeResult {
  capabilities: JsonObject;
  instructions: string | undefined;
  /** The revision that was agreed. */
  version: string | undefined;
}

/** `probe` is a `server/discover` that takes silence for a refusal, and `remote probe` one that a safer request precedes. */
export type HandshakeAttempt = Era | "probe" | "remote probe";

/** A backend's refusal of one era. The other can still be tried. */
interface HandshakeRefusal {
  refused: string;
  /** True when the refusal shows that the backend belongs to this era, which makes it the error to report. */
  isDecisive?: boolean;
}

function readHandshake(result: Members, version: string | undefined): HandshakeResult {
  return {
    capabilities: asObject(decode(result.get("capabilities"))),
    instructions: decodeString(result.get("instructions")),
    version,
  };
}

function readRefusal(outcome: Outcome): HandshakeRefusal {
  if (outcome.kind !== "error") return { refused: "its answer names no protocol revision" };
  const { fault } = outcome;
  if (fault && fault.code !== "rejected" && fault.code !== "timeout") throw fault;
  const { code, message } = readError(outcome.error);
  return { refused: message, isDecisive: code === RPC.unsupportedVersion };
}

/** The supported revisions that a refusal lists. */
function readOfferedVersions(outcome: Outcome): Json[] {
  const { supported } = outcome.kind === "error" ? asObject(readError(outcome.error).data) : {};
  return Array.isArray(supported) ? supported : [];
}

/** https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/stdio#backward-compatibility */
async function discover(connection: Connection, seconds: number): Promise<HandshakeResult | HandshakeRefusal> {
  connection.era = "modern";
  let outcome = await connection.ask("server/discover", {}, seconds);
  // Replicas in the middle of an upgrade can refuse our version and list it all the same.
  if (readOfferedVersions(outcome).includes(MODERN_VERSION))
    outcome = await connection.ask("server/discover", {}, seconds);
  const versions = outcome.kind === "result" ? decode(outcome.result.get("supportedVersions")) : undefined;
  if (outcome.kind !== "result" || !Array.isArray(versions)) return readRefusal(outcome);
  if (versions.includes(MODERN_VERSION)) return readHandshake(outcome.result, MODERN_VERSION);
  return { refused: `it supports only protocol ${versions.join(", ")}`, isDecisive: true };
}

/**
 * `server/discover` crashes some older servers for all their users. So a remote server first gets a modern request of a
 * method that every revision has, and is sent `server/discover` only if its answer is a modern one.
 */
async function probeRemote(connection: Connection): Promise<HandshakeResult | HandshakeRefusal> {
  connection.era = "modern";
  const outcome = await connection.ask("tools/list", {}, REMOTE_PROBE_SECONDS);
  const isModern =
    outcome.kind === "result" ? outcome.cache?.has("ttlMs") : MODERN_ERRORS.includes(readError(outcome.error).code);
  return isModern ? discover(connection, Infinity) : readRefusal(outcome);
}

/**
 * The revisions to ask for after `initialize` was refused. A server should answer with its own, but some refuse and
 * list theirs, and some only refuse. https://modelcontextprotocol.io/specification/2025-11-25/basic/lifecycle#error-handling
 */
function listFallbackVersions(refusal: Outcome, asked: string): string[] {
  if (refusal.kind !== "error") return [];
  const others = LEGACY_VERSIONS.filter((version) => version !== asked);
  const offered = readOfferedVersions(refusal);
  if (offered.length > 0) return others.filter((version) => offered.includes(version));
  const { code, message } = readError(refusal.error);
  const mayBeAboutVersion = refusal.fault ? /version|\b400\b/i.test(message) : code !== RPC.methodNotFound;
  return mayBeAboutVersion ? others : [];
}

async function initialize(
  connection: Connection,
  protocolVersion: string,
): Promise<HandshakeResult | HandshakeRefusal> {
  connection.era = "legacy";
  const ask = (version: string): Promise<Outcome> =>
    connection.ask(
      "initialize",
      { protocolVersion: version, capabilities: connection.capabilities, clientInfo: PRODUCT },
      Infinity,
    );
  const first = await ask(protocolVersion);
  let outcome = first;
  for (const version of listFallbackVersions(first, protocolVersion))
    if (outcome.kind === "error") outcome = await ask(version);
  if (outcome.kind !== "result") return { ...readRefusal(first), isDecisive: false };
  const version = decodeString(outcome.result.get("protocolVersion"));
  // Drafts older than the first revision differ in nothing that we relay.
  if (version !== undefined && !LEGACY_VERSIONS.includes(version) && version >= MODERN_VERSION) {
    return { refused: `it answered initialize with protocol ${version}` };
  }
  connection.notify("notifications/initialized");
  return readHandshake(outcome.result, version);
}

/** The order in which the eras are tried. The modern era comes first only for a modern client. */
export function planHandshake({ protocol, launch }: BackendConfig, wanted: Era, known: EraSupport): HandshakeAttempt[] {
  if (protocol) return [protocol];
  if (known.legacy === false) return ["modern", "legacy"];
  if (wanted === "legacy" || known.modern === false) return ["legacy", "modern"];
  if (known.modern) return ["modern", "legacy"];
  if (launch.type === "stdio") return ["probe", "legacy", "modern"];
  if (known.legacy) return ["modern", "legacy"];
  return launch.type === "http" ? ["remote probe", "legacy", "modern"] : ["legacy", "modern"];
}

/** Adds what a successful handshake has shown. `askedVersion` is the legacy revision that it would ask for first. */
export function updateSupport(
  known: EraSupport,
  [first]: HandshakeAttempt[],
  askedVersion: string,
  { version }: HandshakeResult,
): EraSupport {
  if (version === MODERN_VERSION) return { ...known, modern: true, ...(first === "legacy" && { legacy: false }) };
  const isLatest = version === LATEST_LEGACY_VERSION;
  // A server that lacks the latest legacy revision is older than the modern era.
  const isOnlyLegacy = first !== "legacy" || (askedVersion === LATEST_LEGACY_VERSION && !isLatest);
  return { legacy: isLatest || known.legacy || undefined, modern: isOnlyLegacy ? false : known.modern };
}

function adviseOnRefusal(attempts: HandshakeAttempt[], refused: string): string | undefined {
  if (attempts.length === 1) return `Its entry has "protocol": "${attempts[0]}". Without that, both are tried.`;
  return /HTTP 40[45]/.test(refused) ? "Check the path in the url. Most MCP endpoints end in /mcp or /sse." : undefined;
}

/** Tries the eras in turn on one connection, and leaves it in the one that worked. The caller sets the deadline. */
export async function performHandshake(
  connection: Connection,
  attempts: HandshakeAttempt[],
  legacyVersion: string,
): Promise<HandshakeResult> {
  const tries: Record<HandshakeAttempt, () => Promise<HandshakeResult | HandshakeRefusal>> = {
    legacy: () => initialize(connection, legacyVersion),
    modern: () => discover(connection, Infinity),
    probe: () => discover(connection, PROBE_SECONDS),
    "remote probe": () => probeRemote(connection),
  };
  let reason: HandshakeRefusal | undefined;
  for (const attempt of attempts) {
    const answer = await tries[attempt]();
    if (!("refused" in answer)) {
      connection.isOpen = true;
      return answer;
    }
    if (!reason || answer.isDecisive || (attempt === "legacy" && !reason.isDecisive)) reason = answer;
  }
  const hint = adviseOnRefusal(attempts, reason?.refused ?? "");
  throw new ProxyError("unavailable", `it refused the handshake: ${reason?.refused}`, { hint });
}
