import type { Key } from "ink";

/** A key by its name in the keymap, with the text that it types; or, with no name, pasted text. */
export interface KeyPress {
  name?: string;
  text?: string;
}

const FLAGS: [keyof Key, string][] = [
  ["upArrow", "up"],
  ["downArrow", "down"],
  ["leftArrow", "left"],
  ["rightArrow", "right"],
  ["pageUp", "pageup"],
  ["pageDown", "pagedown"],
  ["home", "home"],
  ["end", "end"],
  ["return", "enter"],
  ["escape", "esc"],
  ["tab", "tab"],
  ["backspace", "backspace"],
  ["delete", "delete"],
];

const CONTROLS: Record<string, string> = { "\r": "enter", "\t": "tab", "\x1b": "esc", "\x7f": "backspace" };

function toPress(character: string): KeyPress {
  const code = character.charCodeAt(0);
  if (code < 32 || code === 127) return { name: CONTROLS[character] ?? `ctrl+${String.fromCharCode(code + 96)}` };
  return { name: character === " " ? "space" : character, text: character };
}

/** Ink hands over keys that came quickly as one input, and Esc with the key after it as that key with Alt. */
export function splitPresses(input: string, key: Partial<Key>): KeyPress[] {
  const name = FLAGS.find(([flag]) => key[flag])?.[1];
  const before = key.meta ? [{ name: "esc" }] : [];
  if (name) return [...before, { name: name === "tab" && key.shift ? "shift+tab" : name }];
  if (key.ctrl) return [...before, { name: `ctrl+${input}` }];
  return input === "" ? [] : [...before, ...Array.from(input, toPress)];
}
