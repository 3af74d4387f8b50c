import { Session } from "../../frontend/session/session.ts";
import { argumentProblems } from "../../middleware/exposure/check-arguments.ts";
import type { ToolRoute } from "../../middleware/group.ts";
import { declaredParameters } from "../../middleware/mapping/parameters.ts";
import { signature } from "../../middleware/shorten/signature.ts";
import type { Owner } from "../../protocol/call.ts";
import { RPC } from "../../protocol/eras.ts";
import { type Message, parseMessage, type Response } from "../../protocol/message.ts";
import { isFailure, type Outcome, readError, toolError } from "../../protocol/outcome.ts";
import { decode, encode, joinMembers, type Members, type Raw, toBuffer, toText } from "../../protocol/raw.ts";
import { membersOf } from "../../protocol/split.ts";
import { explain, ProxyError } from "../../system/error.ts";
import { didYouMean } from "../../system/nearest.ts";
import { argumentsOf } from "./arguments.ts";
import { findTool } from "./find-tool.ts";
import { parameterLines } from "./parameters.ts";
import type { Job, Reply } from "./reply.ts";
import { resultText } from "./result-text.ts";

/** Every command is the same client, so a backend with `isolate` keeps its state from one to the next. */
const SHELL: Owner = { audience: undefined, onClose: new Set() };
/** Servers report wrong arguments as tool errors, in words of their own. */
const BLAMES_ARGUMENTS = /argument|parameter|validation|required/i;

function progressText(params: Members): string {
  const [progress, total, message] = ["progress", "total", "message"].map((key) => decode(params.get(key)));
  const share = typeof total === "number" && total > 0 ? Math.round((100 * Number(progress)) / total) : undefined;
  return `${share === undefined ? progress : `${share}%`} ${message ?? ""}`;
}

/** Sends the call as a client that can answer no question. Undefined if the caller left, which cancels it. */
function send({ view, signal, progress, showsProgress }: Job, name: string, args: Raw): Promise<Outcome | undefined> {
  const session = new Session(view, view.hub.pool, { owner: SHELL, era: "legacy" });
  const params: Members = new Map([
    ["name", encode(name)],
    ["arguments", args],
  ]);
  if (showsProgress) params.set("_meta", '{"progressToken":1}');
  const read = (raw: Raw): Message => parseMessage(toBuffer(raw));
  return new Promise<Outcome | undefined>((resolve) => {
    if (signal.aborted) return resolve(undefined);
    signal.addEventListener("abort", () => session.close());
    session.receive(
      { kind: "request", id: "1", method: "tools/call", params },
      {
        send: (raw) => {
          const message = read(raw);
          if (message.kind === "notification" && message.method === "notifications/progress")
            progress(`${name}: ${progressText(message.params)}`);
        },
        finish: (answer) => resolve(answer === undefined ? undefined : (read(answer) as Response)),
      },
    );
  });
}

function usageOf({ view }: Job, { definition }: ToolRoute): string {
  return [`Usage: ${signature(definition)}`, ...parameterLines(definition, view.compiled)].join("\n");
}

/** A server passes over a misspelt optional parameter in silence. */
function undeclared({ definition }: ToolRoute, args: Raw): string[] {
  const { inputSchema } = definition;
  const declared = declaredParameters(inputSchema);
  if (declared.size === 0 || inputSchema.additionalProperties || inputSchema.patternProperties) return [];
  const keys = [...(membersOf(args)?.keys() ?? [])].filter((key) => !declared.has(key)).slice(0, 5);
  return keys.map((key) => `This tool declares no parameter "${key}".${didYouMean(key, declared.keys())}`);
}

async function replyTo(job: Job, route: ToolRoute, outcome: Outcome): Promise<Reply> {
  const limit = route.group.maxResultChars;
  const { json } = job.options;
  if (outcome.kind === "error") {
    const { code, message, data } = readError(outcome.error);
    return {
      json: json ? `{"error":${toText(outcome.error)}}` : undefined,
      failure: `${message} (code ${code})${data === undefined ? "" : `\n${JSON.stringify(data)}`}`,
      advice: code === RPC.invalidParams ? usageOf(job, route) : undefined,
      limit,
    };
  }
  const whole = json ? toText(joinMembers(outcome.result)) : undefined;
  if (!isFailure(outcome))
    return json ? { json: whole } : { text: await resultText(outcome.result, job.warnings), limit };
  const failure = (await resultText(outcome.result, job.warnings)) || "The tool failed, and did not say why.";
  return { json: whole, failure, advice: BLAMES_ARGUMENTS.test(failure) ? usageOf(job, route) : undefined, limit };
}

export async function call(job: Job): Promise<Reply> {
  const { view, words, input } = job;
  const route = await findTool(view, words[0] as string);
  let args: Raw;
  try {
    args = argumentsOf(words.slice(1), input, route.definition.inputSchema);
  } catch (error) {
    throw new ProxyError("usage", explain(error), { hint: usageOf(job, route) });
  }
  job.warnings.push(...undeclared(route, args));
  const problems = argumentProblems(route, args);
  if (view.hub.backends.get(route.server)?.state.kind !== "ready") job.progress(`Waiting for ${route.server}`);
  const outcome =
    problems.length > 0
      ? toolError(`The arguments do not fit the tool's schema.\n${problems.join("\n")}`)
      : await send(job, route.name, args);
  // A `stats` or `usage` that comes next must find this call, and may well be served by another hub.
  void view.hub.recorder?.flush();
  return outcome ? replyTo(job, route, outcome) : {};
}
