// A bare JSON-RPC client on stdio for both protocol eras. It checks and rewrites nothing, so a test sees what was sent.
//
//   await client.call("echo", { text: "hi" })      the result; throws an Error with `code` and `data` on an error reply
//   await client.result("prompts/list")            the same for any method
//   await client.request("ping")                   the whole reply: { id, result, error, line }
//   client.send("tools/call", params)              { id, reply } at once, with no input_required rounds; see `cancel`
//   client.sendLine(text), client.replyTo(id)      JSON that is spelt by hand
//   client.notifications, client.questions, await client.notified(method), client.process.stderr

import type { Running } from "./processes.ts";
import { until } from "./until.ts";

// biome-ignore lint/suspicious/noExplicitAny: tests reach into messages of any shape
export type Json = any;

export interface Reply {
  id: string | number;
  result?: Json;
  error?: Json;
  line: string;
}

export interface ClientOptions {
  era?: "legacy" | "modern";
  /** The revision to ask for, if not the era's latest. */
  version?: string;
  /** Answers to the server's questions, by kind. Each one declares its capability. */
  answers?: Partial<Record<"elicitation" | "sampling" | "roots", (params: Json) => unknown>>;
  capabilities?: object;
}

const META = "io.modelcontextprotocol/";
const CLIENT_INFO = { name: "test-client", version: "1.0.0" };
const CAPABILITIES = { elicitation: { form: {}, url: {} }, sampling: {}, roots: { listChanged: true } };

export class Client {
  readonly process: Running;
  readonly notifications: Json[] = [];
  readonly questions: Json[] = [];
  /** The result of `initialize` or `server/discover`. */
  handshake: Json;
  private readonly modern;
  private readonly version;
  private readonly answers: Record<string, ((params: Json) => unknown) | undefined>;
  private readonly capabilities;
  private readonly waiting = new Map<unknown, (reply: Reply) => void>();
  private lastId = 0;

  constructor(process: Running, { era = "legacy", version, answers = {}, capabilities }: ClientOptions = {}) {
    this.process = process;
    this.modern = era === "modern";
    this.version = version ?? (this.modern ? "2026-07-28" : "2025-11-25");
    this.answers = answers;
    this.capabilities =
      capabilities ?? Object.fromEntries(Object.entries(CAPABILITIES).filter(([kind]) => kind in answers));
    let partial = "";
    process.child.stdout.on("data", (text: string) => {
      const lines = text.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      for (const line of lines) for (const message of [JSON.parse(line)].flat()) this.receive({ ...message, line });
    });
  }

  async open() {
    if (this.modern) {
      this.handshake = await this.result("server/discover");
    } else {
      const params = { protocolVersion: this.version, capabilities: this.capabilities, clientInfo: CLIENT_INFO };
      this.handshake = await this.result("initialize", params);
      this.notify("notifications/initialized");
    }
    return this;
  }

  /** Closes the server's input, as a client that quits does, and waits for it to exit. */
  close() {
    this.process.child.stdin.end();
    return this.process.finished;
  }

  sendLine(line: string) {
    this.process.child.stdin.write(`${line}\n`);
  }

  /** Call it before the reply can arrive. It rejects if the server exits first. */
  replyTo(id: string | number | null) {
    const reply = new Promise<Reply>((resolve, reject) => {
      this.waiting.set(id, resolve);
      this.process.finished.then(({ status, stderr }) => reject(new Error(`The server exited (${status}): ${stderr}`)));
    });
    // Nobody awaits the reply to a request that was cancelled.
    reply.catch(() => {});
    return reply;
  }

  notify(method: string, params?: object) {
    this.sendLine(JSON.stringify({ jsonrpc: "2.0", method, params }));
  }

  cancel(requestId: number) {
    this.notify("notifications/cancelled", { requestId });
  }

  send(method: string, params?: Json) {
    const id = ++this.lastId;
    const reply = this.replyTo(id);
    this.sendLine(JSON.stringify({ jsonrpc: "2.0", id, method, params: this.withEnvelope(params) }));
    return { id, reply };
  }

  /** Adds what the modern era wants in every request's `_meta`. */
  withEnvelope(params?: Json) {
    if (!this.modern) return params;
    const envelope = {
      [`${META}protocolVersion`]: this.version,
      [`${META}clientCapabilities`]: this.capabilities,
      [`${META}clientInfo`]: CLIENT_INFO,
    };
    return { ...params, _meta: { ...envelope, ...params?._meta } };
  }

  async request(method: string, params?: Json) {
    let reply = await this.send(method, params).reply;
    while (reply.result?.resultType === "input_required") {
      const { inputRequests = {}, requestState } = reply.result;
      const inputResponses: Json = {};
      for (const [key, question] of Object.entries(inputRequests)) inputResponses[key] = await this.answer(question);
      reply = await this.send(method, { ...params, inputResponses, requestState }).reply;
    }
    return reply;
  }

  async result(method: string, params?: Json): Promise<Json> {
    const { result, error } = await this.request(method, params);
    if (error) throw Object.assign(new Error(error.message), error);
    return result;
  }

  call(name: string, args: unknown = {}, meta?: object) {
    return this.result("tools/call", { name, arguments: args, _meta: meta });
  }

  async tools(): Promise<Json[]> {
    return (await this.result("tools/list")).tools;
  }

  async toolNames(): Promise<string[]> {
    return (await this.tools()).map((tool) => tool.name);
  }

  /** Asks, in the era's own way, for list changes and for updates of these resources. */
  async listen(uris: string[] = []) {
    if (!this.modern) return void (await Promise.all(uris.map((uri) => this.result("resources/subscribe", { uri }))));
    const lists = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };
    const { id } = this.send("subscriptions/listen", { notifications: { ...lists, resourceSubscriptions: uris } });
    await this.notified("notifications/subscriptions/acknowledged", (p) => p._meta[`${META}subscriptionId`] === id);
  }

  /** The first such notification, past or future. */
  notified(method: string, matches: (params: Json) => unknown = () => true): Promise<Json> {
    return until(() => this.notifications.find((each) => each.method === method && matches(each.params)), method);
  }

  private receive(message: Json) {
    if (message.method === undefined) return this.waiting.get(message.id ?? null)?.(message);
    if (message.id === undefined) return this.notifications.push(message);
    const respond = (outcome: object) => this.sendLine(JSON.stringify({ jsonrpc: "2.0", id: message.id, ...outcome }));
    return this.answer(message).then(
      (result) => respond({ result }),
      (error) => respond({ error: { code: error.code ?? -32603, message: error.message } }),
    );
  }

  private async answer(question: Json) {
    if (question.method === "ping") return {};
    this.questions.push(question);
    const answer = this.answers[question.method.split("/")[0]];
    if (!answer) throw Object.assign(new Error(`No answer to ${question.method}`), { code: -32601 });
    return answer(question.params);
  }
}

/** The text blocks of a tool's result, joined. */
export function textOf(result: Json): string {
  return result.content.flatMap((block: Json) => (block.type === "text" ? [block.text] : [])).join("\n");
}
