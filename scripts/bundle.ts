import { writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { BuildConfig, BunPlugin, OnResolveArgs, OnResolveResult } from "bun";
import * as react from "react";
import { escapeUnicode } from "../src/system/secrets.ts";

// What goes in dist/:
//   cli.js             the launcher (src/cli/launcher.ts)
//   core-<hash>.js     all that a plain `serve` needs, as one function whose bytecode the launcher caches
//   core-<hash>.mjs    the core's exports, for the chunks
//   <name>-<hash>.mjs  chunks, loaded when first needed
//   ink-<hash>.mjs     Ink and React, for the admin
//   tokenizer-<hash>.mjs   2 MB that a chunk and a worker share
//   mcp-cli.js         whole in itself
//   <name>-worker-<hash>.js   each whole in itself, but for the tokenizer
//   quickjs-<hash>.wasm   the engine that scripts run in
// Whatever loads late has a hash in its name, so that a running process never loads a file of the build that replaced it.
// Entries are CommonJS because merely starting Node's ES module loader takes several milliseconds.

const STANDALONE = [
  "src/cli/mcp-cli.ts",
  "src/groups/worker/rule-worker.ts",
  "src/server/scripts/sandbox/script-worker.ts",
  "src/frontend/status/token-worker.ts",
  "src/admin/state/costs/counter-worker.ts",
];
const OWN_URL = 'require("node:url").pathToFileURL(module.filename).href';

async function build(config: BuildConfig, sources: Set<string>): Promise<Bun.BuildOutput> {
  const output = await Bun.build({
    target: "node",
    minify: true,
    metafile: true,
    jsx: { development: false },
    external: ["react-devtools-core"],
    ...config,
    define: { "process.env.NODE_ENV": '"production"', ...config.define },
  });
  for (const source of Object.keys(output.metafile?.inputs ?? {})) sources.add(source.replace(/^copy:/, ""));
  return output;
}

/** Bun would write this machine's path for `import.meta.url` in CommonJS. */
function asCommonJs(config: BuildConfig): BuildConfig {
  return { ...config, format: "cjs", define: { "import.meta.url": "ownUrl.href", ...config.define } };
}

function withOwnUrl(code: string): string {
  const declaration = `const ownUrl={get href(){return ${OWN_URL}}};`;
  return code.replace(/^(#!.*\n)?/, `$1"use strict";${declaration}`);
}

/** Turns the ES module at `path` into the cached function, and leaves its exports there. Returns the function's file name. */
async function convertCore(path: string, outdir: string): Promise<string> {
  const source = await Bun.file(path).text();
  // As CommonJS, each of hundreds of exports would get a getter at every start. A function makes them when a chunk asks.
  const [clause, list] = /export\s*\{([^{}]*)\};?\s*$/.exec(source) ?? [];
  const bindings = list.split(",").map((binding) => binding.trim().split(" as "));
  const exports = bindings.map((names) => names.at(-1));
  const getExports = `exportToChunks(()=>({${bindings.map(([local], i) => `${exports[i]}:${local}`)}}));`;
  writeFileSync(path, source.slice(0, -clause.length) + getExports);
  const { outputs } = await build(asCommonJs({ entrypoints: [path], external: ["*"] }), new Set());
  // A script that comes from the cache cannot use `import()`, so the launcher does that for it.
  const body = (await outputs[0].text())
    .replace(/\bimport\((?="\.\/)/g, "importChunk(")
    // The core is given a `require`, so it need not make one at every start.
    .replace(/[\w$]+\.createRequire\(ownUrl\.href\)/, "require");
  if (body.includes('require("./')) throw new Error("The core must not need a chunk to start.");
  // One character beyond ASCII would make V8 hold the whole source at two bytes a character.
  const ascii = withOwnUrl(body).replace(/[^\0-\x7f]/g, escapeUnicode);
  const code = `(function(module,require,importChunk,exportToChunks){${ascii}\n})`;
  const name = `core-${Bun.hash(code).toString(36)}.js`;
  writeFileSync(join(outdir, name), code);
  const locals = exports.map((key, i) => [key, `e${i}`]);
  const declarations = `const {${locals.map(([key, local]) => `${key}:${local}`)}}=core();`;
  writeFileSync(
    path,
    `import core from "./cli.js";${declarations}export{${locals.map(([key, local]) => `${local} as ${key}`)}};`,
  );
  return name;
}

/**
 * Bundles Ink apart, and returns a plugin that points the admin's imports at it. Ink has a top-level await, and in one
 * build with it Bun would not fold into the core whatever the admin shares with `serve`.
 */
async function bundleInk(outdir: string, sources: Set<string>): Promise<BunPlugin> {
  // The admin needs Ink's own copies of React and Chalk.
  const reactNames = Object.keys(react).filter((name) => /^(use|create|memo|is|[A-Z])/.test(name));
  const entry = resolve("src/admin/ink.js");
  // It shares these too, since each copy of string-width takes 15 ms to load.
  const shared: Record<string, string> = { chalk: "chalk", "string-width": "stringWidth", "wrap-ansi": "wrapAnsi" };
  const defaults = Object.entries(shared).map(([library, name]) => `export { default as ${name} } from "${library}";`);
  const code = `export * from "ink"; export { ${reactNames} } from "react"; ${defaults.join("")}`;
  const textCache = resolve("src/admin/text-cache.ts");
  const cacheText: BunPlugin = {
    name: "text-cache",
    setup: (builder) =>
      void builder.onResolve({ filter: /^(string-width|@alcalzone\/ansi-tokenize)$/ }, ({ importer }) =>
        importer === textCache ? undefined : { path: textCache },
      ),
  };
  // Yoga would read its inlined WebAssembly with `fetch`, for which Node loads a whole HTTP client.
  const define = { fetch: "undefined" };
  const naming = { entry: "ink-[hash].mjs", chunk: "ink-[name]-[hash].mjs" };
  const { outputs } = await build(
    { entrypoints: [entry], files: { [entry]: code }, outdir, splitting: true, naming, define, plugins: [cacheText] },
    sources,
  );
  const external = { path: `./${basename(outputs[0].path)}`, external: true };
  return {
    name: "ink",
    setup(builder) {
      builder.onResolve({ filter: /^(ink|react)$/ }, () => external);
      builder.onResolve({ filter: new RegExp(`^(${Object.keys(shared).join("|")})$`) }, ({ path, importer }) =>
        importer.startsWith(dirname(entry)) ? { path, namespace: "ink" } : undefined,
      );
      builder.onLoad({ filter: /./, namespace: "ink" }, ({ path }) => ({
        contents: `export { ${shared[path]} as default } from "ink";`,
        loader: "js",
      }));
    },
  };
}

/** Bundles the tokenizer apart, and returns a plugin that points imports at it, so that the package has it once. */
async function bundleTokenizer(outdir: string, sources: Set<string>): Promise<BunPlugin> {
  const entry = resolve("src/groups/tokenizer.js");
  const code = 'export { countTokens } from "gpt-tokenizer/encoding/o200k_base";';
  const naming = "tokenizer-[hash].mjs";
  const { outputs } = await build({ entrypoints: [entry], files: { [entry]: code }, outdir, naming }, sources);
  const external = { path: `./${basename(outputs[0].path)}`, external: true };
  return {
    name: "tokenizer",
    setup: (builder) => void builder.onResolve({ filter: /^gpt-tokenizer\// }, () => external),
  };
}

/**
 * Gives the OAuth library a copy of zod of its own. A module that the core shares with a chunk goes into the core with
 * all that either uses, and the config's schema needs a small part of what the library does.
 */
const separateZod: BunPlugin = {
  name: "separate zod",
  setup(builder) {
    const namespace = "copy";
    const resolveCopy = ({ path, importer }: OnResolveArgs): OnResolveResult => ({
      path: Bun.resolveSync(path, dirname(importer)),
      namespace,
    });
    builder.onResolve({ filter: /^zod(\/|$)/ }, (args) =>
      args.importer.includes("node_modules") ? resolveCopy(args) : undefined,
    );
    builder.onResolve({ filter: /^\./ }, (args) => (args.namespace === namespace ? resolveCopy(args) : undefined));
    builder.onLoad({ filter: /./, namespace }, async ({ path }) => ({
      contents: await Bun.file(path).text(),
      loader: "js",
    }));
  },
};

function isWorker(entry: string): boolean {
  return entry.endsWith("-worker.ts");
}

/** Bundles each worker under a hashed name, and returns a plugin that puts that name where the source has the plain one. */
async function bundleWorkers(outdir: string, sources: Set<string>, plugins: BunPlugin[]): Promise<BunPlugin> {
  const hashed = new Map<string, string>();
  for (const entry of STANDALONE.filter(isWorker)) {
    const { outputs } = await build(asCommonJs({ entrypoints: [entry], plugins }), sources);
    const code = withOwnUrl(await outputs[0].text());
    const name = basename(entry, ".ts");
    const file = `${name}-${Bun.hash(code).toString(36)}.js`;
    writeFileSync(join(outdir, file), code);
    hashed.set(`"./${name}.js"`, `"./${file}"`);
  }
  return {
    name: "workers",
    setup: (builder) =>
      void builder.onLoad({ filter: /[\\/]src[\\/].*\.ts$/ }, async ({ path }) => {
        const source = await Bun.file(path).text();
        const contents = source.replace(/"\.\/[\w-]+-worker\.js"/g, (name) => hashed.get(name) ?? name);
        return contents === source ? undefined : { contents, loader: "ts" };
      }),
  };
}

/** Bundles the product for Node into `outdir`, and returns the path of every source file that went in. */
export async function bundle(outdir: string): Promise<string[]> {
  const sources = new Set<string>();
  // Bun folds what the entry shares with its chunks into the entry only when its name has a hash.
  const naming = { entry: "core-[hash].mjs", chunk: "[name]-[hash].mjs" };
  const tokenizer = await bundleTokenizer(outdir, sources);
  const plugins = [
    separateZod,
    tokenizer,
    await bundleInk(outdir, sources),
    await bundleWorkers(outdir, sources, [tokenizer]),
  ];
  const split = await build({ entrypoints: ["src/cli/cli.ts"], outdir, splitting: true, naming, plugins }, sources);
  const core = await convertCore(
    split.outputs.filter((file) => basename(file.path).startsWith("core-"))[0].path,
    outdir,
  );
  for (const entry of ["src/cli/launcher.ts", ...STANDALONE.filter((file) => !isWorker(file))]) {
    const { outputs } = await build(
      asCommonJs({ entrypoints: [entry], define: { CORE_FILE: JSON.stringify(core) } }),
      sources,
    );
    const name = basename(entry, ".ts").replace("launcher", "cli");
    writeFileSync(join(outdir, `${name}.js`), withOwnUrl(await outputs[0].text()));
  }
  writeFileSync(join(outdir, "package.json"), '{ "type": "commonjs" }\n');
  return [...sources];
}
