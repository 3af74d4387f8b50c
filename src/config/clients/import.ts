import { explain } from "../../system/error.ts";
import { asObject, type Json, type JsonObject, toCanonicalJson } from "../../system/json.ts";
import { formatMasked, listWrittenSecrets } from "../credentials.ts";
import type { ConfigLocation } from "../model.ts";
import { locateBackendsFile, locateGroupsFile } from "../sources.ts";
import { type ImportedServer, type ImportOrigin, listOriginReaders } from "./origins.ts";
import { isThisProxy } from "./recognise.ts";
import { readInstallations } from "./record.ts";
import { readServerFile } from "./server-file.ts";
import { translateEntry } from "./translate.ts";

/** A server found in another program's file. */
export interface ImportCandidate {
  origin: ImportOrigin;
  originalName: string;
  /** The free name that it would get. For `present`, the name that it has already. */
  name: string;
  /**
   * Only `new` is imported by default. `taken`: another backend has its name, but it can still be chosen, under `name`.
   * `present`: it is a backend already, or an earlier candidate. `unusable`: its notes say why.
   */
  status: "new" | "taken" | "present" | "unusable";
  entry: JsonObject;
  hiddenTools: string[];
  /** Its command line or URL, with secrets masked. */
  display: string;
  notes: string[];
}

export interface ImportPlan {
  origins: ImportOrigin[];
  candidates: ImportCandidate[];
  /** Why each file that could not be read was left out. */
  faults: string[];
}

/** The two files of the config that is imported into, parsed. */
export interface ImportRoots {
  backends: JsonObject;
  groups: JsonObject;
}

export const ENVIRONMENT_NOTE =
  'A backend gets only basic variables, such as PATH. If it needs another, name it in its "env" or "inheritEnv".';

export function readRoots(dir: string): ImportRoots {
  return { backends: readServerFile(locateBackendsFile(dir)).root, groups: readServerFile(locateGroupsFile(dir)).root };
}

/** Equal for two entries that start the same thing. */
function identifyEntry(entry: Json | undefined): string {
  const { command, args = [], env = {}, envFile, cwd, url, headers = {} } = asObject(entry);
  return toCanonicalJson({ command, args, env, envFile, cwd, url, headers }).replaceAll("${env:", "${");
}

/** Gives each candidate a free name, and recognises one that is a backend already. */
class ImportNames {
  readonly #configured: Set<string>;
  readonly #used: Set<string>;
  readonly #holders = new Map<string, Map<string, ImportOrigin | undefined>>();

  constructor(backends: JsonObject) {
    this.#configured = new Set(Object.keys(backends));
    this.#used = new Set(this.#configured);
    for (const [name, entry] of Object.entries(backends)) this.#hold(entry, name, undefined);
  }

  claim(wanted: string, entry: JsonObject, origin: ImportOrigin): Pick<ImportCandidate, "name" | "status"> {
    const holders = this.#holders.get(identifyEntry(entry));
    if (holders?.has(wanted)) return { name: wanted, status: "present" };
    // A server that one file lists twice is imported twice.
    const [twin, twinOrigin] = holders?.entries().next().value ?? [];
    if (twin !== undefined && twinOrigin !== origin) return { name: twin, status: "present" };

    let name = wanted;
    for (let n = 1; this.#used.has(name); n++) name = `${wanted}-${origin.id}${n > 1 ? `-${n}` : ""}`;
    this.#used.add(name);
    if (this.#configured.has(wanted)) return { name, status: "taken" };
    this.#hold(entry, name, origin);
    return { name, status: "new" };
  }

  #hold(entry: Json | undefined, name: string, origin: ImportOrigin | undefined): void {
    const identity = identifyEntry(entry);
    this.#holders.set(identity, (this.#holders.get(identity) ?? new Map()).set(name, origin));
  }
}

function makeCandidate(
  server: ImportedServer,
  origin: ImportOrigin,
  names: ImportNames,
  isForProject: boolean,
): ImportCandidate {
  const { entry, hiddenTools, unread, notes } = translateEntry(server.written, origin.dialect, server.root);
  const found = { origin, originalName: server.name, hiddenTools, notes };
  const unusable: ImportCandidate = { ...found, name: server.name, status: "unusable", entry: {}, display: "" };
  if (!entry) return unusable;
  const display = formatMasked([entry.url ?? entry.command, entry.args ?? []].flat().map(String));
  const secrets = listWrittenSecrets(entry);
  if (isForProject && secrets.length > 0)
    return { ...unusable, notes: ["It holds a secret, which a project's file must not. Import it without --project."] };
  const { name, status } = names.claim(server.name, entry, origin);
  if (status === "new" && name !== server.name) notes.unshift(`Another client has a different "${server.name}".`);
  if (hiddenTools.length > 0)
    notes.push(`These tools stay off in every group, through excludeTools: ${hiddenTools.join(", ")}.`);
  const left = unread.filter((key) => !origin.ruleKeys?.includes(key));
  if (left.length > 0) notes.push(`Not carried over: ${left.join(", ")}.`);
  if (server.rules?.length)
    notes.push(
      `Its rules hold only in ${origin.dialect.title}, where install --replace keeps them: ${server.rules.join("; ")}.`,
    );
  if (secrets.length > 0)
    notes.push(
      `A secret is copied into backend-servers.json (${secrets.join(", ")}). A \${VARIABLE} from .env can stand in for it.`,
    );
  if (entry.inheritEnv === true) notes.push('It keeps the whole environment, through "inheritEnv": true.');
  if (entry.maxTools) notes.push("A list longer than maxTools is refused, not cut short.");
  if (entry.enabled === false) notes.push("It is switched off, as it was there.");
  return { ...found, name, status, entry, display };
}

/** Looks in the named clients and files, or everywhere when there are no names. Nothing is written or started. */
export function findImports(sources: string[], location: ConfigLocation, roots: ImportRoots): ImportPlan {
  const origins: ImportOrigin[] = [];
  const faults: string[] = [];
  for (const read of listOriginReaders(sources, location)) {
    try {
      origins.push(read());
    } catch (error) {
      faults.push(explain(error));
    }
  }
  const names = new ImportNames(asObject(roots.backends.mcpServers));
  const installations = readInstallations();
  const candidates = origins.flatMap((origin) =>
    origin.servers.flatMap((server) => {
      if (!isThisProxy(server, origin.path, installations))
        return makeCandidate(server, origin, names, location.projectDir !== undefined);
      origin.notes.push(`"${server.name}" is this proxy itself, and is left out.`);
      return [];
    }),
  );
  return { origins, candidates, faults };
}
