import type { ReactNode } from "react";
import { explain } from "../../system/error.ts";
import type { FoundClient } from "./clients.ts";
import { Costs } from "./costs/costs.ts";
import type { DraftStage, RowChange } from "./draft/draft.ts";
import { type GroupPlan, groupStages } from "./draft/entries.ts";
import { KeyQueue } from "./key-queue.ts";
import type { AdminSession } from "./session.ts";

/** Something that is open. Only the topmost layer gets keys. */
export interface AdminLayer {
  id: number;
  /** A screen hides the layers under it, a dialog is drawn over them, and a prompt takes the bottom rows. */
  kind: "screen" | "dialog" | "prompt";
  element: ReactNode;
  onClose?(): void;
}

export type StatusTone = "plain" | "good" | "warn" | "bad";

/** What the admin needs from the terminal that it runs in. */
export interface AdminTerminal {
  /** Renders the app before it returns. */
  draw(): void;
  /** Lends the terminal to another program. */
  suspend(work: () => Promise<void>): Promise<void>;
  copy(text: string): void;
  exit(): void;
}

/** A new token count waits this long to share the frame of a key, which a frame of its own would delay. */
const COUNT_DELAY_MS = 80;

/** The state that all components share: the session, the open layers, the status line and the queue of keys. */
export class Admin {
  layers: AdminLayer[] = [];
  readonly keys: KeyQueue = new KeyQueue(this);
  readonly costs: Costs;
  /** With `offersUndo`, the status line adds the key for that, wherever the key works. */
  status: { text: string; tone: StatusTone; offersUndo?: boolean } | undefined;
  /** Undefined until they have been looked for. */
  clients: FoundClient[] | undefined;
  /** The client that servers last came from, which is then the likeliest to install in. */
  importedFrom: string | undefined;
  private nextLayerId = 0;
  private scheduledDraw: NodeJS.Immediate | undefined;
  private delayedDraw: NodeJS.Timeout | undefined;

  constructor(
    readonly session: AdminSession,
    readonly terminal: AdminTerminal,
  ) {
    this.costs = new Costs(session, this.redrawLater, this.fail);
    session.runtime.watchers.add(this.redraw);
  }

  /** The clients that the current group is installed in. */
  get installedIn(): FoundClient[] {
    const { savedName } = this.session;
    return this.clients?.filter(({ groups }) => groups.some((name) => name === savedName)) ?? [];
  }

  /** Runs work that keys do not wait for. */
  runInBackground(work: Promise<unknown>): void {
    work.catch(this.fail).finally(this.redraw);
  }

  /** Reads the clients' files again, in the counter's thread. */
  async findClients(): Promise<void> {
    this.clients = await this.costs.findClients();
  }

  open(kind: AdminLayer["kind"], element: ReactNode, onClose?: () => void): void {
    this.layers = [...this.layers, { id: this.nextLayerId++, kind, element, onClose }];
    this.redraw();
  }

  close(layer: AdminLayer): void {
    if (!this.layers.includes(layer)) return;
    this.layers = this.layers.filter((each) => each !== layer);
    layer.onClose?.();
    this.redraw();
  }

  say(text: string, tone: StatusTone = "plain"): void {
    this.status = { text, tone };
    this.redraw();
  }

  /** Makes one step that can be undone. `label` says what it did, and `remark` takes the place of the offer to undo it. */
  async change(label: string, stages: DraftStage[], remark?: string): Promise<boolean> {
    const isChanged = await this.session.dispatch({ type: "change", label, stages });
    if (isChanged) this.reportStep(label, remark);
    else this.say("Nothing changed.");
    return isChanged;
  }

  changeGroup(label: string, plans: GroupPlan[], remark?: string): Promise<boolean> {
    return this.change(label, groupStages(this.session.group, plans), remark);
  }

  async undoOrRedo(type: "undo" | "redo"): Promise<void> {
    const { session } = this;
    const step = (type === "undo" ? session.draft.past : session.draft.future).at(-1);
    if (!step) return this.say(`There is nothing to ${type}.`);
    const message = type === "undo" ? `Undone: ${step.label}. ctrl+r redoes it.` : `Redone: ${step.label}.`;
    const { row } = step;
    if (row && step.group === session.group.name && this.canRunAhead) {
      session.showAhead({ type }, type === "undo" ? { ...row, before: row.after, after: row.before } : row);
      return this.say(message);
    }
    const earlier = session.config.groups;
    await session.dispatch({ type });
    // The group to look at is one that comes back or gets its old name back, or else the one that the step changed.
    const names = [...session.config.groups.keys()];
    session.chosen =
      names.find((name) => !earlier.has(name)) ?? names.find((name) => name === step.group) ?? session.chosen;
    this.say(message);
  }

  /** Only the catalogue can show a row ahead of the compiled group, and only a large group gains by it. */
  get canRunAhead(): boolean {
    return this.keys.isFocusedOn("catalogue") && this.session.isLarge;
  }

  /**
   * `changeGroup` for a step that changes one row. It shows that row, then changes the draft, and leaves compiling until
   * the keys pause. For a group of thousands, resolving and compiling take longer than the gap between two keys.
   */
  changeAhead(label: string, plans: GroupPlan[], row: RowChange, remark?: string): void {
    const { session } = this;
    session.showAhead({ type: "change", label, stages: groupStages(session.group, plans), row }, row);
    this.reportStep(label, remark);
  }

  readonly fail = (error: unknown): void => this.say(explain(error), "bad");

  /** Draws soon. Changes that come together share one frame. */
  readonly redraw = (): void => {
    this.scheduledDraw ??= setImmediate(() => this.draw());
  };

  private readonly redrawLater = (): void => {
    this.delayedDraw ??= setTimeout(this.redraw, COUNT_DELAY_MS);
  };

  /** Draws now, which also gives every key handler the current state. */
  draw(): void {
    clearImmediate(this.scheduledDraw);
    clearTimeout(this.delayedDraw);
    this.scheduledDraw = this.delayedDraw = undefined;
    this.terminal.draw();
    this.costs.update();
  }

  /** Draws now if a frame has been asked for. */
  drawIfDue(): void {
    if (this.scheduledDraw) this.draw();
  }

  private reportStep(label: string, remark?: string): void {
    this.status = { text: remark ? `${label}. ${remark}` : `${label}.`, tone: "plain", offersUndo: !remark };
    this.redraw();
  }
}
