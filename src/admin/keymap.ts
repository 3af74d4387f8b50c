/** Keys, their action and what it does. Only the few keys that matter most have a hint, which the footer shows. */
type KeymapRow = readonly [keys: string, action: string, does: string, hint?: string];

/** Every key of the admin. Key handling, the footer, the help dialog and the docs are all made from this table. */
export const KEYMAP = {
  everywhere: {
    title: "Everywhere",
    rows: [
      ["/", "filter", "Filter the list", "filter"],
      ["u", "undo", "Undo"],
      ["ctrl+r", "redo", "Redo"],
      ["s ctrl+s", "save", "Save the draft", "save"],
      ["i", "install", "Save, then install the group in a client", "install"],
      ["tab", "nextPane", "Next pane"],
      ["shift+tab", "previousPane", "Previous pane"],
      ["esc", "back", "Clear the filter, or go back"],
      ["?", "help", "List the keys for this place", "keys"],
      ["q", "quit", "Quit, asking first if the draft is unsaved", "quit"],
      ["ctrl+c", "interrupt", "Quit from anywhere; a second one does not ask"],
    ],
  },
  moving: {
    title: "Lists and previews",
    rows: [
      ["up k", "up", "Up"],
      ["down j", "down", "Down"],
      ["pageup", "pageUp", "A page up"],
      ["pagedown", "pageDown", "A page down"],
      ["g home", "top", "To the top"],
      ["G end", "bottom", "To the bottom"],
    ],
  },
  workspace: {
    title: "Workspace",
    rows: [
      ["1", "groupsPane", "Go to the groups"],
      ["2", "serversPane", "Go to the servers"],
      ["3", "cataloguePane", "Go to the catalogue"],
      ["left", "leftPane", "The pane to the left"],
      ["right", "rightPane", "The pane to the right"],
      [",", "settings", "Change the group's settings", "settings"],
      ["C", "calls", "Watch the calls in the audit log", "calls"],
      ["m", "modes", "Compare the group's cost in each exposure mode, and switch"],
      ["S", "suggest", "Show which tools and parameters were never used, and offer to drop them"],
      ["L", "review", "Lock the group, or review the tools that changed since"],
      ["!", "problems", "List the problems in the config, and the servers that failed"],
    ],
  },
  groups: {
    title: "Groups",
    rows: [
      ["enter", "open", "Pick the group's tools", "open"],
      ["n", "add", "New group", "new"],
      ["r", "rename", "Rename the group"],
      ["e", "describe", "Describe the group"],
      ["c", "copy", "Copy the group"],
      ["x", "remove", "Remove the group"],
    ],
  },
  servers: {
    title: "Servers",
    rows: [
      ["v", "setVariable", "Type in a variable that it is missing, which goes to .env", "set variable"],
      ["c", "fromCommand", "Take a variable that it is missing from a command", "from a command"],
      ["v", "setHeaders", "Type your own value for the header that it takes from each caller", "your key"],
      ["n", "add", "Add a server, or import from clients", "add"],
      ["e", "edit", "Edit its command, variables, URL, headers or timeout", "edit"],
      ["enter", "open", "Read its log", "log"],
      ["R", "reconnect", "Reconnect, or sign in if it asks for that", "reconnect"],
      ["space d", "toggle", "Disable or enable it"],
      ["x", "remove", "Remove it, with its entries in groups"],
      ["l", "signIn", "Sign in to a remote server"],
      ["O", "signOut", "Sign out of a remote server"],
    ],
  },
  catalogue: {
    title: "Catalogue",
    rows: [
      ["space", "toggle", "Pick or unpick, and move down", "pick"],
      ["space", "takeWhole", "On a server's line: take all of it as a pattern, or stop that", "take all"],
      ["enter", "open", "Edit the tool", "edit"],
      ["enter", "log", "On a server's line: read its log", "log"],
      ["r", "rename", "Rename the tool"],
      ["e", "describe", "Describe it"],
      ["t", "try", "Try the tool"],
      ["]", "nextTab", "Next of tools, resources and prompts"],
      ["[", "previousTab", "Previous of tools, resources and prompts"],
      ["J", "later", "Lower its priority"],
      ["K", "earlier", "Raise its priority"],
      ["n", "add", "Type a tool pattern or a URI template"],
      ["v", "pickedOnly", "Show only what is picked, in order of priority"],
      ["a", "toggleAll", "Pick or unpick all that are shown"],
      ["o", "byCost", "Order by token cost"],
      ["P", "pin", "Pin the tool, so that search mode lists it"],
    ],
  },
  filter: {
    title: "Filter",
    rows: [
      ["tab", "pickAndSearch", "Pick the row and select the query, so that typing starts the next search", "pick"],
      ["enter ctrl+j", "open", "Pick the row and open it", "open"],
      ["up ctrl+p", "up", "Previous match"],
      ["down ctrl+n", "down", "Next match"],
      ["pageup", "pageUp", "A page up"],
      ["pagedown", "pageDown", "A page down"],
      ["ctrl+s", "save", "Save the draft"],
      ["esc", "back", "Leave the field and keep the filter", "leave"],
    ],
  },
  editor: {
    title: "Tool editor",
    rows: [
      ["space", "toggle", "Show or hide the parameter; a required one needs a fixed value", "hide"],
      ["d", "default", "Give the parameter a default", "default"],
      ["a", "allow", "Allow only some values of the parameter, or paths under a folder", "allow"],
      ["f", "fix", "Fix the parameter's value"],
      ["r", "rename", "Rename the tool or the parameter", "rename"],
      ["e", "describe", "Describe the tool or the parameter"],
      ["t", "try", "Make the sample call for real; asks first unless the tool is read-only", "try"],
      ["enter", "open", "Change this line"],
      ["x", "reset", "Reset this line to what the backend says"],
      ["1", "formPane", "Go to the tool's lines"],
      ["2", "agentPane", "Go to what the agent sees"],
      ["3", "backendPane", "Go to what the backend gets"],
      ["4", "resultPane", "Go to the last trial's result, as the agent gets it"],
      ["C", "confirm", "Ask a person before each call, or stop that"],
      ["p", "sample", "Edit the sample call"],
      ["m", "mapArguments", "Map the arguments with JSONata"],
      ["M", "mapResult", "Map the result with JSONata"],
      ["A", "annotations", "Set its annotations, such as read-only"],
      ["I", "schema", "Write the input schema that the agent sees"],
      ["P", "pin", "Pin the tool, so that search mode lists it"],
    ],
  },
  calls: {
    title: "Calls",
    rows: [
      ["a", "apply", "Switch the audit log on, and save", "switch on"],
      ["enter", "open", "Edit the call's tool", "edit the tool"],
    ],
  },
  field: {
    title: "Text field",
    rows: [
      ["ctrl+j", "newLine", "New line, in a field of several lines", "new line"],
      ["enter ctrl+j", "apply", "Apply", "apply"],
      ["esc", "cancel", "Cancel", "cancel"],
      ["ctrl+g", "external", "Edit the text in $VISUAL or $EDITOR", "open in $EDITOR"],
      ["left", "left", "A character left"],
      ["right", "right", "A character right"],
      ["up", "up", "A line up"],
      ["down", "down", "A line down"],
      ["home ctrl+a", "lineStart", "To the start of the line"],
      ["end ctrl+e", "lineEnd", "To the end of the line"],
      ["backspace", "eraseLeft", "Erase to the left"],
      ["delete ctrl+d", "eraseRight", "Erase to the right"],
      ["ctrl+w", "eraseWord", "Erase a word"],
      ["ctrl+u", "eraseToStart", "Erase to the start of the line"],
      ["ctrl+k", "eraseToEnd", "Erase to the end of the line"],
    ],
  },
  import: {
    title: "Import dialog",
    rows: [
      ["enter", "apply", "Import the ticked servers, and start them", "import"],
      ["space", "toggle", "Tick or untick", "tick"],
      ["a", "toggleAll", "Tick or untick all", "all"],
      ["n", "add", "Type a command or a URL", "type a command or URL"],
      ["f", "fromFile", "Import from a file", "from a file"],
    ],
  },
  server: {
    title: "Server dialog",
    rows: [
      ["enter e", "open", "Change this line", "change"],
      ["v", "setVariable", "Type in a variable that it is missing, which goes to .env", "set variable"],
      ["c", "fromCommand", "Take a variable that it is missing from a command", "from a command"],
      ["v", "setHeaders", "Type your own value for the header that it takes from each caller", "your key"],
      ["n", "add", "Add a variable or a header", "add"],
      ["x", "remove", "Remove this line", "remove"],
      ["u", "undo", "Undo"],
    ],
  },
  install: {
    title: "Install dialog",
    rows: [
      ["enter", "apply", "Write the client's file, after a backup", "install"],
      ["f", "force", "Install although something cannot be carried over", "all the same"],
      ["tab right", "nextClient", "Next client", "client"],
      ["space", "toggle", "Keep or take out the client's direct entries", "direct"],
      ["b", "perBackend", "Write an entry for each backend, or one for all", "per backend"],
      ["shift+tab left", "previousClient", "Previous client"],
      ["p", "scope", "Switch between the user's file and the project's", "project"],
      ["x", "remove", "Uninstall, and put back what was taken out", "uninstall"],
    ],
  },
  settings: {
    title: "Settings and annotations",
    rows: [
      ["enter space", "open", "Change this setting", "change"],
      ["x", "reset", "Reset it to its default", "reset"],
      ["u", "undo", "Undo"],
    ],
  },
  choice: { title: "Help and mode dialogs", rows: [["enter", "open", "Choose this line", "choose"]] },
  review: {
    title: "Lock dialog",
    rows: [["a", "apply", "Accept the definitions as they are now, and write the lock", "accept"]],
  },
  signIn: { title: "Sign-in dialog", rows: [["ctrl+y", "copy", "Copy the address", "copy the address"]] },
  question: {
    title: "Questions",
    rows: [
      ["y enter", "yes", "Yes", "yes"],
      ["n", "no", "No", "no"],
      ["s", "saveAndQuit", "Save, then quit", "save and quit"],
      ["d y", "discard", "Quit without saving", "quit without saving"],
      ["m", "keepMine", "Where the draft and the disk differ, keep the draft", "keep mine"],
      ["t", "takeTheirs", "Where the draft and the disk differ, keep the disk", "take theirs"],
      ["v", "allowValues", "Allow only the values that you list", "these values"],
      ["f", "allowFolder", "Allow only paths under a folder", "paths under a folder"],
      ["j", "allowSchema", "Allow what a JSON Schema accepts", "what a JSON Schema accepts"],
      ["x", "allowAny", "Remove the parameter's rule", "anything, as without a rule"],
    ],
  },
  unreadable: {
    title: "A file that does not parse",
    rows: [["e", "edit", "Open it in $VISUAL or $EDITOR", "open in $EDITOR"]],
  },
  dialog: {
    title: "Any dialog",
    rows: [
      ["/", "filter", "Filter the list", "filter"],
      ["?", "help", "List the keys for this dialog", "keys"],
      ["esc q", "back", "Close", "close"],
    ],
  },
} as const satisfies Record<string, { title: string; rows: readonly KeymapRow[] }>;

export type KeyPlace = keyof typeof KEYMAP;
export type KeyAction = (typeof KEYMAP)[KeyPlace]["rows"][number][1];

/** What can be done now. Later keys wait for an action that returns a promise. */
export type KeyActions = Partial<Record<KeyAction, () => unknown>>;

export interface KeyBinding {
  place: KeyPlace;
  keys: string[];
  action: KeyAction;
  does: string;
  hint?: string;
}

/** Places that many screens share. Their keys come after a screen's own, in this order. */
const SHARED_PLACES: KeyPlace[] = ["field", "everywhere", "workspace", "dialog", "moving"];

/** Where two bindings have the same key, the first one that has an action wins. */
export function bindingsOf(places: KeyPlace[]): KeyBinding[] {
  const ordered = [...new Set(places)].sort((a, b) => SHARED_PLACES.indexOf(a) - SHARED_PLACES.indexOf(b));
  return ordered.flatMap((place) =>
    KEYMAP[place].rows.map(([keys, action, does, hint]) => ({
      place,
      keys: keys.split(" "),
      action,
      does,
      hint,
    })),
  );
}
