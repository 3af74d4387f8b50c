import { holdsMarker } from "../../config/late-values.ts";
import type { BackendConfig, RemoteLaunch } from "../../config/model.ts";
import type { Raw } from "../../protocol/raw.ts";
import { ProxyError } from "../../system/error.ts";
import type { CommandSecrets } from "../command-secrets.ts";
import { BackendAddress } from "../http/address.ts";
import { discard, isSuccess } from "../http/body.ts";
import { Cookies } from "../http/cookies.ts";
import { isLoopbackUrl } from "../http/forward-proxy.ts";
import { type HeaderMap, HttpClient, type HttpResponse } from "../http/http-client.ts";
import { AccessTokenSource } from "../oauth/access-token.ts";
import { wantsMoreScope } from "../oauth/challenge.ts";
import { HttpStatusError } from "./http-error.ts";

const CREDENTIALS_HINT = "Check the key in this backend's headers or URL.";

export interface EndpointRequest {
  method: "GET" | "POST" | "DELETE";
  /** Defaults to the backend's URL. */
  url?: URL;
  headers: HeaderMap;
  /** Sent only to the origin that issued it. */
  session?: { id: string; origin: string };
  body?: Raw;
  signal: AbortSignal;
  isRepeatable?: boolean;
}

/** Makes requests of one backend with its credentials. */
export class RemoteEndpoint {
  readonly http: HttpClient;
  private address: BackendAddress;
  private readonly cookies = new Cookies();
  /** Absent when the config, a command or the caller supplies the credentials. */
  private readonly tokenSource: AccessTokenSource | undefined;
  private account: string | undefined;
  private renewing: Promise<void> | undefined;
  /** True from the time that the secret commands run again until a request succeeds. */
  private isRenewalUnproven = false;

  /** `launch` still has the markers that `secrets` fills in. */
  constructor(
    config: BackendConfig,
    private readonly launch: RemoteLaunch,
    private readonly secrets?: CommandSecrets,
  ) {
    const filled = secrets?.fill(launch) ?? launch;
    this.http = new HttpClient(config.timeout, launch.network, this.cookies);
    this.address = new BackendAddress(filled);
    // A caller who brings a header acts as themselves, so the login of whoever runs the service must not go with it.
    const hasCredentials = this.address.hasAuthorization || config.perCaller || holdsMarker(launch.url);
    this.tokenSource = hasCredentials ? undefined : new AccessTokenSource(config, filled);
  }

  /** Whether the user has logged in or out since this was last asked. If so, the old account's cookies are dropped. */
  checkAccountChanged(): boolean {
    const before = this.account;
    this.account = this.tokenSource?.account;
    if (this.account !== before) this.cookies.clear();
    return this.account !== before;
  }

  /** Resolves with a 2xx reply and throws an `HttpStatusError` for any other. */
  async request(request: EndpointRequest): Promise<HttpResponse> {
    const { tokenSource } = this;
    // DELETE is sent as we exit, so it refreshes no token: a kill between spending a refresh token and saving the next
    // would lose the login.
    const mayRefresh = request.method !== "DELETE";
    let token = mayRefresh ? await tokenSource?.getToken() : tokenSource?.readStoredToken();
    let mayReplaceToken = mayRefresh;
    // A secret command may prompt the user, so pings and reconnections do not run it again after it did not help.
    let mayRenew = mayRefresh && !(request.isRepeatable && this.isRenewalUnproven);
    while (true) {
      const { address } = this;
      const reply = await this.send(request, token);
      if (isSuccess(reply)) {
        this.isRenewalUnproven = false;
        return reply;
      }
      const challenge = reply.response.headers["www-authenticate"] ?? "";
      if (reply.status === 407) {
        discard(reply);
        throw new ProxyError("unavailable", "The forward proxy wants credentials.", { hint: "Check HTTP_PROXY." });
      }
      if (reply.status !== 401 && !(reply.status === 403 && wantsMoreScope(challenge)))
        throw await HttpStatusError.read(reply);
      if (!this.address.isOwn(reply.url)) {
        throw await HttpStatusError.read(
          reply,
          "Credentials do not follow a redirect to another origin; use its URL instead.",
        );
      }
      // The server refused the request without running it, so it can go again with other credentials.
      let refusal: HttpStatusError | undefined;
      if (tokenSource) discard(reply);
      else refusal = await HttpStatusError.read(reply, CREDENTIALS_HINT);
      const newer = mayReplaceToken ? await tokenSource?.replace(token, challenge) : undefined;
      mayReplaceToken = false;
      if (newer !== undefined) {
        token = newer;
        continue;
      }
      const hasNewSecrets = mayRenew && reply.status === 401 && (await this.renewSecrets(address));
      if (!hasNewSecrets) throw refusal ?? (await tokenSource?.askForLogin(challenge));
      mayRenew = false;
    }
  }

  async close(): Promise<void> {
    this.http.close();
    await this.tokenSource?.awaitRefresh();
  }

  /** Runs the secret commands again, once for all the requests that `refused` failed. True if a value has changed. */
  private async renewSecrets(refused: BackendAddress): Promise<boolean> {
    const { secrets, launch } = this;
    if (!secrets) return false;
    const renew = async (): Promise<void> => {
      this.isRenewalUnproven = true;
      if (await secrets.fetch()) this.address = new BackendAddress(secrets.fill(launch));
    };
    if (this.address === refused) this.renewing ??= renew().finally(() => (this.renewing = undefined));
    await this.renewing;
    return this.address !== refused;
  }

  private send(request: EndpointRequest, token: string | undefined): Promise<HttpResponse> {
    const { method, url = this.address.url, session, body, signal, isRepeatable } = request;
    const headersFor = (target: URL): HeaderMap => {
      const isOwn = this.address.isOwn(target);
      const headers = { ...(isOwn && this.address.headers), ...request.headers };
      if (!isLoopbackUrl(target)) headers["accept-encoding"] ??= "gzip";
      if (isOwn && token !== undefined) headers.authorization = `Bearer ${token}`;
      if (session?.origin === target.origin) headers["mcp-session-id"] = session.id;
      return headers;
    };
    return this.http.request({ method, url, headersFor, body, signal, isRepeatable });
  }
}
