import { rpcError } from "./server.mjs";

const LISTS = {
  tools: "tools/list",
  resources: "resources/list",
  resourceTemplates: "resources/templates/list",
  prompts: "prompts/list",
};

/**
 * Adds `server.lists`, which handlers may change, with the methods that list, read and complete. By default there are
 * the resource `test://<name>/readme`, the template `test://<name>/notes/{id}` and the prompt `greet(who)`.
 */
export function addLists(server) {
  const { options, methods } = server;
  const { name, pageSize = Number.POSITIVE_INFINITY } = options;
  const lists = {
    tools: [],
    resources: options.resources ?? [{ uri: `test://${name}/readme`, name: "readme", mimeType: "text/plain" }],
    resourceTemplates: options.resourceTemplates ?? [{ uriTemplate: `test://${name}/notes/{id}`, name: "note" }],
    prompts: options.prompts ?? [{ name: "greet", arguments: [{ name: "who", required: true }] }],
  };
  server.lists = lists;

  for (const [key, method] of Object.entries(LISTS)) {
    methods[method] = ({ cursor = 0 }) => {
      const end = Number(cursor) + pageSize;
      return {
        [key]: lists[key].slice(Number(cursor), end),
        nextCursor: end < lists[key].length ? `${end}` : undefined,
      };
    };
  }

  // Any URI can be read, so that a refusal in a test is the proxy's. The exception is one with "missing" in it.
  methods["resources/read"] = ({ uri }, call) => {
    if (uri.includes("missing")) throw rpcError(call.modern ? -32602 : -32002, "Resource not found", { uri });
    const text = lists.resources.find((resource) => resource.uri === uri)?.text ?? `${name} read ${uri}`;
    return { contents: [{ uri, mimeType: "text/plain", text }] };
  };

  methods["prompts/get"] = (params) => {
    if (!lists.prompts.some((prompt) => prompt.name === params.name)) throw rpcError(-32602, "Unknown prompt");
    const text = `${name} ${params.name} ${JSON.stringify(params.arguments ?? {})}`;
    return { messages: [{ role: "user", content: { type: "text", text } }] };
  };

  methods["completion/complete"] = ({ argument }) => ({ completion: { values: [`${argument.value}-${name}`] } });
}
