import { setFlagsFromString } from "node:v8";
import chalk from "chalk";
import { type RenderOptions, render, useApp } from "ink";
import { type ReactNode, useLayoutEffect } from "react";
import type { ConfigLocation } from "../config/model.ts";
import { App } from "./app.tsx";
import { HelpDialog } from "./dialogs/help.tsx";
import { openImport } from "./dialogs/import.tsx";
import { quit, save } from "./dialogs/save.ts";
import { UnreadableFileScreen } from "./screens/unreadable-file.tsx";
import { Workspace } from "./screens/workspace/workspace.tsx";
import { Admin, type AdminTerminal } from "./state/admin.ts";
import { followDisk } from "./state/disk.ts";
import { AdminSession, isListing } from "./state/session.ts";

const POLL_MS = 1000;

const INK_OPTIONS: RenderOptions = {
  alternateScreen: true,
  exitOnCtrlC: false,
  incrementalRendering: true,
  // Ink would draw nothing where CI is set.
  interactive: true,
  isScreenReaderEnabled: false,
  // The admin batches its own frames, and Ink's default of 30 would delay the answer to a key.
  maxFps: 1000,
  patchConsole: false,
};

/** Runs the admin on the terminal's alternate screen. */
export class InkTerminal implements AdminTerminal {
  /** True while another program has the terminal. */
  isSuspended = false;
  private ink: ReturnType<typeof render> | undefined;
  private admin: Admin | undefined;
  private suspendInk: AdminTerminal["suspend"] = (work) => work();

  /** Resolves when the admin has exited and the terminal is as it was. */
  async show(admin: Admin): Promise<void> {
    // Chalk turns every style off where CI is set, the caret's too. NO_COLOR is obeyed by the tones.
    chalk.level = 1;
    this.admin = admin;
    try {
      admin.draw();
      await this.ink?.waitUntilExit();
    } finally {
      this.admin = this.ink = undefined;
    }
  }

  draw(): void {
    if (!this.admin) return;
    const root = <this.Root admin={this.admin} />;
    if (this.ink) this.ink.rerender(root);
    else this.ink = render(root, INK_OPTIONS);
  }

  async suspend(work: () => Promise<void>): Promise<void> {
    this.isSuspended = true;
    try {
      await this.suspendInk(work);
    } finally {
      this.isSuspended = false;
    }
  }

  /** OSC 52 reaches the clipboard of the machine that the user sits at, even through SSH. */
  copy(text: string): void {
    process.stdout.write(`\x1b]52;c;${Buffer.from(text).toString("base64")}\x07`);
  }

  readonly exit = (): void => {
    this.admin = undefined;
    this.ink?.unmount();
  };

  private readonly Root = ({ admin }: { admin: Admin }): ReactNode => {
    const { suspendTerminal } = useApp();
    useLayoutEffect(() => {
      this.suspendInk = suspendTerminal;
    }, [suspendTerminal]);
    return <App admin={admin} />;
  };
}

/** Starts the backends that were never listed, and opens what an empty config needs first. */
async function begin(admin: Admin): Promise<void> {
  const { session } = admin;
  session.runtime.followLocks();
  session.listBackends();
  if (session.config.backends.size === 0) await openImport(admin);
  admin.runInBackground(admin.findClients());
}

/** Follows what changes without an event: the usage record, and the seconds that a backend has been connecting. */
function poll(admin: Admin): void {
  const { runtime } = admin.session;
  const timer = setInterval(() => {
    // A counter that has failed was reported by its first count.
    admin.costs.checkUsage().catch(() => {});
    if ([...runtime.backends.values()].some(isListing)) admin.redraw();
  }, POLL_MS).unref();
  runtime.onClose.add(() => clearInterval(timer));
}

/**
 * Node 20 hands much of React and Ink to its optimizing compiler during the first frames, whose threads then hold up the
 * first keys on a machine with few cores. A larger budget spreads that work out. Later versions do not have the flag.
 */
function delayOptimizer(): void {
  if (process.versions.node.startsWith("20.")) setFlagsFromString("--interrupt-budget=600000");
}

/** Makes an admin with its first screen ready. Whatever is slow follows once that has been drawn. */
export async function createAdmin(location: ConfigLocation, terminal: AdminTerminal): Promise<Admin> {
  delayOptimizer();
  const admin = new Admin(await AdminSession.open(location), terminal);
  admin.keys.commonActions = {
    undo: () => admin.undoOrRedo("undo"),
    redo: () => admin.undoOrRedo("redo"),
    save: () => save(admin),
    install: () => save(admin, async () => (await import("./dialogs/install.tsx")).openInstall(admin)),
    help: () => admin.open("dialog", <HelpDialog bindings={admin.keys.bindings} />),
    quit: () => quit(admin),
    interrupt: () => quit(admin),
  };
  admin.open("screen", <Workspace />);
  const start = (): void => admin.keys.enqueue(() => new Promise(setImmediate).then(() => begin(admin)));
  if (admin.session.isLoaded) start();
  else admin.open("screen", <UnreadableFileScreen />, start);
  followDisk(admin);
  poll(admin);
  return admin;
}
