import type { Claim, GroupConfig, PromptEntry, ResourceEntry } from "../../config/model.ts";
import { matchesPattern } from "../../config/patterns.ts";
import type { Catalog, Prompt, Resource, ResourceTemplate } from "../../protocol/catalog.ts";
import type { JsonObject } from "../../system/json.ts";
import { addTo } from "../../system/multimap.ts";
import { didYouMean } from "../../system/nearest.ts";
import type { Offer, TemplateOffer } from "../group.ts";
import { createTemplateMatcher, isTemplate } from "../uri-template.ts";
import type { CompileContext } from "./context.ts";

/** The most items that a misspelt key is compared with. */
const MAX_COMPARED = 1000;

/** The offers of resources, templates or prompts by key, and the one item that is listed for each key. */
class OfferIndex<Item extends JsonObject> {
  readonly offers = new Map<string, Offer[]>();
  private readonly listings = new Map<string, { item: Item | undefined; isReal: boolean; overrides: JsonObject }>();

  constructor(readonly topic: Claim["topic"]) {}

  get items(): Item[] {
    return [...this.listings.values()].flatMap(({ item, overrides }) => (item ? [{ ...item, ...overrides }] : []));
  }

  /** `item` is the backend's own listing; `standIn` is listed until some backend in the chain gives one. */
  add(offer: Offer, overrides: JsonObject, item: Item | undefined, standIn?: Item): void {
    const offers = this.offers.get(offer.key) ?? [];
    this.offers.set(offer.key, offers);
    if (offers.push(offer) > 1 && offer.fromWildcard) return;
    const listing = this.listings.get(offer.key);
    // An entry that names the item still sets its overrides when a `*` entry of the same backend came first.
    if (listing && offers[0]?.fromWildcard && offers[0].server === offer.server)
      listing.overrides = { ...overrides, ...listing.overrides };
    if (listing?.isReal) return;
    const shown = item ?? listing?.item ?? standIn;
    this.listings.set(offer.key, {
      item: shown,
      isReal: item !== undefined,
      overrides: listing?.overrides ?? overrides,
    });
  }
}

const indexes = new WeakMap<JsonObject[], Map<unknown, JsonObject>>();

function findItem<Item extends JsonObject>(items: Item[] | undefined, field: string, key: string): Item | undefined {
  if (!items) return undefined;
  const index = indexes.get(items) ?? new Map(items.map((item) => [item[field], item]));
  indexes.set(items, index);
  return index.get(key) as Item | undefined;
}

function suggestKey(items: JsonObject[], field: string, key: string): string {
  const keys = items.slice(0, MAX_COMPARED).map((item) => item[field] as string);
  return didYouMean(key, keys);
}

/** Gathers what the groups' resource and prompt entries offer, in order of priority. */
export class Offers {
  readonly resources = new OfferIndex<Resource>("resources");
  readonly templates = new OfferIndex<ResourceTemplate>("resources");
  readonly prompts = new OfferIndex<Prompt>("prompts");
  private readonly claims = new Map<string, Claim[]>();
  private count = 0;

  constructor(private readonly context: CompileContext) {
    for (const claim of context.input.groups.flatMap((group) => group.claims)) addTo(this.claims, claim.key, claim);
    for (const group of context.input.groups) {
      for (const entry of group.resources) {
        for (const server of context.serversFor(entry.serverName, "resources")) this.addResource(group, entry, server);
      }
      for (const entry of group.prompts) {
        for (const server of context.serversFor(entry.serverName, "prompts")) this.addPrompt(group, entry, server);
      }
    }
  }

  get templateOffers(): TemplateOffer[] {
    return [...this.templates.offers].flatMap(([template, offers]) => {
      let matcher: ((uri: string) => boolean) | undefined;
      const matches = (uri: string): boolean => {
        matcher ??= createTemplateMatcher(template) ?? (() => false);
        return matcher(uri);
      };
      return offers.map((offer) => ({ ...offer, matches }));
    });
  }

  /** Makes the page of an MCP App readable without listing it. */
  addPage(uri: string, server: string): void {
    if (!this.resources.offers.has(uri))
      this.resources.add(this.createOffer(undefined, uri, server, true), {}, undefined);
  }

  private createOffer(group: GroupConfig | undefined, key: string, server: string, fromWildcard: boolean): Offer {
    return { key, server, group, fromWildcard, order: this.count++ };
  }

  private addFromWildcard<Item extends JsonObject>(
    group: GroupConfig,
    index: OfferIndex<Item>,
    key: string,
    server: string,
    item: Item,
  ): void {
    const isClaimed = this.claims
      .get(key)
      ?.some(({ topic, serverName }) => topic === index.topic && matchesPattern(serverName, server));
    if (!isClaimed) index.add(this.createOffer(group, key, server, true), {}, item);
  }

  private addResource(group: GroupConfig, { uri, overrides, place }: ResourceEntry, server: string): void {
    const catalog = this.context.input.catalogOf(server);
    if (uri === "*") {
      for (const item of catalog?.resources ?? []) this.addFromWildcard(group, this.resources, item.uri, server, item);
      for (const item of catalog?.resourceTemplates ?? [])
        this.addFromWildcard(group, this.templates, item.uriTemplate, server, item);
      return;
    }
    const offer = this.createOffer(group, uri, server, false);
    const listed = findItem(catalog?.resources, "uri", uri);
    if (isTemplate(uri) && !listed) {
      const item = findItem(catalog?.resourceTemplates, "uriTemplate", uri);
      this.templates.add(offer, overrides, item, { uriTemplate: uri, name: uri });
      return;
    }
    this.resources.add(offer, overrides, listed, { uri, name: uri });
    if (catalog && !listed && !isTemplated(catalog, uri)) {
      const message = `Backend "${server}" lists no resource or template for ${uri}.`;
      this.context.report("warning", group, place, message + suggestKey(catalog.resources, "uri", uri), "uri");
    }
  }

  private addPrompt(group: GroupConfig, { name, overrides, place }: PromptEntry, server: string): void {
    const prompts = this.context.input.catalogOf(server)?.prompts;
    if (name === "*") {
      for (const item of prompts ?? []) this.addFromWildcard(group, this.prompts, item.name, server, item);
      return;
    }
    const item = findItem(prompts, "name", name);
    this.prompts.add(this.createOffer(group, name, server, false), overrides, item);
    if (!prompts || item) return;
    const meant = suggestKey(prompts, "name", name);
    this.context.report("error", group, place, `Backend "${server}" has no prompt "${name}".${meant}`, "name");
  }
}

function isTemplated({ resourceTemplates }: Catalog, uri: string): boolean {
  return resourceTemplates.some(({ uriTemplate }) => createTemplateMatcher(uriTemplate)?.(uri));
}
