import type { Agent, ClientRequest, IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { writeRaw } from "../../protocol/line-writer.ts";
import { byteLength, type Raw } from "../../protocol/raw.ts";
import { toTimerMs } from "../../system/clock.ts";
import { errnoOf, explain, ProxyError } from "../../system/error.ts";
import { PRODUCT } from "../../system/product.ts";
import { createAgent, loadHttpModule } from "./agents.ts";
import type { Cookies } from "./cookies.ts";

const MAX_REDIRECTS = 5;
const USER_AGENT = `${PRODUCT.name}/${PRODUCT.version}`;
/** The hint for a failed connection, by the first pattern that its error code matches. */
const CONNECT_HINTS: [RegExp, string][] = [
  [
    /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)/,
    "If a private CA signed its certificate, set NODE_EXTRA_CA_CERTS to that CA's PEM file.",
  ],
  [
    /CERT_(HAS_EXPIRED|NOT_YET_VALID)/,
    "Check this machine's clock. If that is right, the server needs a new certificate.",
  ],
  [/ALTNAME/, "Use a host name in the url that the server's certificate lists."],
  [/EPROTO|SSL|TLS/, "The TLS handshake failed. If the server speaks plain HTTP, start the url with http://."],
  [/ENOTFOUND|EAI_/, "The host name is not known. Check its spelling in the url, and your network or VPN."],
  [/ECONNREFUSED/, "Nothing listens there. Start the server, or check the host and port in the url."],
  [/^/, "Check the url, and your network or VPN. If this network needs a forward proxy, set HTTPS_PROXY."],
];
const FORWARD_PROXY_HINT = "Check the forward proxy in HTTPS_PROXY or HTTP_PROXY, or list this host in NO_PROXY.";

export const POST_HEADERS = { "content-type": "application/json", accept: "application/json, text/event-stream" };
export const STREAM_HEADERS = { accept: "text/event-stream" };

export type HeaderMap = Record<string, string>;

export interface HttpRequest {
  method: string;
  url: URL;
  /** Asked again after each redirect, so that credentials can be kept from another origin. */
  headersFor(url: URL): HeaderMap;
  body?: Raw;
  signal: AbortSignal;
  /** True when running twice does no harm. */
  isRepeatable?: boolean;
}

export interface HttpResponse {
  /** Where it came from, after any redirects. */
  url: URL;
  status: number;
  response: IncomingMessage;
  /** The Cookie header of the request, so that an error which repeats it can be masked. */
  sentCookies?: string;
}

/** No connection was made, so the request did not run. */
export class ConnectError extends ProxyError {
  constructor(message: string, details: { hint?: string; cause?: unknown }) {
    super("unavailable", message, details);
  }
}

function explainFailure(url: URL, agent: Agent, error: unknown, wasConnected: boolean): ProxyError {
  if (error instanceof ProxyError) return error;
  // A host with several addresses fails with an error for each, under an empty message.
  const cause = error instanceof AggregateError ? error.errors[0] : error;
  // OpenSSL puts its reason between codes and the name of a source file.
  const reason = explain(cause)
    .trim()
    .replace(/^.*:SSL routines:\w*:([^:]+):.*/s, "$1");
  if (wasConnected) return new ProxyError("lost", `The connection to ${url.host} broke: ${reason}`, { cause });
  const code = String(errnoOf(cause));
  // Through a forward proxy, the only host that we look up and connect to is the proxy.
  const isProxyAtFault = "proxy" in agent && !/CERT|SSL|TLS|VERIFY|ISSUER|EPROTO/.test(code);
  const hint = isProxyAtFault ? FORWARD_PROXY_HINT : CONNECT_HINTS.find(([pattern]) => pattern.test(code))?.[1];
  return new ConnectError(`Cannot reach ${url.host}: ${reason}`, { cause, hint });
}

function findRedirect({ url, status, response }: HttpResponse, method: string): URL | undefined {
  // 303 says that a POST was carried out, and the others that it was not.
  const isRedirect = [301, 302, 307, 308].includes(status) || (status === 303 && method === "GET");
  const target = isRedirect && response.headers.location ? URL.parse(response.headers.location, url.href) : null;
  if (!target) return undefined;
  response.resume();
  if (target.protocol === "https:" || target.protocol === url.protocol) return target;
  throw new ProxyError("unavailable", `${url.host} redirects to an address without TLS, which is not followed.`);
}

/** HTTP with pooled connections. A failure's code says whether the request may have run. */
export class HttpClient {
  /** Bytes of bodies that are not on the wire yet. */
  backlog = 0;
  private readonly agents = new Map<string, Promise<Agent>>();

