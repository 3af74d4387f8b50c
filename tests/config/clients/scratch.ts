import { spyOn } from "bun:test";
import { findImports, readRoots } from "../../../src/config/clients/import.ts";
import { importEdits } from "../../../src/config/clients/import-edits.ts";
import { applyInstall, type InstallRequest, planInstall } from "../../../src/config/clients/install.ts";
import { clientById } from "../../../src/config/clients/table.ts";
import { applyUninstall, planUninstall } from "../../../src/config/clients/uninstall.ts";
import { applyEdits } from "../../../src/config/edits.ts";
import { loadConfig } from "../../../src/config/load.ts";
import { backendsFile, groupsFile } from "../../../src/config/sources.ts";
import { updateFile } from "../../../src/config/update-file.ts";
import * as folders from "../../../src/system/folders.ts";
import { afterTest } from "../../support/clean-up.ts";
import { Workspace } from "../../support/workspace.ts";

/** A workspace that drives the library in this process. Its own folder is the project. */
export class Scratch extends Workspace {
  readonly location = { dir: this.configDir, cwd: this.dir, env: { ...this.env } as NodeJS.ProcessEnv };

  constructor() {
    super();
    // The platform's folders come from this process's own home.
    const scratch = { ...folders.platformFolders(), data: this.path("home/.local/share/mcp-proxy") };
    const spy = spyOn(folders, "platformFolders").mockReturnValue(scratch);
    afterTest(() => spy.mockRestore());
  }

  async import(...sources: string[]) {
    const plan = await findImports(sources, this.location);
    const chosen = plan.candidates.filter(({ status }) => status === "new");
    const edits = importEdits(plan, chosen, readRoots(this.configDir));
    await updateFile(backendsFile(this.configDir), (text) => applyEdits(text, edits.backends));
    await updateFile(groupsFile(this.configDir), (text) => applyEdits(text, edits.groups));
    // biome-ignore lint/suspicious/noExplicitAny: tests reach into entries of any shape
    const root: any = readRoots(this.configDir).backends;
    return { ...plan, edits, root, backends: root.mcpServers };
  }

  /** Plans the group `g`, over every backend. */
  plan(id: string, more: Partial<InstallRequest> = {}) {
    const config = loadConfig(this.location);
    const backends = [...config.backends.keys()];
    const client = clientById(id);
    return planInstall({ config, groups: ["g"], backends, client, scope: "user", replace: false, ...more });
  }

  install(id: string, more: Partial<InstallRequest> = {}) {
    return applyInstall(this.plan(id, more));
  }

  async uninstall(id: string, scope: "user" | "project" = "user") {
    const plan = planUninstall(["g"], clientById(id), scope, this.location);
    await applyUninstall(plan);
    return plan;
  }
}
