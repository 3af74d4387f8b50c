import { homedir } from "node:os";
import { Box } from "ink";
import { type ReactNode, useState } from "react";
import type { ImportCandidate, ImportPlan, ImportRoots } from "../../config/clients/import.ts";
import { locateBackendsFile, locateGroupsFile } from "../../config/sources.ts";
import { plural } from "../../system/printable.ts";
import { Dialog } from "../components/dialog.tsx";
import { shortenPath } from "../components/figures.ts";
import { useAdmin, useClose, useScreenSize } from "../components/hooks.ts";
import { List } from "../components/list.tsx";
import { Checkbox } from "../components/marks.tsx";
import { Cell } from "../components/text.tsx";
import { findMatches, useList } from "../components/use-list.ts";
import type { Admin } from "../state/admin.ts";
import { addGroup } from "./group-prompts.ts";
import { prompt } from "./prompt.tsx";
import { addServer } from "./server.tsx";

type OnAdded = (server: string) => void;

/** Looks for servers in the named files, or in every client. `onAdded` gets the name of the first one that comes in. */
export async function openImport(admin: Admin, onAdded?: OnAdded, sources: string[] = []): Promise<void> {
  const { ENVIRONMENT_NOTE, findImports } = await import("../../config/clients/import.ts");
  const plan = findImports(sources, admin.session.location, readRoots(admin));
  admin.open("dialog", <ImportDialog plan={plan} defaultNote={ENVIRONMENT_NOTE} onAdded={onAdded} />);
}

function readRoots({ session }: Admin): ImportRoots {
  return {
    backends: session.root(locateBackendsFile(session.folder)),
    groups: session.root(locateGroupsFile(session.folder)),
  };
}

/** The first servers need a group to be of use. */
function askForFirstGroup(admin: Admin): void {
  const { groups, backends } = admin.session.config;
  if (backends.size > 0 && [...groups.values()].every((group) => group.builtIn)) addGroup(admin);
}

function askForFile(admin: Admin, apply: (path: string) => unknown): void {
  prompt(admin, {
    label: "File to import from",
    read: (text) => {
      if (!text.trim()) throw new Error("Type a file's path, or a client's name.");
      return text.trim().replace(/^~(?=\/)/, homedir());
    },
    apply,
  });
}

async function importServers(admin: Admin, plan: ImportPlan, chosen: ImportCandidate[]): Promise<void> {
  const { planImportEdits } = await import("../../config/clients/import-edits.ts");
  const { backends, groups, groupNames, notes } = planImportEdits(plan, chosen, readRoots(admin));
  const { folder } = admin.session;
  const stages = [
    { file: locateBackendsFile(folder), plan: () => backends },
    { file: locateGroupsFile(folder), plan: () => groups },
  ];
  const also = groupNames.length > 0 ? ` and ${plural(groupNames.length, "group")}` : "";
  await admin.change(`Imported ${plural(chosen.length, "server")}${also}`, stages, notes.join(" "));
  admin.importedFrom = chosen[0]?.origin.id;
  admin.runInBackground(admin.findClients());
}

function canImport({ status }: ImportCandidate): boolean {
  return status === "new" || status === "taken";
}

interface ImportDialogProps {
  plan: ImportPlan;
  defaultNote: string;
  onAdded?: OnAdded;
}

/** The servers that clients have. None is started until it is imported. */
function ImportDialog({ plan, defaultNote, onAdded }: ImportDialogProps): ReactNode {
  const admin = useAdmin();
  const close = useClose();
  const { rows } = useScreenSize();
  const candidates = plan.candidates.filter(({ status }) => status !== "present");
  const [ticked, setTicked] = useState(() => candidates.filter(({ status }) => status === "new"));
  const filter = useState("");
  const items = findMatches(candidates, filter[0], ({ name, origin }) => `${name} ${origin.dialect.title}`);
  const list = useList({ items, idOf: (candidate) => candidate, filter });
  const { current } = list;

  const flip = (some: ImportCandidate[]): void => {
    const wanted = some.filter(canImport);
    const isTicking = wanted.some((each) => !ticked.includes(each));
    setTicked(candidates.filter((each) => (wanted.includes(each) ? isTicking : ticked.includes(each))));
  };
  const finish = (server: string): void => {
    onAdded?.(server);
    askForFirstGroup(admin);
  };
  const apply = async (): Promise<void> => {
    if (!ticked[0]) return admin.say("Nothing is ticked. space ticks a server.", "warn");
    await importServers(admin, plan, ticked);
    close();
    finish(ticked[0].name);
  };
  const actions = {
    ...(candidates.length > 0 && list.actions),
    ...(current && {
      apply,
      toggle: () => {
        flip([current]);
        list.move(1);
      },
      toggleAll: () => flip(items),
    }),
    add: () => {
      close();
      addServer(admin, finish);
    },
    fromFile: () => askForFile(admin, (path) => openImport(admin, onAdded, [path]).then(close)),
  };

  const nothingFound =
    plan.candidates.length > 0
      ? "All the servers in your clients are here already."
      : "No MCP servers were found in your clients.";
  const nameWidth = Math.min(24, Math.max(0, ...items.map(({ name }) => name.length)) + 2);
  return (
    <Dialog title="Add servers" width={100} place="import" actions={actions}>
      {candidates.length === 0 ? (
        <Cell
          padding={1}
          wrap="wrap"
        >{`${nothingFound}\n\nn  adds one by its command or URL\nf  imports from a file`}</Cell>
      ) : (
        <>
          <Cell paddingX={1} marginBottom={1} wrap="wrap">
            {`Found ${plural(candidates.length, "server")}. Enter imports the ${ticked.length} ticked and starts them.`}
          </Cell>
          <List list={list} empty={`No server matches "${list.query}".`}>
            {(candidate) => (
              <>
                <Checkbox state={ticked.includes(candidate) ? "x" : canImport(candidate) ? " " : "-"} />
                <Cell width={nameWidth} paddingRight={1}>
                  {candidate.name}
                </Cell>
                {/* Commands tend to start alike, and to differ at their end. */}
                <Cell grow tone="dim" wrap="truncate-start">
                  {candidate.display || "cannot be imported"}
                </Cell>
                <Cell marginLeft={2} tone="accent">
                  {candidate.origin.dialect.title}
                </Cell>
              </>
            )}
          </List>
        </>
      )}
      {current && rows >= 18 && <CandidateNotes candidate={current} defaultNote={defaultNote} />}
      {plan.faults.length > 0 && (
        <Cell paddingX={1} maxHeight={4} overflowY="hidden" tone="warn" wrap="wrap">
          {plan.faults.map((fault) => `✗ ${fault}`).join("\n")}
        </Cell>
      )}
    </Dialog>
  );
}

function CandidateNotes({ candidate, defaultNote }: { candidate: ImportCandidate; defaultNote: string }): ReactNode {
  const { status, originalName, notes, origin } = candidate;
  const clash = status === "taken" ? [`A different server is named ${originalName} already.`] : [];
  return (
    <Box flexDirection="column" flexShrink={0} marginTop={1} paddingX={1} height={4} overflowY="hidden">
      <Cell tone="dim" wrap="truncate-start">
        {shortenPath(origin.path)}
      </Cell>
      <Cell tone="dim" wrap="wrap">
        {[...clash, ...notes].join(" ") || defaultNote}
      </Cell>
    </Box>
  );
}
