// The failures that a call may end in, by what causes them. Any other failure is a violation.

interface FailedCall {
  kind: string;
  backend: string;
  /** The client's transport, era and person. */
  transport: string;
  era: string;
  person: string | undefined;
}

interface Excuse {
  says: RegExp;
  fits(call: FailedCall): boolean;
}

const isDisturbed = ({ backend }: FailedCall) => backend !== "steady";
const isRemote = ({ backend }: FailedCall) => backend === "far" || backend === "sse";
const asks = ({ kind }: FailedCall) => kind === "question";

/** Whether a legacy process may be working for another client too. Modern requests over HTTP each count as a client. */
function sharesLegacyProcess(call: FailedCall) {
  const { backend, transport, era, person } = call;
  if (backend === "own") return person !== undefined || (transport === "http" && era === "modern");
  return isRemote(call) || (backend === "old" && transport !== "stdio");
}

const EXCUSES: Record<string, Excuse> = {
  kill: {
    says: /^Backend "\w+" (stopped|failed to start \(.*\)): it (was killed by SIGKILL|closed its (in|out)put)/,
    fits: isDisturbed,
  },
  "pause, or a busy machine": {
    says: /^Backend "\w+" gave no answer to tools\/call and no progress/,
    fits: isDisturbed,
  },
  outage: {
    says: /^Backend "\w+".*(Cannot reach|The connection to \S+ broke|ended the stream unanswered|The session (was lost|or its stream ended))/,
    fits: isRemote,
  },
  "outage between two rounds": {
    says: /^This requestState is unknown/,
    fits: (call) => asks(call) && call.backend === "far",
  },
  "rewrite, with an answer that takes seconds": {
    says: /^Backend "\w+" was stopped: it is no longer needed/,
    fits: (call) => asks(call) && isDisturbed(call) && call.backend !== "sse",
  },
  "another client's call": {
    says: /^mcp-proxy cannot tell which client/,
    fits: (call) => asks(call) && sharesLegacyProcess(call),
  },
};

/** A read has `steady` to fall back on, so it may never fail. */
export function isExcused(call: FailedCall, text: string) {
  return call.kind !== "read" && Object.values(EXCUSES).some(({ says, fits }) => fits(call) && says.test(text));
}
