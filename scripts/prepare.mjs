// Installs the build tools if they are missing or out of date, then builds. It needs nothing but Node and npm, and
// prints only to stderr, because the stdout of `npm pack` is the tarball's name.
import { spawnSync } from "node:child_process";
import { existsSync, lstatSync, mkdirSync, readFileSync, realpathSync, unlinkSync } from "node:fs";
import { join } from "node:path";

const BUN = join("node_modules", "bun", "bin", "bun.exe");
const readJson = (file) => JSON.parse(readFileSync(file, "utf8"));
const manifest = readJson("package.json");

function run(command, ...args) {
  const { status, error } = spawnSync(command, args, { stdio: ["ignore", process.stderr, process.stderr] });
  if (error) throw error;
  if (status !== 0) process.exit(status ?? 1);
}

function isInstalled() {
  const locked = readJson("package-lock.json").packages;
  return Object.keys(manifest.devDependencies).every((name) => {
    const file = `node_modules/${name}/package.json`;
    return existsSync(file) && readJson(file).version === locked[`node_modules/${name}`]?.version;
  });
}

function install() {
  // npm hands its own flags down to this script, so those that would divert the install are set back.
  const here = ["--global=false", "--location=project", "--prefix=.", "--dry-run=false"];
  const what = ["--include=dev", "--include=optional", "--no-save", "--ignore-scripts", "--no-audit", "--no-fund"];
  run(process.execPath, process.env.npm_execpath, "install", ...here, ...what, "--loglevel=error");
}

/**
 * `npm install -g git+…` prepares a temporary clone with a nested install that inherits `--global`, which links the
 * global folder to that clone. Left so, the package would be unpacked through the link and deleted with the clone.
 */
function unlinkTemporaryClone() {
  const { _PACOTE_NO_PREPARE_: preparingClone, npm_config_global_prefix: prefix } = process.env;
  if (!preparingClone || !prefix) return;
  const folder = join(prefix, process.platform === "win32" ? "" : "lib", "node_modules", manifest.name);
  if (!existsSync(folder) || !lstatSync(folder).isSymbolicLink() || realpathSync(folder) !== realpathSync(".")) return;
  unlinkSync(folder);
  mkdirSync(folder);
}

unlinkTemporaryClone();
if (!isInstalled()) install();
// Bun's own install script moves its binary into place. It is the only one that the project needs.
if (spawnSync(BUN, ["--version"]).status !== 0) run(process.execPath, join("node_modules", "bun", "install.js"));
run(BUN, "scripts/build.ts");
