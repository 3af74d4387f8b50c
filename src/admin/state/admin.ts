import type { ReactNode } from "react";
import { delay } from "../../system/clock.ts";
import { explain } from "../../system/error.ts";
import { bindingsOf, type KeyAction, type KeyActions, type KeyBinding, type KeyPlace } from "../keymap.ts";
import type { FoundClient } from "./clients.ts";
import { Costs } from "./costs/costs.ts";
import { type DraftStage, listUnsavedFiles, type RowChange } from "./draft/draft.ts";
import { type GroupPlan, groupStages } from "./draft/entries.ts";
import type { KeyPress } from "./key-presses.ts";
import type { AdminSession } from "./session.ts";

/** Something that is open. Only the topmost layer gets keys. */
export interface AdminLayer {
  id: number;
  /** A screen hides the layers under it, a dialog is drawn over them, and a prompt takes the bottom rows. */
  kind: "screen" | "dialog" | "prompt";
  element: ReactNode;
  onClose?(): void;
}

/** The keys of one component; see `useKeys`. */
export interface KeyHandler {
  places?: KeyPlace[];
  actions: KeyActions;
  /** A handler with this is a text field: it takes letters as text, and the layer's other handlers get no keys. */
  type?(text: string): unknown;
}

export interface ActiveBinding extends KeyBinding {
  run(): unknown;
}

type QueuedKey = KeyPress & { isTypedAhead: boolean };
type QueueItem = QueuedKey | (() => unknown);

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

/** An Esc that comes sooner into a wait was typed ahead, and does not mean "stop waiting". */
const REACTION_MS = 400;
const WAIT_POLL_MS = 25;
/** A large group is compiled once the keys pause for this long. */
const CATCH_UP_MS = 300;
/** A new token count waits this long to share the frame of a key, which a frame of its own would delay. */
const COUNT_DELAY_MS = 80;

/** Actions that do not need the compiled group to be up to date, or that see to it themselves. */
const RUNS_AHEAD = new Set<KeyAction>([
  "up",
  "down",
  "pageUp",
  "pageDown",
  "top",
  "bottom",
  "back",
  "filter",
  "toggle",
  "undo",
  "redo",
  "pickAndSearch",
]);

/** The state that all components share: the session, the open layers, the status line and the queue of keys. */
export class Admin {
  layers: AdminLayer[] = [];
  readonly handlers = new Map<KeyHandler, AdminLayer>();
  readonly costs: Costs;
  /** With `offersUndo`, the status line adds the key for that, wherever the key works. */
  status: { text: string; tone: StatusTone; offersUndo?: boolean } | undefined;
  /** Undefined until they have been looked for. */
  clients: FoundClient[] | undefined;
  /** The client that servers last came from, which is then the likeliest to install in. */
  importedFrom: string | undefined;
  /** Actions such as undo and quit, which work in every layer whose places have a key for them. */
  commonActions: KeyActions = {};
  /** True when the key being handled arrived before the one ahead of it was drawn. */
  isTypedAhead = false;
  private readonly queue: QueueItem[] = [];
  private isWorking = false;
  private nextLayerId = 0;
  private scheduledDraw: NodeJS.Immediate | undefined;
  private delayedDraw: NodeJS.Timeout | undefined;
  private scheduledCatchUp: NodeJS.Timeout | undefined;
  private waitingSince = Infinity;
  private isWaitCancelled = false;

  constructor(
    readonly session: AdminSession,
    readonly terminal: AdminTerminal,
  ) {
    this.costs = new Costs(session, this.redrawLater, this.fail);
    session.runtime.watchers.add(this.redraw);
  }

  /** The keys that do something now. */
  get bindings(): ActiveBinding[] {
    const { places, actions } = this.keys;
    return bindingsOf(places).flatMap((binding) => {
      const run = actions[binding.action];
      return run ? { ...binding, run } : [];
    });
  }

  press(press: KeyPress): void {
    const stopsWait = press.name === "esc" && Date.now() - this.waitingSince > REACTION_MS;
    if (stopsWait || press.name === "ctrl+c") this.isWaitCancelled = true;
    this.push({ ...press, isTypedAhead: this.isWorking });
  }

  /**
   * Runs work in order with the keys, so that a key typed ahead meets the screen that it was meant for. Unlike a key,
   * it is followed by a frame only if it asks for one, as `say`, `open` and any change of the config do.
   */
  enqueue(work: () => unknown): void {
    this.push(() => this.session.catchUp().then(work));
  }

