import type { Json } from "../support/client.ts";
import { TOKEN } from "../support/service.ts";
import { isExcused } from "./excuses.ts";
import type { Ending, Ledger } from "./ledger.ts";
import { Peer } from "./peer.ts";
import { BACKENDS, LENT_BACKENDS, PEOPLE, SCRIPT, type Stage } from "./stage.ts";
import { type Ears, httpWire, stdioWire } from "./wires.ts";

export interface Dice {
  below(limit: number): number;
  pick<T>(items: readonly T[]): T;
}

/** Transport, era, group and perhaps a person. Any first few make a good mix, and the first two stay connected throughout. */
const ROLES = [
  ["stdio", "legacy", "full"],
  ["shared", "modern", "full"],
  ["http", "legacy", "search"],
  ["http", "modern", "full", "west"],
  ["sse", "legacy", "full", "south"],
  ["http", "legacy", "full", "north"],
  ["shared", "legacy", "search"],
  ["stdio", "modern", "search"],
  ["http", "modern", "full", "north"],
  ["http", "legacy", "full", "west"],
  ["http", "modern", "full"],
  ["http", "modern", "search"],
  ["shared", "legacy", "full"],
] as const;

const WEIGHTS = {
  ...{ plain: 24, template: 10, jsonata: 12, large: 2, progress: 8, question: 6, cancel: 6, read: 8 },
  ...{ approved: 6, declined: 3, forbidden: 3, limited: 4, hidden: 3, script: 2, saved: 2, cancelled_script: 1 },
};
const KINDS = Object.entries(WEIGHTS).flatMap(([kind, weight]) => Array<string>(weight).fill(kind));
/** The entry that a kind of call goes through, if it is not `plain`. */
const ENTRIES: Record<string, string> = {
  template: "template",
  jsonata: "jsonata",
  approved: "ruled",
  declined: "ruled",
  forbidden: "ruled",
  limited: "limited",
};
/** The rule that must refuse a kind of call, or in the case of `limited` may. */
const REFUSED_BY: Record<string, string> = { declined: "confirm", forbidden: "allow", limited: "rateLimit" };
/** The calls that each kind of script makes, all at once. */
const SCRIPTS: Record<string, string[]> = {
  script: ["jsonata", "approved", "forbidden", "question"],
  saved: ["hidden", "approved", "declined"],
  cancelled_script: ["plain", "cancel"],
};

interface SoakCall {
  nonce: string;
  kind: string;
  backend: string;
  size?: number;
  /** True when it goes through a group with `redact`. */
  isMasked: boolean;
}

interface Answer {
  text: string;
  hasFailed: boolean;
}

function readAnswer(reply: Json): Answer | undefined {
  if (!reply) return undefined;
  const text = reply.error?.message ?? (reply.result.contents ?? reply.result.content)[0].text;
  return { text, hasFailed: Boolean(reply.error ?? reply.result.isError) };
}

function spellCall({ nonce, kind, backend, size }: SoakCall): [name: string, args: object] {
  const key = kind === "template" || kind === "jsonata" ? "tag" : "nonce";
  const padding = size && "".padEnd(size / 2, "x");
  return [`${backend}_${ENTRIES[kind] ?? "plain"}`, { [key]: nonce, kind, size, padding }];
}

function isOwnResult({ nonce, kind, backend, size = 0, isMasked }: SoakCall, text: string) {
  if (kind === "read") return text.endsWith(` soak://${nonce}`);
  const name = backend === "far" || backend === "sse" ? "remote" : backend;
  const hidden = kind === "hidden" ? ` ${isMasked ? "[redacted]" : "hush-hush"}` : "";
  return text === `${name} ${nonce}${hidden}`.padEnd(size);
}

/** One of the soak's clients, through however many connections. */
export class Caller {
  peer: Promise<Peer> | undefined;
  private readonly role;
  private connections = 0;
  private calls = 0;

  constructor(
    private readonly index: number,
    private readonly stage: Stage,
    private readonly dice: Dice,
    private readonly ledger: Ledger,
  ) {
    this.role = ROLES[index % ROLES.length] as (typeof ROLES)[number];
  }

  connected() {
    const name = `${this.role[0]}-${this.role[1]}-${this.index}-${this.connections}`;
    this.peer ??= new Peer(name, this.role[1] === "modern", this.report).open((ears) => this.connect(ears));
    return this.peer;
  }

  async disconnect(isPolite: boolean) {
    const { peer } = this;
    this.peer = undefined;
    this.connections++;
    await (await peer)?.close(isPolite);
  }

  async isServed() {
    const params = this.toolCall(this.createCall(`probe.${this.index}.${++this.calls}`, "plain", "steady"));
    return readAnswer(await (await this.connected()).request("tools/call", params))?.hasFailed === false;
  }

