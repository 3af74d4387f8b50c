import { resolveConfig } from "../../src/config/load.ts";

export const PLACE = { dir: "/config", cwd: "/app", env: { HOME: "/home/me" } };

const file = (path, content) => ({
  path,
  text: typeof content === "object" ? JSON.stringify(content, null, 2) : content,
});

const layer = (dir, { backends, groups }) => ({
  backends: file(`${dir}/backend-servers.json`, backends),
  groups: file(`${dir}/groups.json`, groups),
  envFiles: [],
});

/** A config from texts or values, with no disk. Unless `backends` is given, there are two: `a` and `github`. */
export function resolved({
  backends = { mcpServers: { a: { command: "x" }, github: { command: "x" } } },
  groups,
  project,
  env,
  dotEnv,
  servedGroups,
}) {
  return resolveConfig(
    { ...PLACE, servedGroups, projectDir: project && "/team", env: { ...PLACE.env, ...env } },
    {
      dotEnv: file("/config/.env", dotEnv),
      user: layer("/config", { backends, groups }),
      project: project && layer("/team", project),
    },
  );
}

export function errorsOf(config) {
  return config.diagnostics
    .filter(({ severity }) => severity === "error")
    .map(({ at, message }) => `${at}: ${message}`);
}
