import type { Config, Exposure } from "../model.ts";
import type { EntryListing } from "./carry-rules.ts";
import type { ClientScope } from "./files.ts";
import type { ClientApp } from "./table.ts";
import type { VariablesUsed } from "./variables-used.ts";

/** The running service that entries point at. */
export interface ServiceAddress {
  url: string;
  /** Left out of a project's file, which names a variable instead. */
  token: string;
}

/** The flags of `serve` that change what an entry lists. */
export interface ListingOptions {
  backend?: string;
  exposure?: Exposure;
  maxNameLength?: number;
}

/** What the user asks of `install`. */
export interface InstallChoices {
  config: Config;
  groups: string[];
  client: ClientApp;
  /** By default that of the entries being replaced, or of an earlier install, or else the user's. */
  scope?: ClientScope;
  /** Takes the place of the direct entries. */
  replace: boolean;
  /** An entry for each backend instead of one for all. */
  perBackend?: boolean;
  /** In place of the first group's own. */
  exposure?: Exposure;
  /** Whether the entries use the daemon's backends. By default an installed entry stays as it is. */
  shared?: boolean;
  /** Goes on although something cannot be carried over. */
  force?: boolean;
  /** A dry run starts no backend, so one without lists is no sign of a fault. */
  dryRun?: boolean;
  service?: ServiceAddress;
}

/** The choices, together with what the groups serve. */
export interface InstallRequest extends InstallChoices {
  backends: string[];
  /** Those of `backends` whose tools are not known. */
  unlisted: string[];
  variables: VariablesUsed;
  listEntry(options: ListingOptions): EntryListing;
}
