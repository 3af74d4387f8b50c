import { isUtf8 } from "node:buffer";
import { decodeString, enclose, encode, firstByte, joinMembers, type Members, type Raw, toBuffer } from "./raw.ts";
import { Scanner } from "./scanner.ts";
import { type Cut, collectItems, collectMembers, cutChunks, decodeKey } from "./split.ts";

export const MAX_MESSAGE_BYTES = 128 << 20;
/** What we send may be a little larger, for our own envelope around the largest result. */
export const MAX_SENT_BYTES = MAX_MESSAGE_BYTES + (1 << 20);

/** A request id as its JSON text, so that one of any size or spelling goes back as it came. */
export type Id = string;

export interface Request {
  kind: "request";
  id: Id;
  method: string;
  params: Members;
}

export interface Notification {
  kind: "notification";
  method: string;
  params: Members;
}

export type Response = { kind: "result"; id: Id; result: Members } | { kind: "error"; id: Id | undefined; error: Raw };

export interface Invalid {
  kind: "invalid";
  problem: "syntax" | "shape" | "size";
  id: Id | undefined;
  /** True when it has a `method`, so that `id` is the sender's own and not one of ours. */
  isRequest: boolean;
  /** How the line starts, for a log. */
  excerpt?: string;
}

export type Message = Request | Notification | Response | Invalid | { kind: "batch"; messages: Message[] };

export function readId(raw: Raw | undefined): Id | undefined {
  return typeof raw === "string" && '"-0123456789'.includes(raw.charAt(0)) ? raw : undefined;
}

/**
 * Builds the message that was just fed to a two-level scanner. A peer that `mayLog` prints other JSON among its messages,
 * which can have an `id` or an `error` too. So an object with no `jsonrpc` must have an id or a method, and no other keys.
 */
export function assembleMessage(scanner: Scanner, cut: Cut, mayLog: boolean, inBatch = false): Message {
  const { marks, marked, isComplete, opener } = scanner;
  if (isComplete && opener === 0x5b && marked > 0 && !inBatch) {
    const messages = collectItems(scanner, cut).map((item) => scanWhole(toBuffer(item), mayLog, true));
    return { kind: "batch", messages };
  }
  let id: Raw | undefined;
  let method: Raw | undefined;
  let error: Raw | undefined;
  let hasVersion = false;
  let hasOtherKey = false;
  // These two are null when the member is there but is not an object.
  let params: Members | null | undefined;
  let result: Members | null | undefined;
  for (let i = 0, children = 0; opener === 0x7b && i < marked; i += 4) {
    if (marks[i] !== 1) continue;
    const colon = marks[i + 2] as number;
    const key = decodeKey(cut(marks[i + 1] as number, colon));
    const value = cut(colon + 1, marks[i + 3] as number);
    if (key === "id") id = value;
    else if (key === "method") method = value;
    else if (key === "error") error = value === "null" ? undefined : value;
    else if (key === "params" || key === "result") {
      const notObject = value === "null" ? undefined : null;
      const members = firstByte(value) === "{" ? collectMembers(marks, cut, 2, children, i) : notObject;
      if (key === "params") params = members;
      else result = members;
    } else if (key === "jsonrpc") hasVersion = true;
    else hasOtherKey = true;
    children = i + 4;
  }
  if (mayLog && isComplete && !hasVersion && (hasOtherKey || (id ?? method) === undefined))
    return { kind: "invalid", problem: "shape", id: undefined, isRequest: false };
  const ownId = readId(id);
  const name = decodeString(method);
  if (isComplete && name !== undefined && params !== null) {
    params ??= new Map();
    if (id === undefined) return { kind: "notification", method: name, params };
    if (ownId !== undefined) return { kind: "request", id: ownId, method: name, params };
  } else if (isComplete && method === undefined) {
    if (error !== undefined && firstByte(error) === "{") return { kind: "error", id: ownId, error };
    if (result && ownId !== undefined) return { kind: "result", id: ownId, result };
  }
  return { kind: "invalid", problem: isComplete ? "shape" : "syntax", id: ownId, isRequest: method !== undefined };
}

const wholeScanner = new Scanner(2);

function scanWhole(bytes: Buffer, mayLog = false, inBatch = false): Message {
  wholeScanner.reset();
  wholeScanner.feed(bytes, 0, bytes.length);
  return assembleMessage(wholeScanner, cutChunks([bytes], bytes.length), mayLog, inBatch);
}

/**
 * One whole message, such as an HTTP body. The message keeps pointing into `bytes`. Bytes that are not UTF-8 become
 * U+FFFD, because a strict peer would drop the connection over them.
 */
export function parseMessage(bytes: Buffer): Message {
  return scanWhole(isUtf8(bytes) ? bytes : Buffer.from(bytes.toString()));
}

export function formatRequest(id: Id, method: string, params: Members): Raw {
  return enclose(`{"jsonrpc":"2.0","id":${id},"method":${encode(method)},"params":`, joinMembers(params), "}");
}

export function formatNotification(method: string, params?: Members): Raw {
  const head = `{"jsonrpc":"2.0","method":${encode(method)}`;
  return params ? enclose(`${head},"params":`, joinMembers(params), "}") : `${head}}`;
}

export function formatResultResponse(id: Id, result: Members): Raw {
  return enclose(`{"jsonrpc":"2.0","id":${id},"result":`, joinMembers(result), "}");
}

/** Since 2025-11-25 an error about an unreadable request has no id. */
export function formatErrorResponse(id: Id | undefined, error: Raw): Raw {
  return enclose(`{"jsonrpc":"2.0",${id === undefined ? "" : `"id":${id},`}"error":`, error, "}");
}
