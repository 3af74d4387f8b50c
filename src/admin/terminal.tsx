import { render, useApp, useInput, usePaste, useStdout, useWindowSize } from "ink";
import { type ReactNode, useInsertionEffect, useLayoutEffect, useReducer } from "react";
import type { Admin, Host } from "./admin.ts";
import { drawFrame } from "./frame.ts";
import { pressesOf } from "./keys.ts";
import { toAnsi } from "./widgets/text.ts";

const hasColour = !process.env.NO_COLOR;
const increment = (count: number): number => count + 1;

/**
 * Writes itself when its text changes. Ink's own renderer takes apart every cell of the screen for each frame, which
 * on a large terminal costs more than the time that a key is allowed.
 */
function Row({ y, text }: { y: number; text: string }): ReactNode {
  const { stdout } = useStdout();
  useLayoutEffect(() => {
    // Wrapping is off meanwhile: terminals disagree on the width of some characters.
    stdout.write(`\x1b[?7l\x1b[${y + 1};1H\x1b[2K${text}\x1b[?7h\x1b[H`);
  }, [stdout, y, text]);
  return null;
}

function Screen({ admin }: { admin: Admin }): ReactNode {
  const { suspendTerminal } = useApp();
  const { stdout } = process;
  const { columns, rows } = useWindowSize();
  const [, redraw] = useReducer(increment, 0);
  const [returns, returned] = useReducer(increment, 0);
  useInput((input, key) => {
    for (const press of pressesOf(input, key)) admin.press(press);
  });
  usePaste((text) => admin.press({ text }));
  useLayoutEffect(() => {
    admin.host.suspend = async (work) => {
      admin.host.isLent = true;
      try {
        await suspendTerminal(work);
      } finally {
        admin.host.isLent = false;
        returned();
      }
    };
    admin.watchers.add(redraw);
    return () => void admin.watchers.delete(redraw);
  }, [admin, suspendTerminal]);

  // The rows' own effects run between these two, so a frame leaves in one write and never shows half drawn.
  useInsertionEffect(() => void stdout.cork());
  useLayoutEffect(() => void stdout.uncork());

  if (admin.host.isLent) return null;
  const lines = drawFrame(admin, { width: columns, height: rows });
  // A resize or another program leaves nothing of the old rows, so the new ones get other keys.
  const sheet = `${columns}x${rows}-${returns}`;
  return [...lines.entries()].map(([y, line]) => <Row key={`${sheet}-${y}`} y={y} text={toAnsi(line, hasColour)} />);
}

/** Shows the admin on the alternate screen until it exits. The terminal is then as it was. */
export async function show(admin: Admin): Promise<void> {
  const ink = render(<Screen admin={admin} />, {
    alternateScreen: true,
    exitOnCtrlC: false,
    // Ink would draw nothing where CI is set.
    interactive: true,
    isScreenReaderEnabled: false,
    patchConsole: false,
  });
  admin.host.exit = () => ink.unmount();
  await ink.waitUntilExit();
}

/** `show` gives it the means to suspend and to exit. */
export function terminalHost(): Host {
  return {
    suspend: (work) => work(),
    exit: () => {},
    isLent: false,
    // OSC 52 reaches the clipboard of the machine that the user sits at, even through SSH.
    copy: (text) => void process.stdout.write(`\x1b]52;c;${Buffer.from(text).toString("base64")}\x07`),
  };
}
