import { createParser } from "eventsource-parser";
import { afterTest } from "./clean-up.ts";
import type { Json } from "./client.ts";
import { until } from "./until.ts";

const META = "io.modelcontextprotocol/";
export const MODERN = "2026-07-28";

export interface HttpClientOptions {
  era?: "legacy" | "modern";
  token?: string;
  capabilities?: object;
  headers?: Record<string, string>;
}

/** One response, read in the background. Its messages are its JSON body or its events. */
class Received {
  readonly messages: Json[] = [];
  /** The data of an HTTP+SSE stream's `endpoint` event. */
  endpoint: string | undefined;
  readonly eventIds: string[] = [];
  text = "";
  /** Resolves when the body has ended or broken off. */
  readonly ended: Promise<this>;

  constructor(
    readonly response: Response,
    readonly abort: () => void,
  ) {
    this.ended = this.read().then(() => this);
  }

  get status() {
    return this.response.status;
  }

  next(matches: (message: Json) => unknown): Promise<Json> {
    return until(() => this.messages.find(matches), `a message with ${matches}`);
  }

  /** The last message, once the response has ended. */
  async answer(): Promise<Json> {
    return (await this.ended).messages.at(-1);
  }

  private async read() {
    const type = this.response.headers.get("content-type") ?? "";
    const parser = createParser({
      onEvent: ({ event, data, id }) => {
        if (id) this.eventIds.push(id);
        if (event === "endpoint") this.endpoint = data;
        else if (data) this.messages.push(JSON.parse(data));
      },
    });
    try {
      for await (const text of this.response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
        this.text += text;
        if (type === "text/event-stream") parser.feed(text);
      }
    } catch {
      return;
    }
    if (type === "application/json" && this.text) this.messages.push(JSON.parse(this.text));
  }
}

/** `fetch` that resolves at the response's head, and is cut off when the test ends. Undefined headers are left out. */
export async function send(url: string, init: Omit<RequestInit, "headers"> & { headers?: object } = {}) {
  const controller = new AbortController();
  afterTest(() => controller.abort());
  const headers = Object.entries(init.headers ?? {}).filter(([, value]) => value !== undefined);
  const response = await fetch(url, { redirect: "manual", signal: controller.signal, ...init, headers });
  return new Received(response, () => controller.abort());
}

/** A Streamable HTTP client of either era that hides nothing. */
export class HttpClient {
  sessionId: string | undefined;
  private nextId = 1;

  constructor(
    readonly url: string,
    private readonly options: HttpClientOptions = {},
  ) {}

  get headers() {
    const { token, headers } = this.options;
    return {
      authorization: token && `Bearer ${token}`,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      "mcp-session-id": this.sessionId,
      ...headers,
    };
  }

  /** A text is sent as it is. */
  post(body: unknown, headers: object = {}, url = this.url) {
    const text = typeof body === "string" ? body : JSON.stringify(body);
    return send(url, { method: "POST", body: text, headers: { ...this.headers, ...headers } });
  }

  request(method: string, params: Json = {}, headers: object = {}) {
    const { era, capabilities = {} } = this.options;
    const request = { jsonrpc: "2.0", id: this.nextId++, method, params };
    if (era !== "modern") return this.post(request, headers);
    const _meta = { [`${META}protocolVersion`]: MODERN, [`${META}clientCapabilities`]: capabilities, ...params._meta };
    const mirrored = { "mcp-protocol-version": MODERN, "mcp-method": method, "mcp-name": params.name ?? params.uri };
    return this.post({ ...request, params: { ...params, _meta } }, { ...mirrored, ...headers });
  }

  /** The response to `initialize`, whatever its status. */
  async greet(headers: object = {}) {
    const { capabilities = {} } = this.options;
    const params = { protocolVersion: "2025-11-25", capabilities, clientInfo: { name: "test", version: "1" } };
    const received = await this.request("initialize", params, headers);
    this.sessionId = received.response.headers.get("mcp-session-id") ?? undefined;
    return received.ended;
  }

  /** Opens a session, if the era has them. */
  async initialize() {
    if (this.options.era === "modern") return this;
    const { status, text } = await this.greet();
    if (status !== 200) throw new Error(`initialize got ${status}: ${text}`);
    await this.post({ jsonrpc: "2.0", method: "notifications/initialized" });
    return this;
  }

  async result(method: string, params: Json = {}): Promise<Json> {
    const received = await this.request(method, params);
    const answer = await received.answer();
    if (!answer?.result) throw new Error(`${method} got ${received.status}: ${received.text}`);
    return answer.result;
  }

  call(name: string, args: object = {}, more: object = {}) {
    return this.result("tools/call", { name, arguments: args, ...more });
  }

  async toolNames(): Promise<string[]> {
    return (await this.result("tools/list")).tools.map((tool: Json) => tool.name);
  }

  /** The GET stream. */
  listen(headers: object = {}) {
    return send(this.url, { headers: { ...this.headers, ...headers } });
  }

  end() {
    return send(this.url, { method: "DELETE", headers: this.headers });
  }
}
