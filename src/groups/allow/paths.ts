// The `under` keyword: whether a path lies inside a folder, as the backend would find it.

import { lstat, readdir, readlink, realpath } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, normalize, parse, resolve, sep } from "node:path";
import { errnoOf } from "../../system/error.ts";
import { isInside } from "../../system/folders.ts";
import type { Json } from "../../system/json.ts";

const MAX_PATH_LENGTH = 4096;
const MAX_PATHS = 10_000;
/** As many links as Linux follows in one path. */
const MAX_LINKS = 40;
const IS_WINDOWS = process.platform === "win32";
/** Paths under /proc and /dev can resolve differently in the backend's process than in ours. */
const PER_PROCESS = /^\/(?:proc|dev)\//;
const OUTSIDE = "is outside, or a link in it leads outside";
/** Why a name cannot be looked up, by the system's error. */
const LOOKUP_FAULTS: Record<string, string> = {
  ENAMETOOLONG: "has a name that is too long",
  EACCES: "leads through a folder that the proxy may not read",
};

/** Windows drops dots and spaces from the end of a name, and servers trim spaces and quotes from a path. */
function mayBeTrimmed(path: string, folders: string[]): boolean {
  const plain = resolve(path);
  // The folder's own names, such as "Acme Inc.", are the user's choice. On Windows even those would be trimmed.
  const starts = folders.map((folder) => (!IS_WINDOWS && isInside(plain, folder) ? folder.length : 0));
  const names = plain.slice(Math.max(...starts)).split(sep);
  return names.some((name) => /[.\s]$/.test(name)) || /\s$/.test(plain) || /["']$/.test(path);
}

/** Finds the faults that can be seen in a path's text, without touching the disk. */
function findTextFault(path: string, folders: string[]): string | undefined {
  if (path.length > MAX_PATH_LENGTH) return "is too long";
  if (!isAbsolute(path)) return "is not absolute";
  // C ends a path at NUL, and languages disagree about which file half a surrogate pair names.
  if (/[\p{Cc}\p{Surrogate}]/u.test(path)) return "has a control character";
  if (!IS_WINDOWS && path.includes("\\")) return "has a backslash, which some servers read as a slash";
  if (path.split(/[\\/]/).includes("..")) return 'has ".."';
  if (mayBeTrimmed(path, folders)) return "has a name that ends in a dot, a space or a quote";
  const plain = normalize(path);
  // Even looking at a network path on Windows sends the user's credentials to that host.
  const isElsewhere = IS_WINDOWS ? !/^[a-z]:\\$/i.test(parse(plain).root) : PER_PROCESS.test(plain);
  return isElsewhere && !folders.some((folder) => isInside(plain, folder)) ? "is outside" : undefined;
}

function ignoreMissing(error: unknown): undefined {
  // EINVAL is what `readlink` says of a file that is no link.
  if (!["ENOENT", "ENOTDIR", "EINVAL"].includes(errnoOf(error) ?? "")) throw error;
}

/** Resolves the links in paths that need not exist. It caches what it finds, so it serves one check only. */
class LinkResolver {
  private readonly resolved = new Map<string, string>();

  async resolve(path: string, linksFollowed = 0): Promise<string> {
    const real =
      this.resolved.get(path) ??
      (await realpath(path).catch(ignoreMissing)) ??
      (await this.resolveMissing(path, linksFollowed));
    this.resolved.set(path, real);
    return real;
  }

  /** The path does not exist, but its last name may be a dangling link, and a write would create that link's target. */
  private async resolveMissing(path: string, linksFollowed: number): Promise<string> {
    if (dirname(path) === path || linksFollowed > MAX_LINKS) throw new Error("The path cannot be resolved.");
    const parent = await this.resolve(dirname(path), linksFollowed);
    const here = join(parent, await this.findStoredName(parent, basename(path)));
    const target = await readlink(here).catch(ignoreMissing);
    if (target === undefined) return here;
    // `join` would cancel a `..` in the target against a name that may itself be a link.
    return this.resolve(isAbsolute(target) ? target : parent + sep + target, linksFollowed + 1);
  }

  /** The reference filesystem server opens a stored "é" when it is asked for "e" and a combining accent. */
  private async findStoredName(folder: string, name: string): Promise<string> {
    if (!/[^ -~]/.test(name)) return name;
    const names = (await readdir(folder).catch(ignoreMissing)) ?? [];
    const composed = name.normalize();
    const twins = names.includes(name) ? [] : names.filter((other) => other.normalize() === composed);
    // A server that does not match names in this way would create a new one, so the path could mean either.
    for (const twin of twins)
      if ((await this.resolve(join(folder, twin))) !== join(folder, twin)) throw new Error("The path is ambiguous.");
    if (twins.length > 1) throw new Error("The path is ambiguous.");
    return twins[0] ?? name;
  }
}

/** Says why the values are not all paths inside the folders, or gives undefined when they are. */
export async function findPathFault(values: (Json | undefined)[], folders: string[]): Promise<string | undefined> {
  if (!values.every((value) => typeof value === "string")) return "It is not a path, or a list of one or more paths.";
  if (values.length > MAX_PATHS) return "It has more than 10,000 paths.";
  const resolver = new LinkResolver();
  const resolveOrSkip = (path: string): Promise<string | undefined> => resolver.resolve(path).catch(() => undefined);
  let realFolders: (string | undefined)[] | undefined;
  const isAllowed = async (real: string): Promise<boolean> => {
    // A folder that begins a real path has no links itself, so the disk need not be asked about it.
    if (folders.some((folder) => isInside(real, folder))) return true;
    realFolders ??= await Promise.all(folders.map(resolveOrSkip));
    return realFolders.some((folder) => folder && isInside(real, folder));
  };
  // The cause is named only for a name inside the folders, so that a refusal reveals nothing about the files outside.
  const explainUnresolved = async (path: string): Promise<string> => {
    if (dirname(path) === path) return OUTSIDE;
    const parent = await resolveOrSkip(dirname(path));
    if (!parent) return explainUnresolved(dirname(path));
    if (!(await isAllowed(parent))) return OUTSIDE;
    const errno = await lstat(join(parent, basename(path))).then(() => undefined, errnoOf);
    return LOOKUP_FAULTS[errno ?? ""] ?? OUTSIDE;
  };
  for (const path of values) {
    let fault = findTextFault(path, folders);
    if (!fault) {
      const real = await resolveOrSkip(path);
      if (!real) fault = await explainUnresolved(path);
      else if (!(await isAllowed(real))) fault = OUTSIDE;
    }
    if (fault) return `The path ${JSON.stringify(path.slice(0, 300))} ${fault}.`;
  }
  return undefined;
}