  /** Runs work that keys do not wait for. */
  runInBackground(work: Promise<unknown>): void {
    work.catch(this.fail).finally(this.redraw);
  }

  /** Reads the clients' files again, in the counter's thread. */
  async findClients(): Promise<void> {
    this.clients = await this.costs.findClients();
  }

  /** Holds later keys back until `isReady`, or until the user presses Esc. No key is lost either way. */
  async waitUntil(isReady: () => boolean, why: () => string): Promise<void> {
    this.waitingSince = Date.now();
    while (!this.isWaitCancelled && !isReady()) {
      const text = `${why()} esc stops waiting.`;
      if (text !== this.status?.text) this.say(text, "warn");
      await delay(WAIT_POLL_MS);
      if (this.scheduledDraw) this.draw();
    }
    this.waitingSince = Infinity;
    this.status = undefined;
  }

  open(kind: AdminLayer["kind"], element: ReactNode, onClose?: () => void): AdminLayer {
    const layer = { id: this.nextLayerId++, kind, element, onClose };
    this.layers = [...this.layers, layer];
    this.redraw();
    return layer;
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
    const isInCatalogue = [...this.handlers.keys()].some(({ places }) => places?.includes("catalogue"));
    return isInCatalogue && this.layers.length === 1 && this.session.isLarge;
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

  /** The topmost layer's handlers, as one. */
  private get keys(): KeyHandler & { places: KeyPlace[] } {
    const all = [...this.handlers].flatMap(([handler, layer]) => (layer === this.layers.at(-1) ? handler : []));
    const field = all.find((handler) => handler.type);
    const active = field ? [field] : all;
    return {
      places: active.flatMap((handler) => handler.places ?? []),
      actions: Object.assign({}, this.commonActions, ...active.map((handler) => handler.actions)),
      type: field?.type,
    };
  }

  private reportStep(label: string, remark?: string): void {
    this.status = { text: remark ? `${label}. ${remark}` : `${label}.`, tone: "plain", offersUndo: !remark };
    this.redraw();
  }

  private push(work: QueueItem): void {
    this.queue.push(work);
    if (this.isWorking) return;
    this.isWorking = true;
    // Inside Ink's input event, React would draw a frame for each `setState` that an `await` follows.
    queueMicrotask(() => this.drain());
  }

  private async drain(): Promise<void> {
    clearTimeout(this.scheduledCatchUp);
    for (let next = this.queue.shift(); next; next = this.queue.shift()) {
      if (this.scheduledDraw) this.draw();
      try {
        await (typeof next === "function" ? next() : this.handle(next));
      } catch (error) {
        this.fail(error);
      }
      if (typeof next !== "function" || this.scheduledDraw) this.draw();
      this.applyShown();
    }
    this.isWorking = this.isWaitCancelled = false;
    if (this.session.rowsAhead.size > 0) this.scheduledCatchUp = setTimeout(() => this.enqueue(() => {}), CATCH_UP_MS);
  }

  /** Edits the draft's text for the step that was just drawn, in the gap before the next key. */
  private applyShown(): void {
    const { session } = this;
    const unsaved = listUnsavedFiles(session.draft).length;
    try {
      session.applyShown();
    } catch (error) {
      this.fail(error);
    }
    if (listUnsavedFiles(session.draft).length !== unsaved) this.draw();
  }

  /** Letters that wait for the same field go in together, and share one frame. */
  private takeQueuedLetters(): string {
    const end = this.queue.findIndex((item) => typeof item === "function" || !item.name || item.text === undefined);
    const letters = this.queue.splice(0, end < 0 ? Infinity : end) as QueuedKey[];
    return letters.map(({ text }) => text).join("");
  }

  private async handle({ name, text, isTypedAhead }: QueuedKey): Promise<unknown> {
    const { type } = this.keys;
    this.status = undefined;
    this.isTypedAhead = isTypedAhead;
    if (text !== undefined && type) return type(text + this.takeQueuedLetters());
    if (name === undefined) return this.say("There is no field here to paste into.", "warn");
    const find = (key: string): ActiveBinding | undefined => this.bindings.find(({ keys }) => keys.includes(key));
    const binding = find(name);
    if (binding && (binding.place === "field" || RUNS_AHEAD.has(binding.action))) return binding.run();
    if (await this.session.catchUp()) this.draw();
    if (name === "ctrl+c") return this.keys.actions.interrupt?.();
    // Until the terminal is in raw mode, it turns Enter into a line feed.
    return (find(name) ?? (name === "ctrl+j" ? find("enter") : undefined))?.run();
  }
}
