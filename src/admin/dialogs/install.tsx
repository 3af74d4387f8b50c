import { type ReactNode, useMemo, useState } from "react";
import { quote } from "shlex";
import { applyInstall } from "../../config/clients/apply-install.ts";
import type { ClientScope } from "../../config/clients/files.ts";
import type { InstallPlan } from "../../config/clients/install.ts";
import { CLIENTS, type ClientApp } from "../../config/clients/table.ts";
import { applyUninstall, isNothingToUndo, planUninstall } from "../../config/clients/uninstall.ts";
import { selectGroups } from "../../config/select-groups.ts";
import { TOPICS } from "../../protocol/catalog.ts";
import { describeItems, type InstallReview, reviewInstall } from "../../reports/install.ts";
import { explain } from "../../system/error.ts";
import { listSome, plural } from "../../system/printable.ts";
import { Dialog } from "../components/dialog.tsx";
import { shortenPath } from "../components/figures.ts";
import { useAdmin, useClose } from "../components/hooks.ts";
import { Checkbox } from "../components/marks.tsx";
import { ScrollView } from "../components/scroll-view.tsx";
import { Cell, Text, type Tone, toRows, wrapText } from "../components/text.tsx";
import type { Admin, StatusTone } from "../state/admin.ts";
import { listStaying } from "../state/servers.ts";

/** The dialog's keys, for the command's flags that a review names. */
const KEYS_FOR_FLAGS: [RegExp, string][] = [
  [/--per-backend/g, "per-backend entries (b)"],
  [/--replace/g, "space"],
  [/(?:--exposure|"exposure":) "?(\w+)"?/g, "$1 mode (m in the workspace)"],
  [/Name a --scope/g, "Choose a scope with p"],
  [/(Add|Leave out) that flag/g, "Press b"],
];

function nameKeys(text: string): string {
  return KEYS_FOR_FLAGS.reduce((named, [flag, key]) => named.replace(flag, key), text);
}

/** Opens the dialog with the likeliest client first. Throws if the group cannot be served. */
export async function openInstall(admin: Admin): Promise<void> {
  const { config, group, compiled } = admin.session;
  selectGroups(config, [group.name]);
  // What the agent would lose is known only once the servers have listed their tools.
  await admin.keys.waitForLists("tools", ({ config: { name } }) => compiled.servers.includes(name));
  await admin.findClients();
  const rank = ({ id }: ClientApp): number => {
    const found = admin.clients?.find((client) => client.id === id);
    const startsItsServers = found?.direct.some((server) => compiled.servers.includes(server));
    return [id === admin.importedFrom, found?.groups.length, startsItsServers, found, true].findIndex(Boolean);
  };
  admin.open("dialog", <InstallDialog group={group.name} clients={CLIENTS.toSorted((a, b) => rank(a) - rank(b))} />);
}

/** What an install would write, for one client at a time. */
function InstallDialog({ group, clients }: { group: string; clients: ClientApp[] }): ReactNode {
  const admin = useAdmin();
  const close = useClose();
  const [index, setIndex] = useState(0);
  // These two are undefined until the user chooses.
  const [scope, setScope] = useState<ClientScope>();
  const [chosePerBackend, setPerBackend] = useState<boolean>();
  const [replace, setReplace] = useState(true);
  const client = clients[index] as ClientApp;
  const found = admin.clients?.find(({ id }) => id === client.id);
  const perBackend = chosePerBackend ?? found?.perBackend.includes(group) ?? false;
  const { config, compiled, catalogs, runtime, location } = admin.session;
  const preview = useMemo((): InstallReview | string => {
    try {
      return reviewInstall({ config, groups: [group], client, scope, replace, perBackend }, runtime);
    } catch (error) {
      return explain(error);
    }
  }, [config, catalogs, runtime, group, client, scope, replace, perBackend]);
  const plan = typeof preview === "string" ? undefined : preview.plan;

  const switchClient = (steps: number): void => {
    setIndex((index + steps + clients.length) % clients.length);
    setScope(undefined);
    setPerBackend(undefined);
  };
  const switchScope = (): void => {
    const now = plan?.target.scope ?? scope;
    setScope(now === "user" ? "project" : now === "project" && client.hasLocalScope ? "local" : "user");
  };
  const finish = async (message: string, tone: StatusTone = "good"): Promise<void> => {
    await admin.findClients();
    close();
    admin.say(message, tone);
  };
  const install = async (chosen: InstallPlan): Promise<void> => {
    const backup = await applyInstall(chosen);
    const { length } = chosen.placement.replaced;
    const instead = length > 0 ? `, in place of ${plural(length, "server")}` : "";
    await finish(`Installed ${group} in ${client.title}${instead}${backup ? ", after a backup" : ""}. Restart it.`);
  };
  const uninstall = async (): Promise<void> => {
    const undo = planUninstall([group], client, scope, location);
    if (isNothingToUndo(undo)) return admin.say(`It is not in ${shortenPath(undo.target.path)}.`, "warn");
    await applyUninstall(undo);
    const restored = undo.restored.length > 0 ? `, and put back ${undo.restored.join(", ")}` : "";
    const done = `Took ${group} out of ${client.title}${restored}.`;
    const cure = `Rename that one, and run: mcp-proxy uninstall ${quote(group)} --client ${client.id}`;
    const warnings = undo.dropped.map((sentence) => `Not carried back: ${sentence}`);
    if (undo.blocked.length > 0)
      warnings.unshift(`${undo.blocked.join(", ")} was not put back, because another entry has its name. ${cure}`);
    await finish([done, ...warnings].join(" "), warnings.length > 0 ? "warn" : undefined);
  };
  const actions = {
    nextClient: () => switchClient(1),
    previousClient: () => switchClient(-1),
    scope: client.projectFiles.length > 0 ? switchScope : undefined,
    perBackend: () => setPerBackend(!perBackend),
    toggle: plan?.direct.length || !replace ? () => setReplace(!replace) : undefined,
    remove: found?.groups.includes(group) ? uninstall : undefined,
    ...(plan && {
      apply: () => (plan.conflict ? admin.say("Nothing was installed. See the ✗ above.", "warn") : install(plan)),
      force:
        plan.conflict && !plan.clash
          ? () => install({ ...plan, request: { ...plan.request, force: true } })
          : undefined,
    }),
  };
  const others = found ? listStaying(found, compiled.servers) : [];
  const perCaller = compiled.servers.filter((server) => config.backends.get(server)?.perCaller);
  const cautions = [
    ...(found ? [] : [`${client.title} was not found on this machine.`]),
    ...(compiled.tools.size === 0 ? ["The group has no tools."] : []),
    ...(perCaller.length > 0
      ? [`${listSome(perCaller)} will give it no tools: only the HTTP service gets a caller's header.`]
      : []),
    ...(others.length > 0 ? [`${client.title} goes on starting ${listSome(others)} directly, beside the group.`] : []),
  ];
  const firstTab = Math.max(0, index - 1);
  const title = `Install ${group}${perBackend ? ", with an entry for each backend" : ""}`;
  return (
    <Dialog title={title} width={100} place="install" actions={actions}>
      <Cell paddingX={1} marginBottom={1}>
        {firstTab > 0 && <Text tone="dim">…</Text>}
        {clients.slice(firstTab).map(({ id, title: name }) => (
          <Text
            key={id}
            tone={id === client.id ? "title" : admin.clients?.some((each) => each.id === id) ? "plain" : "dim"}
          >
            {id === client.id ? `[${name}]` : ` ${name} `}
          </Text>
        ))}
      </Cell>
      <ScrollView key={`${index} ${replace} ${perBackend}`}>
        {(width) =>
          typeof preview === "string"
            ? toRows(`✗ ${nameKeys(preview)}`, width, "bad")
            : toReviewRows(preview, cautions, width)
        }
      </ScrollView>
    </Dialog>
  );
}

