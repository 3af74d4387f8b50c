import { listParameters } from "../groups/mapping/parameters.ts";
import { joinMembers, mentions, type Raw } from "../protocol/raw.ts";
import { membersOf } from "../protocol/split.ts";
import type { Middleware } from "./rule.ts";

/** Gemini CLI adds this parameter to every schema for its own scheduling, and then sends it on to the server. */
const CLIENT_ARGUMENT = "wait_for_previous";

export function dropClientArgument(raw: Raw): Raw {
  const args = mentions(raw, CLIENT_ARGUMENT) ? membersOf(raw) : undefined;
  return args?.delete(CLIENT_ARGUMENT) ? joinMembers(args) : raw;
}

/** Drops the argument that the client added, unless the tool itself declares one of that name. */
export const dropClientArguments: Middleware = ({ definition }) => {
  if (listParameters(definition.inputSchema).has(CLIENT_ARGUMENT)) return undefined;
  return (next) => (call, settle) => {
    call.args = dropClientArgument(call.args);
    next(call, settle);
  };
};
