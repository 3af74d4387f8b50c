// The built admin in a pseudo-terminal, read through a terminal emulator.
//
//   const admin = new Terminal(space);
//   await admin.sees("Add servers");
//   admin.press(KEYS.enter, "triage", KEYS.enter);     // sent as one write, as fast typing arrives

import { Terminal as Emulator } from "@xterm/headless";
import { afterTest } from "./clean-up.ts";
import { CLI, NODE } from "./processes.ts";
import { until } from "./until.ts";
import type { Workspace } from "./workspace.ts";

export const KEYS = {
  enter: "\r",
  tab: "\t",
  esc: "\x1b",
  right: "\x1b[C",
  backspace: "\x7f",
  ctrl: (letter: string) => String.fromCharCode(letter.charCodeAt(0) - 96),
  paste: (text: string) => `\x1b[200~${text}\x1b[201~`,
};

interface Options {
  cols?: number;
  rows?: number;
  args?: string[];
  env?: NodeJS.ProcessEnv;
}

export class Terminal {
  readonly emulator: Emulator;
  readonly child;
  /** Every byte that the program has written. */
  output = "";
  /** Called as output arrives, before the emulator has read it. */
  onOutput = () => {};

  constructor(space: Workspace, { cols = 80, rows = 24, args = [], env }: Options = {}) {
    const decoder = new TextDecoder();
    this.emulator = new Emulator({ cols, rows, allowProposedApi: true });
    this.child = Bun.spawn([NODE, CLI, "admin", ...args], {
      cwd: space.dir,
      env: { ...space.env, TERM: "xterm-256color", ...env },
      terminal: {
        cols,
        rows,
        data: (_terminal, bytes) => {
          const text = decoder.decode(bytes, { stream: true });
          this.output += text;
          this.onOutput();
          this.emulator.write(text);
        },
      },
    });
    afterTest(() => this.stop());
  }

  get lines() {
    const buffer = this.emulator.buffer.active;
    return Array.from(
      { length: this.emulator.rows },
      (_, y) => buffer.getLine(buffer.baseY + y)?.translateToString(true) ?? "",
    );
  }

  get screen() {
    return this.lines.join("\n");
  }

  press(...keys: string[]) {
    this.child.terminal?.write(keys.join(""));
  }

  resize(cols: number, rows: number) {
    this.emulator.resize(cols, rows);
    this.child.terminal?.resize(cols, rows);
    this.child.kill("SIGWINCH");
  }

  /** Waits until the screen has all of these. */
  async sees(...wanted: (string | RegExp)[]) {
    const has = (each: string | RegExp) =>
      typeof each === "string" ? this.screen.includes(each) : each.test(this.screen);
    await until(() => wanted.every(has), "").catch(() => {
      throw new Error(`The screen never had ${wanted.filter((each) => !has(each)).join(" and ")}:\n${this.screen}`);
    });
  }

  /** Presses keys, then waits for what they should bring. */
  async does(keys: string | string[], ...wanted: (string | RegExp)[]) {
    this.press(...[keys].flat());
    await this.sees(...wanted);
  }

  async stop() {
    this.child.kill();
    await this.child.exited;
    this.child.terminal?.close();
  }
}
