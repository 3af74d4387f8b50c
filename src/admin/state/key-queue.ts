import type { Backend } from "../../backend/backend.ts";
import type { Topic } from "../../protocol/catalog.ts";
import { delay } from "../../system/clock.ts";
import { bindingsOf, type KeyAction, type KeyActions, type KeyBinding, type KeyPlace } from "../keymap.ts";
import { listUnsavedFiles } from "./draft/draft.ts";
import type { KeyPress } from "./key-presses.ts";
import { type AdminSession, isListing } from "./session.ts";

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

/** What the queue needs from the admin. */
interface KeyQueueHost {
  readonly session: AdminSession;
  readonly layers: object[];
  status: { text: string } | undefined;
  say(text: string, tone: "warn"): void;
  fail(error: unknown): void;
  draw(): void;
  drawIfDue(): void;
}

type QueuedKey = KeyPress & { isTypedAhead: boolean };
type QueueItem = QueuedKey | (() => unknown);

/** An Esc that comes sooner into a wait was typed ahead, and does not mean "stop waiting". */
const REACTION_MS = 400;
const WAIT_POLL_MS = 25;
/** A large group is compiled once the keys pause for this long. */
const CATCH_UP_MS = 300;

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

/** Hands each key to the topmost layer, once the key before it has been handled and drawn. */
export class KeyQueue {
  /** The layer that each handler is in. */
  readonly handlers = new Map<KeyHandler, object>();
  /** Actions such as undo and quit, which work in every layer whose places have a key for them. */
  commonActions: KeyActions = {};
  /** True when the key being handled arrived before the one ahead of it was drawn. */
  isTypedAhead = false;
  private readonly queue: QueueItem[] = [];
  private isWorking = false;
  private scheduledCatchUp: NodeJS.Timeout | undefined;
  private waitingSince = Infinity;
  private isWaitCancelled = false;

  constructor(private readonly admin: KeyQueueHost) {}

  /** The keys that do something now. */
  get bindings(): ActiveBinding[] {
    const { places, actions } = this.active;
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
    this.push(() => this.admin.session.catchUp().then(work));
  }

  /** Holds later keys back while a backend that `isAwaited` is listing, or until the user presses Esc. No key is lost. */
  async waitForLists(topic: Topic, isAwaited: (backend: Backend) => boolean): Promise<void> {
    this.waitingSince = Date.now();
    while (!this.isWaitCancelled) {
      const awaited = [...this.admin.session.runtime.backends.values()].filter(isListing).filter(isAwaited);
      if (awaited.length === 0) break;
      const text = `Waiting for the ${topic} of ${awaited.map(({ config }) => config.name).join(", ")}. esc stops waiting.`;
      if (text !== this.admin.status?.text) this.admin.say(text, "warn");
      await delay(WAIT_POLL_MS);
      this.admin.drawIfDue();
    }
    this.waitingSince = Infinity;
    this.admin.status = undefined;
  }

  /** Whether the topmost layer has this place's keys, even if a field in it takes the keys for now. */
  isFocusedOn(place: KeyPlace): boolean {
    return this.topHandlers.some(({ places }) => places?.includes(place));
  }

  private get topHandlers(): KeyHandler[] {
    return [...this.handlers].flatMap(([handler, layer]) => (layer === this.admin.layers.at(-1) ? handler : []));
  }

  /** The handlers that get keys, as one. */
  private get active(): KeyHandler & { places: KeyPlace[] } {
    const all = this.topHandlers;
    const field = all.find((handler) => handler.type);
    const active = field ? [field] : all;
    return {
      places: active.flatMap((handler) => handler.places ?? []),
      actions: Object.assign({}, this.commonActions, ...active.map((handler) => handler.actions)),
      type: field?.type,
    };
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
      this.admin.drawIfDue();
      try {
        await (typeof next === "function" ? next() : this.handle(next));
      } catch (error) {
        this.admin.fail(error);
      }
      if (typeof next === "function") this.admin.drawIfDue();
      else this.admin.draw();
      this.applyShown();
    }
    this.isWorking = this.isWaitCancelled = false;
    if (this.admin.session.rowsAhead.size > 0)
      this.scheduledCatchUp = setTimeout(() => this.enqueue(() => {}), CATCH_UP_MS);
  }

  /** Edits the draft's text for the step that was just drawn, in the gap before the next key. */
  private applyShown(): void {
    const { session } = this.admin;
    const unsaved = listUnsavedFiles(session.draft).length;
    try {
      session.applyShown();
    } catch (error) {
      this.admin.fail(error);
    }
    if (listUnsavedFiles(session.draft).length !== unsaved) this.admin.draw();
  }

  /** Letters that wait for the same field go in together, and share one frame. */
  private takeQueuedLetters(): string {
    const end = this.queue.findIndex((item) => typeof item === "function" || !item.name || item.text === undefined);
    const letters = this.queue.splice(0, end < 0 ? Infinity : end) as QueuedKey[];
    return letters.map(({ text }) => text).join("");
  }

  private async handle({ name, text, isTypedAhead }: QueuedKey): Promise<unknown> {
    const { type } = this.active;
    this.admin.status = undefined;
    this.isTypedAhead = isTypedAhead;
    if (text !== undefined && type) return type(text + this.takeQueuedLetters());
    if (name === undefined) return this.admin.say("There is no field here to paste into.", "warn");
    const find = (key: string): ActiveBinding | undefined => this.bindings.find(({ keys }) => keys.includes(key));
    const binding = find(name);
    if (binding && (binding.place === "field" || RUNS_AHEAD.has(binding.action))) return binding.run();
    if (await this.admin.session.catchUp()) this.admin.draw();
    if (name === "ctrl+c") return this.active.actions.interrupt?.();
    // Until the terminal is in raw mode, it turns Enter into a line feed.
    return (find(name) ?? (name === "ctrl+j" ? find("enter") : undefined))?.run();
  }
}
