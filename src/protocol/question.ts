import { asObject, isObject, type JsonObject } from "../system/json.ts";
import { RPC } from "./eras.ts";
import { type Failure, failure, type Outcome } from "./outcome.ts";
import { decode, type Members, type Raw } from "./raw.ts";
import { itemsOf, membersOf } from "./split.ts";

/** Elicitation, sampling or roots. */
export interface Question {
  method: string;
  params: Members;
  /** Receives the client's progress on the question, if the backend asked for progress. */
  progress?: (params: Members) => void;
}

export const QUESTION_METHODS = new Set(["elicitation/create", "sampling/createMessage", "roots/list"]);

/** The answer to a question that its request cannot carry to the client. Another request of that client may. */
export function undeliverable(message: string): Failure & { isUndeliverable: true } {
  return { ...failure(RPC.internal, message), isUndeliverable: true };
}

export function isUndeliverable(answer: Outcome): boolean {
  return "isUndeliverable" in answer;
}

/** The capabilities that `question` needs and the client lacks, or undefined when it can be asked. */
export function findMissingCapability(question: Question, capabilities: JsonObject): JsonObject | undefined {
  const name = question.method.slice(0, question.method.indexOf("/"));
  const declared = capabilities[name] as JsonObject | undefined;
  const { params } = question;
  if (name === "elicitation") {
    if (params.get("mode") === '"url"') return declared?.url ? undefined : { elicitation: { url: {} } };
    // https://modelcontextprotocol.io/specification/2025-11-25/client/elicitation#capabilities: empty means forms.
    if (declared?.url && !declared.form) return { elicitation: { form: {} } };
  }
  const usesTools = params.has("tools") || params.has("toolChoice");
  if (name === "sampling" && usesTools && !declared?.tools) return { sampling: { tools: {} } };
  return declared ? undefined : { [name]: {} };
}

export function describeMissing(capabilities: JsonObject): string {
  const names = Object.keys(capabilities).join(" and ") || "more";
  return `The backend needs a client that supports ${names}, and this one does not.`;
}

/** What error -32021 asks of the client. Undefined if a legacy backend uses the code for an error of its own. */
export function requiredCapabilitiesOf(error: Raw): JsonObject | undefined {
  const { code, data } = asObject(decode(error));
  const { requiredCapabilities } = asObject(data);
  return code === RPC.missingCapability && isObject(requiredCapabilities) ? requiredCapabilities : undefined;
}

/** The URL elicitations that a 2025-11-25 error asks for before the request is tried again. */
export function urlElicitationsOf(error: Raw): Question[] {
  const members = membersOf(error);
  if (members?.get("code") !== String(RPC.urlElicitationRequired)) return [];
  const elicitations = itemsOf(membersOf(members.get("data"))?.get("elicitations")) ?? [];
  return elicitations.map((item) => ({ method: "elicitation/create", params: membersOf(item) ?? new Map() }));
}
