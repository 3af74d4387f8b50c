import { listTextsAt, readTextAt } from "../../../config/edits.ts";
import { findWrittenGroup } from "../../../config/group-edits.ts";
import type { JsonPath } from "../../../config/jsonc.ts";
import type { GroupConfig, ToolEntry } from "../../../config/model.ts";
import { locateGroupsFile } from "../../../config/sources.ts";
import type { JsonObject } from "../../../system/json.ts";
import { applyStages, type FileTexts } from "../draft/draft.ts";
import { type GroupPlan, groupStages, listOf } from "../draft/entries.ts";
import { rootOf } from "../draft/merge.ts";

/**
 * The draft with no group but one, and in it only the entries that apply to one tool. Previews are made from it, so that
 * their speed does not depend on the size of the group.
 */
export class ToolExcerpt {
  private constructor(
    readonly texts: FileTexts,
    private readonly group: Pick<GroupConfig, "name" | "dir" | "builtIn">,
  ) {}

  static cut(texts: FileTexts, { name, dir }: GroupConfig, entries: ToolEntry[]): ToolExcerpt {
    const file = locateGroupsFile(dir);
    const paths = [...new Set(entries)].flatMap(({ place }) => (place.file === file ? [place.path] : []));
    const text = `{"groups":{${JSON.stringify(name)}:{"tools":[${listTextsAt(texts[file] ?? "", paths).join(",")}]}}}`;
    return new ToolExcerpt({ ...texts, [file]: text }, { name, dir, builtIn: false });
  }

  /** The tool's own entry, which is the last. */
  get entry(): JsonObject | undefined {
    return this.entries.at(-1);
  }

  /** The text at a path inside the tool's own entry. */
  textAt(path: JsonPath): string | undefined {
    return readTextAt(this.text, ["groups", this.group.name, "tools", this.entries.length - 1, ...path]);
  }

  /** Gives the very same excerpt when the plan changes nothing. */
  apply(plan: GroupPlan): ToolExcerpt {
    const texts = applyStages(this.texts, groupStages(this.group, [plan]));
    return texts === this.texts ? this : new ToolExcerpt(texts, this.group);
  }

  private get text(): string {
    return this.texts[locateGroupsFile(this.group.dir)] ?? "";
  }

  private get entries(): JsonObject[] {
    return listOf(findWrittenGroup(rootOf(this.text), this.group.name) ?? {}, "tools") as JsonObject[];
  }
}
