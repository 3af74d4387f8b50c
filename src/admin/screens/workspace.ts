import type { Admin, Layer } from "../admin.ts";
import { CataloguePane } from "../catalogue/catalogue-pane.ts";
import type { Actions, Place } from "../keymap.ts";
import { applySuggestion, reviewChanges } from "../sheets/evidence.ts";
import { ModeSheet } from "../sheets/modes.ts";
import { beside, box, inside, padded, type Size } from "../widgets/box.ts";
import { Scroll } from "../widgets/list.ts";
import { dim, type Line, span, spread } from "../widgets/text.ts";
import { GroupsPane } from "./groups-pane.ts";
import { workspaceHeader } from "./header.ts";
import type { Pane } from "./pane.ts";
import { notice, showProblems } from "./problems.ts";
import { ServersPane } from "./servers-pane.ts";

const ONE_PANE_BELOW = 80;
const SIDE_PREVIEW_FROM = 110;
const PREVIEW = 3;

/** Groups, servers and the catalogue, with a preview of whichever row is current. */
export class Workspace implements Layer {
  private readonly panes: [GroupsPane, ServersPane, CataloguePane];
  private readonly scroll = new Scroll();
  /** The pane that has the keys, or that had them last while the preview does. */
  private index = 2;
  private isInPreview = false;

  constructor(private readonly admin: Admin) {
    const toCatalogue = (): void => this.focus(2);
    this.panes = [new GroupsPane(admin, toCatalogue), new ServersPane(admin), new CataloguePane(admin)];
  }

  get places(): Place[] {
    return [...(this.isInPreview ? [] : [this.pane.place]), "workspace", "moving", "everywhere"];
  }

  get actions(): Actions {
    const { admin } = this;
    const at = this.isInPreview ? PREVIEW : this.index;
    return {
      groupsPane: () => this.focus(0),
      serversPane: () => this.focus(1),
      cataloguePane: () => this.focus(2),
      nextPane: () => this.focus((at + 1) % 4),
      previousPane: () => this.focus((at + 3) % 4),
      leftPane: () => this.focus(at === PREVIEW ? this.index : 0),
      rightPane: () => this.focus(at < 2 ? 2 : PREVIEW),
      modes: () => admin.open(new ModeSheet(admin)),
      suggest: () => applySuggestion(admin),
      review: () => reviewChanges(admin),
      problems: () => showProblems(admin),
      ...(this.isInPreview ? { ...this.scroll.moves, back: () => this.focus(this.index) } : this.pane.actions),
    };
  }

  draw({ width, height }: Size): Line[] {
    const body = { width, height: height - 2 };
    const lines = width < ONE_PANE_BELOW ? this.drawOne(body) : this.drawAll(body);
    return [workspaceHeader(this.admin, width), ...lines, spread(notice(this.admin), [], width)];
  }

  private get pane(): Pane {
    return this.panes[this.index] as Pane;
  }

  private focus(index: number): void {
    this.isInPreview = index === PREVIEW;
    if (!this.isInPreview) this.index = index;
    this.scroll.top = 0;
  }

  private drawPane(index: number, size: Size, isWide = false): Line[] {
    return this.panes[index]?.draw(size, index === this.index && !this.isInPreview, isWide) ?? [];
  }

  private drawOne({ width, height }: Size): Line[] {
    const at = this.isInPreview ? PREVIEW : this.index;
    const tabs = ["1 Groups", "2 Servers", "3 Catalogue", "Preview"].map((name, i) =>
      i === at ? span(`[${name}]`, "title") : dim(` ${name} `),
    );
    const size = { width, height: height - 1 };
    return [[" ", ...tabs], ...(this.isInPreview ? this.drawPreview(size, true) : this.drawPane(at, size))];
  }

  private drawAll({ width, height }: Size): Line[] {
    const isWide = width >= SIDE_PREVIEW_FROM;
    const side = Math.min(32, Math.max(22, Math.round(width * 0.21)));
    const [groups] = this.panes;
    const installed = isWide && height >= 24 ? groups.drawInstalled(side) : [];
    const rest = height - installed.length;
    const top = Math.min(Math.max(5, this.admin.session.config.groups.size + 2), rest >> 1);
    const left = [
      ...this.drawPane(0, { width: side, height: top }),
      ...this.drawPane(1, { width: side, height: rest - top }),
      ...installed,
    ];
    if (isWide) {
      const right = Math.round((width - side) * 0.44);
      const middle = this.drawPane(2, { width: width - side - right, height }, true);
      return beside(left, middle, this.drawPreview({ width: right, height }, true));
    }
    const low = this.isInPreview
      ? Math.max(3, height - 5)
      : Math.min(height >> 1, Math.max(7, Math.round(height * 0.3)));
    const list = this.drawPane(2, { width: width - side, height: height - low });
    return beside(left, [...list, ...this.drawPreview({ width: width - side, height: low }, this.isInPreview)]);
  }

  private drawPreview({ width, height }: Size, isRoomy: boolean): Line[] {
    const { title, lines, note, more } = this.pane.detail(width - 4, isRoomy);
    const low = more && height >= 14 ? Math.min(more.lines.length + 2, Math.round(height * 0.4)) : 0;
    const size = { width, height: height - low };
    const shown = this.scroll.window(lines, inside(size).height);
    const main = box({ title, note, isFocused: this.isInPreview }, shown, size);
    return more && low > 0 ? [...main, ...box(more, { lines: padded(more.lines) }, { width, height: low })] : main;
  }
}