/** What stops the install, and the ways to go on. */
function describeConflict({ conflict, clash, obstacles, request }: InstallPlan): string[] {
  if (clash || !conflict) return clash ? [`✗ ${explain(clash)}\n`] : [];
  const ways = [
    ...(request.perBackend ? [] : ["b      keeps each entry's name, scope, rules and settings"]),
    ...(request.replace ? ["space  leaves the direct entries in"] : []),
    "f      installs all the same",
  ];
  return [`✗ This cannot be carried over:\n  ${obstacles.join("\n  ")}\n\n${ways.join("\n")}\n`];
}

function toReviewRows(review: InstallReview, cautions: string[], width: number): ReactNode[] {
  const { plan, losses, gains, advice } = review;
  const { replace } = plan.request;
  const say = (texts: string[], tone?: Tone): ReactNode[] =>
    texts.flatMap((text) => toRows(nameKeys(text), width, tone));
  const replaced = losses.filter((_, i) => plan.placement.replaced.some((entry) => entry === plan.direct[i]));
  const nameWidth = Math.min(24, Math.max(0, ...losses.map(({ entry }) => entry.length)));
  const direct = losses.map((loss) => {
    const isReplaced = replaced.includes(loss);
    const counts = TOPICS.flatMap((topic) =>
      loss[topic]?.length ? plural(loss[topic].length, topic.slice(0, -1)) : [],
    );
    const effect = loss.tools ? `the agent loses ${counts.join(", ") || "nothing"}` : "its tools are not known";
    return (
      <>
        <Checkbox state={isReplaced ? "x" : " "} />
        <Cell width={nameWidth} marginRight={2}>
          {loss.entry}
        </Cell>
        <Cell grow tone="dim">
          {isReplaced ? effect : "stays, with all its tools"}
        </Cell>
      </>
    );
  });
  const offer = replace
    ? "The group takes the place of these entries, until you uninstall it."
    : "The agent also sees these directly. space takes them out.";
  // The warning that the client also starts these servers would repeat the offer above.
  const warnings = [...cautions, ...review.warnings.filter((warning) => !warning.includes(" also starts "))];
  const diff = plan.diff.flatMap((line) => {
    const tone = line.startsWith("+") ? "good" : line.startsWith("-") ? "bad" : "dim";
    return wrapText(line.slice(1), width - 1).map((row) => <Text tone={tone}>{line.charAt(0) + row}</Text>);
  });
  const notes = [
    ...(direct.length > 0 ? [...toRows(offer, width), ...direct] : []),
    ...say(gains.map((gain) => `From ${gain.backend} the agent gains ${describeItems(gain)}.`)),
    ...say(
      warnings.map((warning) => `! ${warning}`),
      "warn",
    ),
    ...say(advice, "dim"),
    ...replaced.flatMap((loss) =>
      describeItems(loss) ? toRows(`Lost from ${loss.entry}: ${describeItems(loss)}.`, width, "dim") : [],
    ),
  ];
  return [
    ...say(describeConflict(plan), "bad"),
    ...(notes.length > 0 ? [...notes, null] : []),
    ...toRows(shortenPath(plan.target.path), width, "bold"),
    ...(plan.isUnchanged ? toRows("It is installed already, and nothing would change.", width, "dim") : diff),
  ];
}
