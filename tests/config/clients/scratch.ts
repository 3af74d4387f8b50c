import { spyOn } from "bun:test";
import { applyInstall } from "../../../src/config/clients/apply-install.ts";
import type { ClientScope } from "../../../src/config/clients/files.ts";
import { findImports, readRoots } from "../../../src/config/clients/import.ts";
import { planImportEdits } from "../../../src/config/clients/import-edits.ts";
import type { InstallChoices } from "../../../src/config/clients/request.ts";
import { readServerFile } from "../../../src/config/clients/server-file.ts";
import { findClientById } from "../../../src/config/clients/table.ts";
import { applyUninstall, planUninstall } from "../../../src/config/clients/uninstall.ts";
import { applyEdits } from "../../../src/config/edits.ts";
import { loadConfig } from "../../../src/config/load.ts";
import { locateBackendsFile, locateGroupsFile } from "../../../src/config/sources.ts";
import { updateFile } from "../../../src/config/update-file.ts";
import { reviewInstall } from "../../../src/reports/install.ts";
import * as folders from "../../../src/system/folders.ts";
import { afterTest } from "../../support/clean-up.ts";
import type { Json } from "../../support/client.ts";
import { Workspace } from "../../support/workspace.ts";

type Choices = Partial<InstallChoices> & { backends?: string[] };

/** A workspace that drives the library in this process. Its own folder is the project. */
export class Scratch extends Workspace {
  readonly location = { dir: this.configDir, cwd: this.dir, env: { ...this.env } as NodeJS.ProcessEnv };

  constructor() {
    super();
    // The platform's folders come from this process's own home.
    const scratch = { ...folders.listPlatformFolders(), data: this.path("home/.local/share/mcp-proxy") };
    const spy = spyOn(folders, "listPlatformFolders").mockReturnValue(scratch);
    afterTest(() => spy.mockRestore());
  }

  async import(...sources: string[]) {
    const plan = findImports(sources, this.location, readRoots(this.configDir));
    const chosen = plan.candidates.filter(({ status }) => status === "new");
    const edits = planImportEdits(plan, chosen, readRoots(this.configDir));
    await updateFile(locateBackendsFile(this.configDir), (text) => applyEdits(text, edits.backends));
    await updateFile(locateGroupsFile(this.configDir), (text) => applyEdits(text, edits.groups));
    // biome-ignore lint/suspicious/noExplicitAny: tests reach into entries of any shape
    const root: any = readRoots(this.configDir).backends;
    return { ...plan, edits, root, backends: root.mcpServers };
  }

  /** What the backends list. One that is not named here has the tools `read`, `write` and `drop`. */
  readonly catalogs: Record<string, object | undefined> = {};

  readonly catalogOf = (backend: string) => {
    if (backend in this.catalogs && !this.catalogs[backend]) return undefined;
    const lists = { tools: ["read", "write", "drop"], resources: [], resourceTemplates: [], prompts: [] };
    const { tools: names, ...rest } = { ...lists, ...this.catalogs[backend] };
    const tools = names.map((name) => ({ name, inputSchema: { type: "object" } }));
    const findTool = (name: string) => tools.find((tool) => tool.name === name);
    return { ...rest, tools, findTool, capabilities: {}, problems: {} };
  };

  /** Reviews an install of the group `g`. Unless there is a groups.json with it, it has every tool of `backends`. */
  review(id: string, { backends = ["*"], ...more }: Choices = {}) {
    if (!loadConfig(this.location).groups.has("g")) this.group(backends.map((backend) => `${backend}/*`));
    const choices = { config: loadConfig(this.location), groups: ["g"], client: findClientById(id), replace: false };
    return reviewInstall({ ...choices, ...more }, this);
  }

  /** Makes the group `g` of tools given as `<backend>/<tool>`. */
  group(refs: string[], settings: object = {}) {
    const tools = refs.map((ref) => ({ serverName: ref.split("/")[0], originalName: ref.split("/")[1] }));
    this.configure({ groups: { g: { tools, ...settings } } });
  }

  plan(id: string, more?: Choices) {
    return this.review(id, more).plan;
  }

  install(id: string, more?: Choices) {
    return applyInstall(this.plan(id, more));
  }

  async uninstall(id: string, scope?: ClientScope) {
    const plan = planUninstall(["g"], findClientById(id), scope, this.location);
    await applyUninstall(plan);
    return plan;
  }

  /** A client's JSON or TOML file, parsed. */
  parse(file: string): Json {
    return readServerFile(this.path(file)).root;
  }
}
