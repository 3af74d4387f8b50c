import { existsSync } from "node:fs";

const ENTRIES = ["src/cli/cli.ts", "src/cli/mcp-cli.ts", "src/middleware/mapping/jsonata-worker.ts"];

/** Bundles the product for Node into `outdir`, and returns the path of every source file that went in. */
export async function bundle(outdir: string): Promise<string[]> {
  const { metafile } = await Bun.build({
    entrypoints: ENTRIES.filter(existsSync),
    outdir,
    target: "node",
    splitting: true,
    minify: true,
    metafile: true,
    naming: { entry: "[name].js", chunk: "[name]-[hash].js" },
    define: { "process.env.NODE_ENV": '"production"' },
    jsx: { development: false },
    external: ["react-devtools-core"],
  });
  return Object.keys(metafile?.inputs ?? {});
}
