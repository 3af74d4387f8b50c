import type { Admin, Layer } from "../admin.ts";
import type { Actions, Place } from "../keymap.ts";
import { memo } from "../memo.ts";
import { headline, unsavedMark } from "../screens/header.ts";
import { FilterBar } from "../sheets/filter-bar.ts";
import { beside, box, inside, type Size } from "../widgets/box.ts";
import { List, matching, Scroll } from "../widgets/list.ts";
import { figure } from "../widgets/numbers.ts";
import { bold, dim, type Line, span } from "../widgets/text.ts";
import { drawLine, type EditorLine, editorLines, FIELDS, headings, shownAs } from "./lines.ts";
import { parameterActions } from "./parameter-prompts.ts";
import { agentPreview, BackendPreview } from "./previews.ts";
import type { Subject } from "./subject.ts";
import { describeTool, editExpression, editSchema, pinTool, renameTool, setField } from "./tool-prompts.ts";
import { editSample, tryTool } from "./trial.ts";

const SIDE_BY_SIDE_FROM = 80;

function nameOf(line: EditorLine): string {
  return "field" in line ? FIELDS[line.field] : line.parameter.name;
}

/** One tool: its name, prose and parameters, over previews of both sides of the proxy. */
export class ToolEditor implements Layer {
  readonly places: Place[] = ["editor", "moving", "everywhere"];
  private readonly group: string;
  private readonly list: List<EditorLine>;
  private readonly backend: BackendPreview;
  private readonly scrolls = [new Scroll(), new Scroll()] as const;
  /** The form, the agent's preview or the backend's. */
  private focus = 0;

  constructor(
    private readonly admin: Admin,
    private readonly subject: Subject,
  ) {
    this.group = admin.session.group.name;
    const lines = memo(editorLines);
    const idOf = (line: EditorLine): string => `${"field" in line} ${nameOf(line)}`;
    this.list = new List((query) => matching(lines(subject.shape, subject.original.inputSchema), query, nameOf), idOf);
    this.backend = new BackendPreview(subject);
  }

  get isStale(): boolean {
    const { group, catalogs } = this.admin.session;
    return group.name !== this.group || !catalogs.has(this.subject.row.server);
  }

  get actions(): Actions {
    const { admin, subject, list } = this;
    const scroll = this.scrolls[this.focus - 1];
    const back = (): void => {
      if (this.focus > 0) this.focus = 0;
      else if (list.query) list.filter("");
      else admin.close(this);
    };
    const goTo = (pane: number) => (): void => {
      this.focus = pane % 3;
    };
    return {
      back,
      nextPane: goTo(this.focus + 1),
      previousPane: goTo(this.focus + 2),
      formPane: goTo(0),
      agentPane: goTo(1),
      backendPane: goTo(2),
      try: () => tryTool(subject),
      sample: () => editSample(subject),
      mapArguments: () => editExpression(subject, "argumentMapping"),
      mapResult: () => editExpression(subject, "resultMapping"),
      schema: () => editSchema(subject),
      pin: () => pinTool(subject),
      ...(scroll?.moves ?? {
        ...list.moves,
        ...this.lineActions(),
        filter: () => admin.open(new FilterBar(admin, list)),
      }),
    };
  }

  draw({ width, height }: Size): Line[] {
    const body = height - 2;
    const isNarrow = width < SIDE_BY_SIDE_FROM;
    const rows = this.list.items.length + 3;
    const high =
      this.focus > 0
        ? Math.min(rows, 6, body - 3)
        : Math.min(rows, Math.max(4, Math.min(body - 7, Math.round(body * 0.64))));
    const low = body - high;
    const half = width >> 1;
    const previews = isNarrow
      ? this.drawPreview(this.focus === 2 ? 1 : 0, { width, height: low })
      : beside(
          this.drawPreview(0, { width: half, height: low }),
          this.drawPreview(1, { width: width - half, height: low }),
        );
    return [this.header(width), ...this.drawForm({ width, height: high }), ...previews, this.notice()];
  }

  private lineActions(): Actions {
    const { subject } = this;
    const line = this.list.current;
    if (!line) return {};
    if ("parameter" in line) return parameterActions(subject, line.parameter);
    const { field } = line;
    const [rename, describe] = [(): void => renameTool(subject), (): void => describeTool(subject)];
    const open = (): void => {
      if (field === "argumentMapping" || field === "resultMapping") editExpression(subject, field);
      else ({ name: rename, description: describe, inputSchema: () => editSchema(subject) })[field]();
    };
    return {
      open,
      rename,
      describe,
      reset: () => subject.change(`Reset the ${FIELDS[field]}`, setField(field, undefined)),
    };
  }

  private header(width: number): Line {
    const { admin, subject } = this;
    const { costs, session } = admin;
    const { row, shape, original } = subject;
    const [before, after] = [costs.original(original), costs.preview(row.id, shape.definition)];
    const tool = [dim(`tool ${before === after ? "" : `${figure(before)} → `}`), bold(`~${figure(after)}`)];
    const group = [dim("   group "), bold(`~${figure(costs.group()?.total)}`)];
    const left = [
      span(` ${session.group.name}`, "title"),
      dim(" › "),
      bold(shape.definition.name),
      ...unsavedMark(admin),
    ];
    return headline(left, [[...tool, ...group, dim(" tokens")], [...tool, ...group], tool], width);
  }

  private notice(): Line {
    const { shape, isPicked } = this.subject;
    const problem = shape.entry.fault ?? shape.problems[0]?.message;
    if (problem) return [span(` ✗ ${problem}`, "bad")];
    return [
      dim(
        isPicked
          ? " esc goes back to the catalogue."
          : " This tool is not picked. Changing it picks it; esc goes back.",
      ),
    ];
  }

  private drawForm(size: Size): Line[] {
    const { subject, list } = this;
    const { width, height } = inside(size);
    const names = list.items.map((line) => ("parameter" in line ? line.parameter.name.length + 2 : 0));
    const column = Math.min(26, width >> 2, Math.max(10, ...names));
    const isFocused = this.focus === 0;
    const shown = list.window({ width, height: Math.max(1, height - 1) }, isFocused, (line, room) =>
      drawLine(subject, line, column, room),
    );
    const first = list.items.findIndex((line) => "parameter" in line);
    const heading = first < 0 ? [dim(list.query ? "" : "      It takes no parameters.")] : headings(column, width - 2);
    const lines = shown.lines.toSpliced(first < 0 ? Infinity : Math.max(0, first - (shown.top ?? 0)), 0, heading);
    const note = list.query ? [span(`/${list.query}`, "warn")] : [];
    const title = `Tool ${subject.row.server}/${subject.row.key}`;
    return box({ title, note, isFocused }, { lines, top: shown.top, total: list.items.length + 1 }, size);
  }

  private drawPreview(side: 0 | 1, size: Size): Line[] {
    const { subject } = this;
    const line = this.list.current;
    const current = line && "parameter" in line ? line.parameter.name : undefined;
    const isFocused = this.focus === side + 1;
    const { width, height } = inside(size);
    const { lines, marked } =
      side === 0
        ? agentPreview(subject.shape, current && shownAs(subject, current), width - 2, isFocused || height > 14)
        : this.backend.draw(current, width - 2);
    const scroll = this.scrolls[side];
    if (!isFocused) scroll.top = 0;
    const trim =
      side === 0 ? { title: "Agent sees" } : { title: "Backend gets (sample call)", note: this.backend.verdict };
    return box({ ...trim, isFocused }, scroll.window(lines, height, isFocused ? -1 : marked), size);
  }
}
