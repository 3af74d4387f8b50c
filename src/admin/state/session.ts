import { isDeepStrictEqual } from "node:util";
import type { Backend } from "../../backend/backend.ts";
import { Pool } from "../../backend/pool.ts";
import { fillHeaders, type HeaderValues } from "../../config/caller-headers.ts";
import { ConfigDocument } from "../../config/document.ts";
import { findWrittenGroup } from "../../config/group-edits.ts";
import { resolveConfig } from "../../config/load.ts";
import type { Config, ConfigLocation, Diagnostic, GroupConfig } from "../../config/model.ts";
import type { SourceFile } from "../../config/source-file.ts";
import {
  type LayerSources,
  layersOf,
  locateBackendsFile,
  locateGroupsFile,
  readSources,
  type Sources,
} from "../../config/sources.ts";
import { compileGroup } from "../../groups/compile/compile.ts";
import type { CompiledGroup } from "../../groups/group.ts";
import { verifyConfig } from "../../groups/verify-config.ts";
import type { Catalog } from "../../protocol/catalog.ts";
import { Runtime } from "../../server/runtime.ts";
import { asObject, type JsonObject } from "../../system/json.ts";
import { RowStatus } from "./catalogue/row-status.ts";
import {
  createDraft,
  type Draft,
  type DraftEvent,
  type EntryRef,
  type FileTexts,
  type RowChange,
  type RowLook,
  reduce,
} from "./draft/draft.ts";
import { idOf } from "./draft/entries.ts";
import { rootOf } from "./draft/merge.ts";

export function isListing({ state, cache }: Backend): boolean {
  return !cache.isComplete && (state.kind === "starting" || state.kind === "ready");
}

export interface UnreadableFile {
  source: SourceFile;
  fault: Diagnostic;
}

/** With fewer tools than this in its groups, a config is resolved and compiled between two keys. */
const LARGE = 500;

export function configFilesOf(sources: Sources): SourceFile[] {
  return layersOf(sources).flatMap(({ backends, groups }) => [backends, groups]);
}

function findUnreadable(sources: Sources): UnreadableFile | undefined {
  return configFilesOf(sources).flatMap((source) => {
    const { fault } = new ConfigDocument(source);
    return fault ? { source, fault } : [];
  })[0];
}

function withTexts(sources: Sources, texts: FileTexts): Sources {
  const layer = ({ backends, groups, envFiles }: LayerSources): LayerSources => ({
    backends: { path: backends.path, text: texts[backends.path] ?? "" },
    groups: { path: groups.path, text: texts[groups.path] ?? "" },
    envFiles,
  });
  return { ...sources, user: layer(sources.user), project: sources.project && layer(sources.project) };
}

/** The draft, the config that it resolves to, and that config's live backends. */
export class AdminSession {
  readonly location: ConfigLocation;
  draft: Draft;
  /** The rows, by id, that the draft has changed since it was last compiled; see `Admin.changeAhead`. */
  readonly rowsAhead = new Map<string, RowLook & { ref: EntryRef; wasPicked: boolean }>();
  readonly runtime: Runtime;
  /** What the user typed for `${header:…}`. It is kept in memory alone, and by backend, so that no other gets it. */
  readonly headerValues = new Map<string, HeaderValues>();
  /** Set while a file on disk does not parse. */
  unreadable: UnreadableFile | undefined;
  /** False until all the files have parsed. The draft is empty meanwhile. */
  isLoaded: boolean;
  /** The group that the user chose, which an undo may take away for a while. */
  chosen: string | undefined;
  /** The enabled backends' lists. It stays the same map until one of them changes. */
  catalogs = new Map<string, Catalog | undefined>();
  private compilation: { inputs: unknown[]; rowStatus: RowStatus } | undefined;
  private shownEvent: DraftEvent | undefined;

  static async open(location: ConfigLocation): Promise<AdminSession> {
    const disk = readSources(location);
    const unreadable = findUnreadable(disk);
    const texts = Object.fromEntries(configFilesOf(disk).map(({ path, text = "" }) => [path, unreadable ? "" : text]));
    const config = await verifyConfig(resolveConfig(location, withTexts(disk, texts)));
    return new AdminSession(config, disk, texts, unreadable);
  }

  private constructor(
    config: Config,
    private disk: Sources,
    texts: FileTexts,
    unreadable: UnreadableFile | undefined,
  ) {
    this.location = config.location;
    this.unreadable = unreadable;
    this.isLoaded = !unreadable;
    this.draft = createDraft(texts);
    this.runtime = new Runtime(config, new Pool(true));
    this.runtime.watchers.add(() => this.collectCatalogs());
    this.collectCatalogs();
  }

  get config(): Config {
    return this.runtime.config;
  }

  /** The files as they would be if the draft were saved. */
  get sources(): Sources {
    return withTexts(this.disk, this.draft.texts);
  }

  /** Where new groups and backends go. */
  get folder(): string {
    return this.location.projectDir ?? this.location.dir;
  }

  get group(): GroupConfig {
    const { groups } = this.config;
    return (this.chosen !== undefined && groups.get(this.chosen)) || (groups.values().next().value as GroupConfig);
  }

  /**
   * The name that the current group's lock, usage and installs are under, which a rename changes only at the save.
   * Undefined for a group that has taken the old name of a renamed one.
   */
  get savedName(): string | undefined {
    return this.draft.renames.reduceRight<string | undefined>(
      (name, { from, to }) => (name === to ? from : name === from ? undefined : name),
      this.group.name,
    );
  }

