import { expect, test } from "bun:test";
import { bindingsOf } from "../../src/admin/keymap.ts";
import { splitPresses } from "../../src/admin/state/key-presses.ts";

test.each([["groups", "workspace"], ["servers", "workspace"], ["catalogue", "workspace"], ["editor"]])(
  "no key of %s hides one of another place",
  (...places) => {
    const keysOf = (place) => [...new Set(bindingsOf([place]).flatMap((binding) => binding.keys))];
    const keys = [...places, "moving", "everywhere"].flatMap(keysOf);
    expect(keys).toEqual([...new Set(keys)]);
  },
);

test.each([
  ["jG \r\t\x13", {}, ["j", "G", "space", "enter", "tab", "ctrl+s"]],
  ["🎉x", {}, ["🎉", "x"]],
  ["", { tab: true, shift: true }, ["shift+tab"]],
  ["r", { ctrl: true }, ["ctrl+r"]],
  ["s", { meta: true }, ["esc", "s"]],
  ["", {}, []],
])("reads %j with %j as single keys", (input, key, names) => {
  expect(splitPresses(input, key).map(({ name }) => name)).toEqual(names);
});
