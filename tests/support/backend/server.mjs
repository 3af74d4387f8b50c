const META = "io.modelcontextprotocol/";
const MODERN = "2026-07-28";
const CACHEABLE = /\/list$|^resources\/read$|^server\/discover$/;
const LISTEN_FILTERS = {
  "notifications/tools/list_changed": "toolsListChanged",
  "notifications/prompts/list_changed": "promptsListChanged",
  "notifications/resources/list_changed": "resourcesListChanged",
};
const SEVERITIES = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];
const NEVER = new Promise(() => {});

export function rpcError(code, message, data) {
  return Object.assign(new Error(message), { code, data });
}

/**
 * The protocol half of the scripted backend. `server.methods[name]` is `(params, call) => result`, maybe a promise. It
 * throws for an error reply, and `{ rawJson }` is a result that is sent as it is spelt.
 */
export function createServer(options) {
  const serverInfo = { name: options.name, version: "1.0.0" };
  const capabilities = options.capabilities ?? {
    tools: { listChanged: true },
    resources: { listChanged: true, subscribe: true },
    prompts: { listChanged: true },
    completions: {},
    logging: {},
  };
  const { instructions } = options;
  const session = { open: false, capabilities: {}, level: "debug", uris: new Set() };
  const listens = new Map();
  const inFlight = new Map();
  const questions = new Map();
  let output = "";

  function write(line) {
    if (output === "") process.nextTick(flush);
    output += options.junk ? `this line is not JSON\n${line}\n` : `${line}\n`;
  }

  function flush() {
    process.stdout.write(output);
    output = "";
  }

  const send = (message) => write(JSON.stringify({ jsonrpc: "2.0", ...message }));
  const tagged = (params, id) => ({ ...params, _meta: { [`${META}subscriptionId`]: id } });

  /** Sends a list change or a resource update to whoever asked for it. */
  function announce(method, params) {
    const uri = params?.uri;
    if (session.open && (!uri || session.uris.has(uri))) send({ method, params });
    for (const [id, filter] of listens) {
      const wanted = uri ? filter.resourceSubscriptions?.includes(uri) : filter[LISTEN_FILTERS[method]];
      if (wanted) send({ method, params: tagged(params, id) });
    }
  }

  class Call {
    cancelled = false;
    /** The modern era runs a handler again for each answer, so the earlier answers travel in `requestState`. */
    answers;
    asked = 0;

    constructor({ id, params = {} }, line) {
      this.id = id;
      this.params = params;
      this.line = line;
      this.modern = options.era !== "legacy" && params._meta?.[`${META}protocolVersion`] !== undefined;
    }

    get clientCapabilities() {
      return this.modern ? this.params._meta[`${META}clientCapabilities`] : session.capabilities;
    }

    progress(progress, total) {
      const progressToken = this.params._meta?.progressToken;
      if (progressToken === undefined) return;
      send({ method: "notifications/progress", params: { progressToken, progress, total } });
    }

    log(level, data) {
      const least = this.modern ? this.params._meta[`${META}logLevel`] : session.level;
      if (!least || SEVERITIES.indexOf(level) < SEVERITIES.indexOf(least)) return;
      send({ method: "notifications/message", params: { level, data } });
    }

    async ask(method, params) {
      if (!this.modern) {
        const id = `question-${questions.size}`;
        send({ id, method, params });
        const { result, error } = await new Promise((resolve) => questions.set(id, resolve));
        if (error) throw rpcError(error.code, error.message, error.data);
        return result;
      }
      const kind = method.split("/")[0];
      if (!this.clientCapabilities[kind])
        throw rpcError(-32021, `Needs ${kind}`, { requiredCapabilities: { [kind]: {} } });
      const { requestState = "[]", inputResponses = {} } = this.params;
      this.answers ??= [...JSON.parse(requestState), ...Object.values(inputResponses)];
      if (this.asked < this.answers.length) return this.answers[this.asked++];
      const inputRequests = { [kind]: { method, params } };
      throw { result: { resultType: "input_required", inputRequests, requestState: JSON.stringify(this.answers) } };
    }
  }

  const methods = {};
  if (options.era !== "modern") {
    methods.initialize = (params) => {
      Object.assign(session, { open: true, capabilities: params.capabilities });
      return { protocolVersion: options.version ?? params.protocolVersion, capabilities, serverInfo, instructions };
    };
    methods.ping = () => ({});
    methods["logging/setLevel"] = ({ level }) => Object.assign(session, { level }) && {};
    methods["resources/subscribe"] = ({ uri }) => session.uris.add(uri) && {};
    methods["resources/unsubscribe"] = ({ uri }) => {
      session.uris.delete(uri);
      return {};
    };
  }
  if (options.era !== "legacy") {
    methods["server/discover"] = () => ({ supportedVersions: [MODERN], capabilities, instructions });
    methods["subscriptions/listen"] = ({ notifications }, { id }) => {
      listens.set(id, notifications);
      send({ method: "notifications/subscriptions/acknowledged", params: tagged({ notifications }, id) });
      return NEVER;
    };
  }

  function handle(method, call) {
    if (options.hang === true || options.hang?.includes(method)) return NEVER;
    if (options.fail?.includes(method)) throw rpcError(-32603, `${options.name} fails ${method}`);
    if (options.era === "modern" && !call.modern) {
      throw rpcError(-32022, "Unsupported protocol version", { supported: [MODERN], requested: "legacy" });
    }
    if (!Object.hasOwn(methods, method)) throw rpcError(-32601, "Method not found");
    return methods[method](call.params, call);
  }

  function modernised(method, result) {
    const caching = CACHEABLE.test(method) ? { ttlMs: 60_000, cacheScope: "public" } : {};
    const _meta = { [`${META}serverInfo`]: serverInfo, ...result._meta };
    return { resultType: "complete", ...caching, ...result, _meta };
  }

  async function respond(message, line) {
    const { id, method } = message;
    const call = new Call(message, line);
    try {
      let result = handle(method, call);
      if (result instanceof Promise) {
        inFlight.set(id, call);
        result = await result.finally(() => inFlight.delete(id));
      }
      if (call.cancelled) return;
      const json = result.rawJson ?? JSON.stringify(call.modern ? modernised(method, result) : result);
      write(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${json}}`);
    } catch ({ result, code = -32603, message, data }) {
      send(result ? { id, result } : { id, error: { code, message, data } });
    }
  }

  function receive(line) {
    const message = JSON.parse(line);
    if (message.method === undefined) return questions.get(message.id)?.(message);
    if (message.id !== undefined) return respond(message, line);
    if (message.method !== "notifications/cancelled") return methods[message.method]?.(message.params);
    listens.delete(message.params.requestId);
    const call = inFlight.get(message.params.requestId);
    if (call) call.cancelled = true;
  }

  return { options, methods, receive, send, write, announce, rpcError };
}