  /** The current group as its file has it. */
  get written(): JsonObject {
    const { dir, name } = this.group;
    return findWrittenGroup(this.root(locateGroupsFile(dir)), name) ?? {};
  }

  get compiled(): CompiledGroup {
    return this.rowStatus.compiled;
  }

  /** The current group is compiled when it is first asked for after a change. */
  get rowStatus(): RowStatus {
    const { config, group, catalogs, compilation } = this;
    const { lockPolicy } = this.runtime;
    const inputs = [group, catalogs, lockPolicy];
    if (compilation?.inputs.every((input, i) => input === inputs[i])) return compilation.rowStatus;
    const compiled = compileGroup({ config, groups: [group], lockPolicy, catalogOf: (name) => catalogs.get(name) });
    this.compilation = { inputs, rowStatus: new RowStatus(compiled, this.written) };
    return this.compilation.rowStatus;
  }

  get isLarge(): boolean {
    const entries = [...this.config.groups.values()].reduce((sum, { tools }) => sum + tools.length, 0);
    return entries + this.compiled.tools.size >= LARGE;
  }

  root(file: string): JsonObject {
    return rootOf(this.draft.texts[file] ?? "");
  }

  /** A backend's entry as written, and the file that has it. */
  findServerEntry(name: string): { file: string; entry: JsonObject } {
    const serversIn = (file: string): JsonObject => asObject(this.root(file).mcpServers);
    const own = locateBackendsFile(this.folder);
    const file = Object.hasOwn(serversIn(own), name) ? own : locateBackendsFile(this.location.dir);
    return { file, entry: asObject(serversIn(file)[name]) };
  }

  resolve(texts: FileTexts): Promise<Config> {
    return verifyConfig(resolveConfig(this.location, withTexts(this.disk, texts)));
  }

  /** Returns whether the draft changed. */
  async dispatch(event: DraftEvent): Promise<boolean> {
    const before = this.draft;
    // With none chosen, the open group is the file's first, and someone else may have put another before it.
    if (event.type === "read" && !this.group.builtIn) this.chosen ??= this.group.name;
    this.draft = reduce(before, event);
    if (this.draft.texts !== before.texts) await this.refresh();
    return this.draft !== before;
  }

  /** Marks a row as `event` will leave it. `applyShown` then carries the event out. */
  showAhead(event: DraftEvent, { ref, before, after }: RowChange): void {
    const id = idOf(ref);
    this.shownEvent = event;
    this.rowsAhead.set(id, { ...after, ref, wasPicked: this.rowsAhead.get(id)?.wasPicked ?? before.isPicked });
  }

  applyShown(): void {
    const event = this.shownEvent;
    this.shownEvent = undefined;
    if (event) this.draft = reduce(this.draft, event);
  }

  /** How many more tools the draft has than the compiled group, in all or from one server. */
  countAhead(server?: string): number {
    const rows = [...this.rowsAhead.values()].filter(({ ref }) => server === undefined || ref.server === server);
    return rows.reduce((sum, { isPicked, wasPicked }) => sum + Number(isPicked) - Number(wasPicked), 0);
  }

  /** Brings the config and the compiled group up to the draft. Returns whether they were behind. */
  async catchUp(): Promise<boolean> {
    if (this.rowsAhead.size === 0) return false;
    this.applyShown();
    await this.refresh();
    return true;
  }

  /** Reads the files again, but leaves the draft alone. A project's backends stay as they were first read. */
  reread(): { now: Sources; isChanged: boolean } {
    const before = this.disk;
    this.disk = readSources(this.location, this.isLoaded ? withTexts(before, this.draft.saved) : undefined);
    const isChanged = !isDeepStrictEqual(before, this.disk);
    if (isChanged) this.unreadable = findUnreadable(this.disk);
    return { now: this.disk, isChanged };
  }

  /** Resolves the draft again, and asks each new backend for its lists. */
  async refresh(): Promise<void> {
    const { texts } = this.draft;
    const config = await this.resolve(texts);
    if (texts !== this.draft.texts) return;
    const known = new Set(this.runtime.backends.values());
    this.rowsAhead.clear();
    this.runtime.apply(fillHeaders(config, (server) => this.headerValues.get(server) ?? new Map()));
    this.listBackends(known);
  }

  /** Asks each backend for its lists, except those that are `known`. */
  listBackends(known = new Set<Backend>()): void {
    for (const backend of this.runtime.backends.values()) {
      // A secret command may ask for a fingerprint, so even an eager backend is not started if its lists are cached.
      const isAnswered = backend.config.secretCommands && backend.cache.isComplete;
      if (!known.has(backend) && !isAnswered) this.runtime.pool.refresher.ensureListed(backend);
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.runtime.pool.close(), this.runtime.close()]);
  }

  private collectCatalogs(): void {
    const enabled = [...this.runtime.backends].filter(([, { config }]) => config.enabled);
    const known = [...this.catalogs];
    const isSame = enabled.every(([name, { catalog }], i) => known[i]?.[0] === name && known[i][1] === catalog);
    if (!isSame || enabled.length !== known.length)
      this.catalogs = new Map(enabled.map(([name, { catalog }]) => [name, catalog]));
  }
}
