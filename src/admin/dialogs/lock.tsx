import { type ReactNode, useCallback } from "react";
import stringWidth from "string-width";
import type { UnavailableTool } from "../../groups/group.ts";
import { acceptLock, type LockChange, reviewLock } from "../../reports/lock-diff.ts";
import { listSome, plural, toPlainText } from "../../system/printable.ts";
import { Dialog } from "../components/dialog.tsx";
import { useAdmin, useClose } from "../components/hooks.ts";
import { ScrollView } from "../components/scroll-view.tsx";
import { Cell, Text, toRows } from "../components/text.tsx";
import type { Admin } from "../state/admin.ts";
import { save } from "./save.ts";

/** The brackets tell added words from removed ones without colour. */
const WORD_STYLES = {
  same: ["", "", "plain"],
  added: ["{+", "+}", "good"],
  removed: ["[-", "-]", "bad"],
} as const;

/** Shows what changed since the group was locked. Accepting locks exactly the definitions that were shown. */
export function openLock(admin: Admin): void {
  const { config, catalogs, group, compiled, runtime, savedName } = admin.session;
  const listings = { config, catalogOf: (server: string) => catalogs.get(server) };
  const changes = savedName === undefined ? undefined : reviewLock(listings, { ...group, name: savedName });
  const unlisted = compiled.servers.filter((server) => !catalogs.get(server));
  const accept = async (): Promise<void> => {
    if (!changes && unlisted.length > 0)
      throw new Error(`There is no list from ${unlisted.join(", ")} to lock: see the servers pane.`);
    const count = await acceptLock(listings, group);
    runtime.loadLocks();
    admin.say(`Locked ${plural(count, "tool")} of ${group.name}.`, "good");
  };
  admin.open("dialog", <LockDialog group={group.name} changes={changes} accept={accept} />);
}

/** A group with no lock of its own may still be under another's, such as that of its old name after a rename by hand. */
function explainUnlocked(group: string, withheld: UnavailableTool[]): string {
  const state =
    withheld.length > 0
      ? `${group} has no lock of its own, but another lock withholds ${listSome(withheld.map(({ name }) => name))}. Locking it accepts that change unseen.\n\n${withheld[0]?.message}`
      : `${group} is not locked. A lock records its tools as they are now, and withholds any that a server changes later, until you accept the change here.`;
  return `${state}\n\na saves the draft, and locks the group.`;
}

/** `changes` is undefined for a group that has no lock. */
function LockDialog({
  group,
  changes,
  accept,
}: {
  group: string;
  changes?: LockChange[];
  accept(): Promise<void>;
}): ReactNode {
  const admin = useAdmin();
  const close = useClose();
  const { rowStatus } = admin.session;
  const apply = (): Promise<void> => {
    close();
    return save(admin, accept);
  };
  const makeRows = useCallback(
    (width: number) => {
      if (changes?.length) return changes.flatMap((change) => toChangeRows(change, width)).slice(0, -1);
      const text = changes
        ? `Nothing has changed since ${group} was locked.`
        : explainUnlocked(group, rowStatus.withheld);
      return toRows(`\n${text}\n`, width);
    },
    [group, changes, rowStatus],
  );
  return (
    <Dialog
      title={`Lock of ${group}`}
      width={changes?.length ? 116 : 70}
      place="review"
      actions={changes?.length === 0 ? {} : { apply }}
    >
      <ScrollView>{makeRows}</ScrollView>
    </Dialog>
  );
}

function toChangeRows({ server, tool, kind, fields }: LockChange, width: number): ReactNode[] {
  return [
    <Text>
      <Text tone="bold">{tool === undefined ? `The instructions of ${server}` : `${server}/${tool}`}</Text>{" "}
      <Text tone="warn">{{ changed: "changed", added: "is new", removed: "is gone" }[kind]}</Text>
    </Text>,
    ...fields.flatMap(({ path, words }) => [
      <Cell marginLeft={2} grow tone="dim">
        {path}
      </Cell>,
      ...wrapWords(words, width - 4).map((row) => (
        <Cell marginLeft={4} grow>
          {row}
        </Cell>
      )),
    ]),
    null,
  ];
}

/** Unlike `wrapText`, this leaves nothing out however long the text is, since the user accepts all of it. */
function wrapWords(words: LockChange["fields"][number]["words"], width: number): ReactNode[][] {
  const rows: ReactNode[][] = [[]];
  const piecePattern = new RegExp(`\\n|\\S{1,${width >> 1}}|\\s`, "gu");
  let used = 0;
  for (const { kind, text } of words) {
    const [open, close, tone] = WORD_STYLES[kind];
    for (const piece of toPlainText(open + text + close).match(piecePattern) ?? []) {
      const cells = Math.max(1, stringWidth(piece));
      if (piece === "\n" || used + cells > width) {
        rows.push([]);
        used = 0;
      }
      if (piece === "\n") continue;
      rows.at(-1)?.push(
        <Text key={used} tone={tone}>
          {piece}
        </Text>,
      );
      used += cells;
    }
  }
  return rows;
}
