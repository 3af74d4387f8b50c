import { join } from "node:path";
import type { Json } from "../../tests/support/client.ts";
import { ROOT } from "../../tests/support/processes.ts";
import { scriptedBackend } from "../../tests/support/scripted-backend.ts";
import { Workspace } from "../../tests/support/workspace.ts";

export type Catalogs = Record<string, { tools: Json[]; instructions?: string }>;

/** What the servers among the dev dependencies list. */
export async function recordInstalledServers(): Promise<Catalogs> {
  const space = new Workspace();
  const catalogs: Catalogs = {};
  for (const [name, args] of Object.entries({ everything: [], filesystem: [space.home], memory: [] })) {
    const script = join(ROOT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
    const client = await space.connect(args, { script });
    catalogs[name] = { tools: await client.tools(), instructions: client.handshake.instructions };
    await client.process.stop();
  }
  return catalogs;
}

/** A workspace with a backend for each catalog, and their snapshots taken. */
export async function fleet(catalogs: Catalogs): Promise<Workspace> {
  const space = new Workspace();
  const backends = Object.entries(catalogs).map(([name, { tools, instructions }], index) => {
    const catalog = space.write(`catalog-${index}.json`, { tools, instructions });
    return [name, scriptedBackend({ catalog })];
  });
  space.configure({ mcpServers: Object.fromEntries(backends), groups: {} });
  const { status, stderr } = await space.run(["refresh"]);
  if (status !== 0) throw new Error(`refresh failed:\n${stderr}`);
  return space;
}