  /** Makes one call and judges its answer. True when it succeeded. */
  async call(kind = this.dice.pick(KINDS), backend = this.dice.pick(BACKENDS)) {
    const size = kind === "large" ? 20_000 + this.dice.below(500_000) : undefined;
    const cancelAfterMs = kind.startsWith("cancel") ? this.dice.below(kind === "cancel" ? 15 : 150) : undefined;
    const peer = await this.connected();
    if (this.role[3] && this.dice.below(20) === 0) await this.checkOwnTools(peer, this.role[3]);
    const call = { ...this.createCall(`${peer.name}.${++this.calls}`, kind, backend), size };
    let ending: Ending;
    if (kind in SCRIPTS) ending = await this.runScript(peer, call, cancelAfterMs);
    else {
      const reply = await (kind === "read"
        ? peer.request("resources/read", { uri: `soak://${call.nonce}` })
        : peer.request("tools/call", this.toolCall(call), cancelAfterMs));
      ending = this.judge(call, readAnswer(reply));
    }
    this.ledger.count(this.role[2] === "search" && kind === "plain" ? "invoke_tool" : kind, ending);
    return ending === "answered";
  }

  private readonly report = (violation: string) => void this.ledger.violations.push(violation);

  private createCall(nonce: string, kind: string, backend: string): SoakCall {
    return { nonce, kind, backend, isMasked: this.role[2] === "search" };
  }

  private judge(call: SoakCall, answer: Answer | undefined): Ending {
    const { nonce, kind, backend } = call;
    let ending: Ending = "abandoned";
    if (answer) {
      const { text, hasFailed } = answer;
      ending = !hasFailed ? "answered" : text.startsWith(`The "${REFUSED_BY[kind]}" rule`) ? "refused" : "failed";
      const mayRun = kind === "limited" || !REFUSED_BY[kind];
      const [transport, era, , person] = this.role;
      const mayFail = hasFailed && isExcused({ kind, backend, transport, era, person }, text);
      if (ending !== "refused" && !(hasFailed ? mayFail : mayRun && isOwnResult(call, text)))
        this.report(`${nonce} (${kind}, ${backend}) got: ${text.slice(0, 300)}`);
    }
    this.ledger.note(nonce, ending, this.role[3]);
    return ending;
  }

  /** The script itself must succeed. It returns the answer to each of its calls, which is judged like any other. */
  private async runScript(peer: Peer, { nonce, kind, backend }: SoakCall, cancelAfterMs: number | undefined) {
    const isSaved = kind === "saved";
    const calls = (SCRIPTS[kind] as string[]).map((inner, i) => {
      const call = this.createCall(`${nonce}.${i}`, inner, isSaved ? this.dice.pick(LENT_BACKENDS) : backend);
      return { ...call, isMasked: call.isMasked || isSaved };
    });
    const input = { nonce, calls: calls.map(spellCall) };
    const code = `/* ${nonce} */ const input = ${JSON.stringify(input)}; ${SCRIPT}`;
    const params = isSaved ? this.reach("saved", input) : { name: "run_script", arguments: { code } };
    const answer = readAnswer(await peer.request("tools/call", params, cancelAfterMs));
    const ending = answer ? (answer.hasFailed ? "failed" : "answered") : "abandoned";
    this.ledger.note(nonce, ending, this.role[3]);
    if (answer?.hasFailed) this.report(`${nonce} (${kind}) got: ${answer.text.slice(0, 300)}`);
    else if (answer) for (const [i, call] of calls.entries()) this.judge(call, JSON.parse(answer.text)[i]);
    return ending;
  }

  /** A person is listed their own group's tool, and can neither see nor call another's. */
  private async checkOwnTools(peer: Peer, person: string) {
    const other = this.dice.pick(PEOPLE.filter((name) => name !== person));
    const list = await peer.request("tools/list", {});
    const nonce = `${peer.name}.${++this.calls}`;
    const call = await peer.request("tools/call", { name: `only_${other}`, arguments: { nonce } });
    this.ledger.note(nonce, call ? "refused" : "abandoned", person);
    this.ledger.count("own_tools", list && call ? "answered" : "abandoned");
    const seen = JSON.stringify(list)
      ?.match(/only_\w+/g)
      ?.join();
    if (list && seen !== `only_${person}`) this.report(`${person} was listed ${seen}`);
    if (call && !call.error) this.report(`${person} could call the tool of ${other}`);
  }

  private toolCall(call: SoakCall): Json {
    const _meta = call.kind === "progress" ? { progressToken: call.nonce } : undefined;
    return { ...this.reach(...spellCall(call)), _meta };
  }

  private reach(name: string, args: object) {
    if (this.role[2] === "full") return { name, arguments: args };
    return { name: "invoke_tool", arguments: { tool_name: name, arguments: args } };
  }

  private async connect(ears: Ears) {
    const [transport, era, group, person] = this.role;
    const { space, service } = this.stage;
    const path = transport === "sse" ? "/sse" : person ? "/mcp" : `/groups/${group}/mcp`;
    const token = person ? await this.stage.tokenFor(person) : TOKEN;
    if (transport === "sse" || transport === "http")
      return httpWire(service.origin + path, token, era === "modern", ears);
    return stdioWire(["serve", group, ...(transport === "shared" ? ["--shared"] : [])], space.dir, space.env, ears);
  }
}
