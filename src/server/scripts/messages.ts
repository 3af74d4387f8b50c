import type { ScriptLimits } from "../../config/model.ts";
import type { WorkerPayload } from "../../groups/worker/payload.ts";

// What the main thread and a script's thread say to each other. `script` and `call` are ids, and are never reused.

export interface ScriptStart {
  kind: "start";
  script: number;
  code: string;
  /** A saved script's arguments, as JSON. */
  input: WorkerPayload | undefined;
  /** The keys of `tools`. */
  names: string[];
  /** Tools that are configured but not served. They are not listed, and a call to one fails with the reason. */
  unavailable: string[];
  /** Those of `names` that are scripts themselves. */
  saved: string[];
  /** 1 for the outermost script, whose limits hold for all that it starts. */
  depth: number;
  limits: ScriptLimits;
}

export interface CallAnswer {
  kind: "answer";
  call: number;
  /** What `json` is: the value itself, content blocks to take it from, or the message to throw. */
  form: "value" | "content" | "error";
  /** A small value as in `Raw`, or a large one in the chunks that it came in. */
  json: string | Uint8Array[];
}

export type MessageToWorker = ScriptStart | CallAnswer | { kind: "cancel"; script: number };

export interface ScriptFailure {
  message: string;
  line?: number;
  /** A name that the script looked for in `tools` and did not find. */
  missingTool?: string;
}

export interface ScriptResult {
  /** What it returned, as text. */
  value?: string;
  /** The first error of a promise that it never awaited, when it returned in spite of that. */
  uncaught?: ScriptFailure;
  failure?: ScriptFailure;
}

export interface ScriptEnd extends ScriptResult {
  kind: "end";
  script: number;
}

export interface CallRequest {
  kind: "call";
  script: number;
  call: number;
  name: string;
  args: WorkerPayload;
  isRaw: boolean;
}

export type ScriptEvent =
  | CallRequest
  | ScriptEnd
  | { kind: "log"; script: number; line: string }
  | { kind: "shape"; script: number; name: string; shape: string };

export type MessageFromWorker =
  | ScriptEvent
  /** A limit that all the thread's scripts share was passed, so all of them fail. */
  | { kind: "limit"; script: number; failure: ScriptFailure }
  /** The thread has used much memory, which only ending it gives back to the system. */
  | { kind: "grown" };
