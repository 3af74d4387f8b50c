import type { Edit } from "../../config/edits.ts";
import { writtenGroup } from "../../config/group-edits.ts";
import type { GroupConfig } from "../../config/model.ts";
import { groupsFile } from "../../config/sources.ts";
import { plural } from "../../system/printable.ts";
import type { Admin } from "../admin.ts";
import { assign, type GroupPlan } from "../draft/entries.ts";
import type { Actions } from "../keymap.ts";
import { FilterBar } from "../sheets/filter-bar.ts";
import { modeLines } from "../sheets/modes.ts";
import { freeName, prompt } from "../sheets/prompt.ts";
import { box, inside, padded, type Size } from "../widgets/box.ts";
import { List, matching } from "../widgets/list.ts";
import { figure, shortFigure } from "../widgets/numbers.ts";
import { bold, dim, type Line, span, spread, wrap } from "../widgets/text.ts";
import type { Detail, Pane } from "./pane.ts";

function groupName({ session }: Admin, own?: string): (text: string) => string {
  const read = freeName("group", (name) => session.config.groups.get(name)?.builtIn === false, own);
  return (text) => {
    if (text.trim().startsWith("-")) throw new Error('On a command line, a name that starts with "-" is a flag.');
    return read(text);
  };
}

export function newGroup(admin: Admin, then?: () => void): void {
  const { session } = admin;
  prompt(admin, {
    label: "Name of the new group",
    placeholder: "a group is the set of tools that one agent gets",
    read: groupName(admin),
    apply: async (name) => {
      const stage = { file: groupsFile(session.folder), plan: () => [assign(["groups", name], { tools: [] })] };
      await admin.change(`Made the group ${name}`, [stage], "Pick tools with space, or find them with /.");
      session.chosen = name;
      then?.();
    },
  });
}

export class GroupsPane implements Pane {
  readonly place = "groups";
  private readonly list: List<GroupConfig>;

  constructor(
    private readonly admin: Admin,
    private readonly toCatalogue: () => void,
  ) {
    const nameOf = ({ name }: GroupConfig): string => name;
    this.list = new List((query) => matching([...admin.session.config.groups.values()], query, nameOf), nameOf);
  }

  get actions(): Actions {
    const { admin, list } = this;
    const choose = (): void => {
      admin.session.chosen = list.current?.name ?? admin.session.chosen;
    };
    const moves = Object.entries(list.moves).map(([action, move]) => [
      action,
      () => {
        this.follow();
        move();
        choose();
      },
    ]);
    const open = (): void => {
      if (list.query) choose();
      list.filter("");
      this.toCatalogue();
    };
    return {
      ...Object.fromEntries(moves),
      open,
      filter: () => admin.open(new FilterBar(admin, list, { open })),
      back: () => list.filter(""),
      add: () => newGroup(admin, this.toCatalogue),
      rename: () => this.nameAnew("rename"),
      copy: () => this.nameAnew("copy"),
      describe: () => this.describe(),
      remove: () => this.remove(),
    };
  }

  draw(size: Size, isFocused: boolean): Line[] {
    const { session, costs } = this.admin;
    if (this.list.query) session.chosen = this.list.current?.name ?? session.chosen;
    this.follow();
    const row = ({ name, builtIn, faults }: GroupConfig, width: number): Line => {
      const label = name === session.group.name ? bold(name) : builtIn ? dim(name) : name;
      const cost = faults.length > 0 ? span(" fault", "bad") : dim(` ${shortFigure(costs.group(name)?.total)}`);
      return spread([" ", label], [cost], width);
    };
    const note = this.list.query ? [dim(`/${this.list.query}`)] : [];
    return box({ title: "1 Groups", note, isFocused }, this.list.window(inside(size), isFocused, row), size);
  }

  drawInstalled(width: number): Line[] {
    const rows = (this.admin.clients ?? []).map(({ title, groups }) => {
      const isThere = groups.includes(this.admin.session.group.name);
      return spread([title], [isThere ? span(" yes", "good") : dim(" no")], width - 4);
    });
    const lines = padded(rows.length > 0 ? rows.slice(0, 6) : [[dim(this.admin.clients ? "no client found" : "…")]]);
    return box({ title: "Installed in" }, { lines }, { width, height: lines.length + 2 });
  }

  detail(width: number, isRoomy: boolean): Detail {
    const { group, compiled } = this.admin.session;
    const { tools, resources, resourceTemplates, prompts } = compiled.lists;
    const counts = [
      plural(tools.length, "tool"),
      plural(resources.length + resourceTemplates.length, "resource"),
      plural(prompts.length, "prompt"),
    ];
    const about = group.description ? wrap(group.description, width) : [[dim("No description. e writes one.")]];
    const modes = modeLines(this.admin, width);
    const serve = [dim("Serve it: "), `mcp-proxy serve ${group.name}`];
    const lines = isRoomy ? [...about, [], [counts.join(", ")], serve, [], ...modes] : [...about.slice(0, 1), ...modes];
    const instructions = this.admin.costs.group()?.instructions;
    const note = instructions ? [dim(`with ~${figure(instructions)} of instructions`)] : undefined;
    return { title: `Group ${group.name}${group.builtIn ? " (built in)" : ""}`, lines, note };
  }

  private follow(): void {
    this.list.select(({ name }) => name === this.admin.session.group.name);
  }

  private nameAnew(op: "rename" | "copy"): void {
    const { admin } = this;
    const { name, builtIn } = admin.session.group;
    if (builtIn && op === "rename")
      return admin.say(`"${name}" is built in. c makes a copy under another name.`, "warn");
    prompt(admin, {
      label: op === "rename" ? `Rename ${name} to` : `Copy ${name} as`,
      text: op === "rename" ? name : `${name}-copy`,
      read: groupName(admin, op === "rename" ? name : undefined),
      apply: async (to) => {
        const named: GroupPlan = ({ root }) =>
          writtenGroup(root, to)?.name === undefined ? [] : [assign(["groups", to, "name"], to)];
        // Writing out the built-in group under the new name leaves the built-in one as it was.
        const edit: GroupPlan = ({ path }): Edit[] => [{ op: builtIn ? "rename" : op, path, to }];
        const users = (admin.clients ?? []).filter(({ groups }) => op === "rename" && groups.includes(name));
        const remark =
          users.length > 0 ? `${users[0]?.title} still starts the old name: i installs the new one.` : undefined;
        await admin.changeGroup(`${op === "rename" ? "Renamed" : "Copied"} ${name} to ${to}`, [edit, named], remark);
        admin.session.chosen = to;
      },
    });
  }

  private describe(): void {
    const { name, description } = this.admin.session.group;
    prompt(this.admin, {
      label: `Description of ${name}`,
      text: description,
      read: (text) => text.trim() || undefined,
      apply: (text) =>
        text === description ||
        this.admin.changeGroup(`Described ${name}`, [({ path }) => [assign([...path, "description"], text)]]),
    });
  }

  private remove(): unknown {
    const { name, builtIn } = this.admin.session.group;
    if (builtIn) return this.admin.say(`"${name}" is built in, and cannot be removed.`, "warn");
    this.admin.session.chosen = name;
    return this.admin.changeGroup(`Removed the group ${name}`, [({ path }) => [assign(path, undefined)]]);
  }
}
