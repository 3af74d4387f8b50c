// Runs inside QuickJS before each script, and gives it `tools` and `console`. The script can change any built-in that
// this uses, so no limit or rule depends on this file: the host checks all that it is given.

(host) => {
  const { parse, stringify, rawJSON } = JSON;
  const waiting = new Map();
  const functions = new Map();

  Object.defineProperty(BigInt.prototype, "toJSON", {
    value() {
      return rawJSON(String(this));
    },
    writable: true,
    configurable: true,
  });

  const keepLargeInteger = (_key, value, { source }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;

  const decode = (text, syntax) =>
    syntax === "text" ? text : parse(text, syntax === "large integers" ? keepLargeInteger : undefined);

  /** An agent that takes a result for text would otherwise write "[object Object]" to a file, and hear of no fault. */
  function forbidUseAsText(result, name) {
    if (typeof result !== "object" || result === null || Array.isArray(result)) return result;
    const refuse = () => {
      throw new TypeError(`${name} gave an object, not text. Use one of its keys, or JSON.stringify it.`);
    };
    return Object.defineProperty(result, Symbol.toPrimitive, { value: refuse, configurable: true });
  }

  /** JSON would write each of these as `{}`, and so lose it in silence. */
  function keepContent(_key, value) {
    if (typeof value !== "object") return value;
    if (value instanceof Promise) throw new TypeError("A value is still a promise. Use await, or await Promise.all().");
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set || value instanceof Iterator) return [...value];
    return value instanceof Error || value instanceof RegExp ? String(value) : value;
  }

  const toText = (value) => (typeof value === "string" ? value : stringify(value, keepContent));

  /** Never throws, since a log line is not worth a failure. */
  function describe(value) {
    try {
      return (value instanceof Error || typeof value === "number" ? undefined : toText(value)) ?? String(value);
    } catch {
      return Object.prototype.toString.call(value);
    }
  }

  const describeError = (error) => (error?.tool ? `${error.tool}: ${error.message}` : describe(error));

  function callTool(name, args, isRaw) {
    // The error is made now, because only now does the stack hold the script's line.
    const error = new Error();
    return new Promise((resolve, reject) => {
      const id = host.call(name, stringify(args ?? {}, keepContent), isRaw);
      waiting.set(id, { resolve, reject, name, error });
    });
  }

  function getTool(name) {
    if (functions.has(name)) return functions.get(name);
    if (typeof name !== "string" || !host.has(name)) return undefined;
    const tool = (args) => callTool(name, args, false);
    tool.raw = (args) => callTool(name, args, true);
    functions.set(name, tool);
    return tool;
  }

  // A group may have thousands of tools, so each function is made when it is first used.
  globalThis.tools = new Proxy(Object.create(null), {
    get(_target, name) {
      const tool = getTool(name);
      if (!tool && typeof name === "string" && name !== "then" && name !== "toJSON") host.miss(name, new Error().stack);
      return tool;
    },
    has: (_target, name) => getTool(name) !== undefined,
    ownKeys: () => parse(host.names()),
    getOwnPropertyDescriptor: (_target, name) =>
      getTool(name) && { value: getTool(name), enumerable: true, configurable: true },
  });

  // The engine's own generator would start from the same state in every script.
  Math.random = host.random;

  // The engine's own compares code points, which sorts "Z" before "a" and ignores `numeric`.
  String.prototype.localeCompare = function (other, _locales, { numeric, sensitivity } = {}) {
    return host.collate(String(this), String(other), Boolean(numeric), sensitivity);
  };

  const log = (...values) => host.log(values.map(describe).join(" "));
  globalThis.console = { log, info: log, warn: log, error: log, debug: log, dir: log, table: log, trace: log };

  return {
    setInput(text, syntax) {
      globalThis.input = decode(text, syntax);
    },
    async run(script) {
      try {
        const value = toText(await script());
        const uncaught = host.findUncaught();
        host.finish(value, uncaught && describeError(uncaught), uncaught?.stack);
      } catch (error) {
        host.fail(describeError(error), error?.stack);
      }
    },
    answer(id, text, syntax) {
      const { resolve, reject, name, error } = waiting.get(id);
      waiting.delete(id);
      if (syntax === "error") return reject(Object.assign(error, { message: text, tool: name }));
      try {
        resolve(forbidUseAsText(decode(text, syntax), name));
      } catch (cause) {
        // The engine throws null when it has no memory left for an error.
        const message = `Its result cannot be read: ${cause?.message ?? "out of memory"}`;
        reject(Object.assign(error, { message, tool: name }));
      }
    },
  };
};
