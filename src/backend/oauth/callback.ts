import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { explain, ProxyError } from "../../system/error.ts";

/** Fixed where possible, since many servers want the very address that a client was registered with. */
const USUAL_PORT = 28641;
const PATH = "/callback";
const FOREIGN = "That address belongs to another login attempt (its state does not match), so it was ignored.";

function showPage(response: ServerResponse, status: number, text: string): void {
  const escaped = text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  response.writeHead(status, {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'",
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    connection: "close",
  });
  response.end(
    '<!doctype html><meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">' +
      '<title>mcp-proxy</title><body style="font:18px/1.5 system-ui;max-width:32em;margin:20vh auto;padding:0 1em">' +
      `<h1>mcp-proxy</h1><p>${escaped}</p>`,
  );
}

/** Receives the authorization server's answer, from the browser on a loopback port or as an address pasted by hand. */
export class Callback {
  readonly state = randomBytes(24).toString("base64url");
  /** The query of the first answer that carries our state. */
  readonly answer: Promise<URLSearchParams>;
  private accept!: (query: URLSearchParams) => void;
  private readonly server = createServer((request, response) => this.serve(request, response));
  /** Pages that are held until the outcome is known. */
  private readonly waiting: ServerResponse[] = [];
  private isOver = false;

  constructor(private readonly onProblem: (text: string) => void) {
    this.answer = new Promise((resolve) => {
      this.accept = resolve;
    });
  }

  /** Resolves with the redirect URI. */
  async listen(port: number | undefined): Promise<string> {
    const bind = (on: number): Promise<unknown> => once(this.server.listen(on, "127.0.0.1"), "listening");
    await bind(port ?? USUAL_PORT).catch((cause) => {
      if (port === undefined) return bind(0);
      throw new ProxyError("unavailable", `Cannot listen on port ${port}: ${explain(cause)}`, { cause });
    });
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}${PATH}`;
  }

  /** Asks for pasted addresses until one fits. A source that fails, such as a closed stdin, leaves the port. */
  async takePasted(pasted: () => Promise<string>): Promise<void> {
    while (!this.isOver) {
      const text = await pasted().catch(() => undefined);
      if (text === undefined || this.isOver) return;
      // A terminal may have broken a long address over lines, and people copy quotes along.
      const query = new URLSearchParams(text.replace(/[\s"'<>]/g, "").replace(/^[^?]*\?|#.*$/g, ""));
      if (!query.has("code") && !query.has("error")) {
        this.onProblem("Paste the whole address that the browser ended at; it has ?code=… in it.");
      } else if (this.offer(query)) return;
    }
  }

  close(error?: unknown): void {
    this.isOver = true;
    const text = error ? `The login failed. ${explain(error)}` : "You are logged in. You can close this tab.";
    const shown = this.waiting.map((response) => {
      showPage(response, error ? 400 : 200, text);
      return response.destroyed || once(response, "close");
    });
    this.server.close();
    // Browsers open spare connections, which would keep the process alive.
    void Promise.allSettled(shown).then(() => this.server.closeAllConnections());
  }

  private offer(query: URLSearchParams): boolean {
    const isOurs = query.get("state") === this.state;
    if (isOurs) this.accept(query);
    else this.onProblem(FOREIGN);
    return isOurs;
  }

  private serve(request: IncomingMessage, response: ServerResponse): void {
    const url = URL.parse(request.url ?? "", "http://127.0.0.1");
    if (url?.pathname !== PATH || this.isOver) showPage(response, 404, "There is nothing here.");
    else if (this.offer(url.searchParams)) this.waiting.push(response);
    else showPage(response, 400, FOREIGN);
  }
}