  /** `network` has the proxy and CA variables. */
  constructor(
    private readonly connectSeconds: number,
    private readonly network: NodeJS.ProcessEnv = process.env,
    private readonly cookies?: Cookies,
  ) {}

  /** Follows redirects, keeping the method and the body. */
  async request(request: HttpRequest): Promise<HttpResponse> {
    let { url } = request;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const reply = await this.requestAt(url, request);
      const target = findRedirect(reply, request.method);
      if (!target) return reply;
      url = target;
    }
    throw new ProxyError("unavailable", `${request.url.host} redirects more than ${MAX_REDIRECTS} times.`);
  }

  /** Returns a redirect like any other reply. */
  async requestAt(url: URL, request: HttpRequest): Promise<HttpResponse> {
    if (!this.agents.has(url.origin)) this.agents.set(url.origin, createAgent(url, this.network));
    const agent = (await this.agents.get(url.origin)) as Agent;
    while (true) {
      // A pooled connection's close may be waiting in this turn of the event loop, and must be seen before it is reused.
      await new Promise(setImmediate);
      const progress = { isConnected: false, isReused: false };
      try {
        request.signal.throwIfAborted();
        const headers: HeaderMap = { "user-agent": USER_AGENT, ...request.headersFor(url) };
        const sentCookies = this.cookies?.buildHeader(url, headers.cookie);
        if (sentCookies) headers.cookie = sentCookies;
        const response = await this.transmit(url, agent, request, headers, progress);
        const setCookies = response.headers["set-cookie"];
        if (setCookies) await this.cookies?.store(url, setCookies);
        return { url, status: response.statusCode as number, response, sentCookies };
      } catch (cause) {
        // Each retry closes one pooled connection, so the loop ends when the pool is empty.
        if (progress.isReused && request.isRepeatable) continue;
        throw explainFailure(url, agent, cause, progress.isConnected);
      }
    }
  }

  close(): void {
    for (const agent of this.agents.values()) agent.then((each) => each.destroy()).catch(() => {});
  }

  private transmit(
    url: URL,
    agent: Agent,
    { method, body, signal }: HttpRequest,
    headers: HeaderMap,
    progress: { isConnected: boolean; isReused: boolean },
  ): Promise<IncomingMessage> {
    if (body !== undefined) headers["content-length"] = String(byteLength(body));
    const host = url.hostname.replace(/^\[|\]$/g, "");
    const path = url.pathname + url.search;
    // Without the protocol, a proxy agent does not find its own idle tunnels.
    const { protocol, port } = url;
    const outgoing = loadHttpModule(url).request({ agent, method, protocol, host, port, path, headers });
    return new Promise((resolve, reject) => {
      const stop = (error: unknown): void => {
        // While a proxy has yet to give it a socket, a destroyed request reports nothing.
        reject(error);
        outgoing.destroy();
      };
      const abort = (): void => stop(signal.reason);
      signal.addEventListener("abort", abort);
      outgoing.on("close", () => signal.removeEventListener("abort", abort));
      outgoing.on("error", reject).on("response", resolve);
      progress.isConnected = progress.isReused = outgoing.reusedSocket;
      if (!outgoing.reusedSocket) {
        this.watchConnecting(outgoing, stop, () => {
          progress.isConnected = true;
        });
      }
      if (body !== undefined) this.write(outgoing, body);
      outgoing.end();
    });
  }

  private watchConnecting(outgoing: ClientRequest, stop: (error: Error) => void, connected: () => void): void {
    const giveUp = (): void => stop(new Error(`no connection within ${this.connectSeconds} s`));
    const timer = setTimeout(giveUp, toTimerMs(this.connectSeconds)).unref();
    const done = (): void => {
      clearTimeout(timer);
      connected();
    };
    outgoing.on("close", () => clearTimeout(timer));
    outgoing.on("proxyConnect", ({ statusCode }: { statusCode: number }) => {
      if (statusCode === 200) return;
      const message = `The forward proxy refused a connection to ${outgoing.host} with HTTP ${statusCode}.`;
      stop(new ConnectError(message, { hint: FORWARD_PROXY_HINT }));
    });
    outgoing.on("socket", (socket: Socket) => {
      // The pool would otherwise offer a socket that the server has closed, until our half has closed too.
      socket.once("end", () => socket.destroy().emit("agentRemove"));
      if ("encrypted" in socket) socket.once("secureConnect", done);
      else if (socket.connecting) socket.once("connect", done);
      else done();
    });
  }

  private write(outgoing: ClientRequest, body: Raw): void {
    let unsent = byteLength(body);
    this.backlog += unsent;
    const settle = (): void => {
      this.backlog -= unsent;
      unsent = 0;
    };
    outgoing.on("finish", settle).on("close", settle);
    writeRaw(outgoing, body);
  }
}
