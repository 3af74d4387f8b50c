import { Box } from "ink";
import { type ReactNode, useState } from "react";
import { plural } from "../../../system/printable.ts";
import { Breadcrumb, Header, Notice } from "../../components/bars.tsx";
import { formatFigure, formatSaving, formatShortFigure } from "../../components/figures.ts";
import { useAdmin, useKeys, useScreenSize } from "../../components/hooks.ts";
import { Cell, Text } from "../../components/text.tsx";
import { cycle } from "../../components/use-list.ts";
import { GroupSettingsDialog } from "../../dialogs/group-settings.tsx";
import { ModesDialog } from "../../dialogs/modes.tsx";
import { listProblems, ProblemsDialog } from "../../dialogs/problems.tsx";
import { offerSuggestion } from "../../dialogs/suggestion.ts";
import type { Admin } from "../../state/admin.ts";
import { listStaying } from "../../state/servers.ts";
import { CataloguePane, useCatalogue } from "./catalogue-pane.tsx";
import { GroupPreview, GroupsPane, InstalledPane } from "./groups-pane.tsx";
import { RowPreview } from "./row-preview.tsx";
import { ServerPreview, ServersPane, useServerList } from "./servers-pane.tsx";

const PANES = ["groups", "servers", "catalogue", "preview"] as const;
const TABS = { groups: "1 Groups", servers: "2 Servers", catalogue: "3 Catalogue", preview: "Preview" };
type WorkspacePane = (typeof PANES)[number];

/** Groups, servers and the catalogue, with a preview of whichever row is current. */
export function Workspace(): ReactNode {
  const admin = useAdmin();
  const { columns, rows } = useScreenSize();
  const [focus, setFocus] = useState<WorkspacePane>("catalogue");
  /** The list that had the focus last, whose row the preview shows. */
  const [previewed, setPreviewed] = useState<WorkspacePane>("catalogue");
  const servers = useServerList();
  const catalogue = useCatalogue();

  const goTo = (pane: WorkspacePane): void => {
    setFocus(pane);
    if (pane !== "preview") setPreviewed(pane);
  };
  const step = (by: number): void => goTo(cycle(PANES, focus, by));
  const isInPreview = focus === "preview";
  useKeys({
    places: ["workspace", "moving", "everywhere"],
    actions: {
      groupsPane: () => goTo("groups"),
      serversPane: () => goTo("servers"),
      cataloguePane: () => goTo("catalogue"),
      nextPane: () => step(1),
      previousPane: () => step(-1),
      leftPane: () => goTo(isInPreview ? previewed : "groups"),
      rightPane: () => goTo(focus === "groups" || focus === "servers" ? "catalogue" : "preview"),
      settings: () => admin.open("dialog", <GroupSettingsDialog />),
      modes: () => admin.open("dialog", <ModesDialog />),
      suggest: () => offerSuggestion(admin),
      review: async () => (await import("../../dialogs/lock.tsx")).openLock(admin),
      calls: async () => (await import("../calls.tsx")).openCalls(admin),
      problems: () => admin.open("dialog", <ProblemsDialog />),
      ...(isInPreview && { back: () => goTo(previewed) }),
    },
  });

  const isNarrow = columns < 80;
  const isWide = columns >= 110;
  const preview = { isFocused: isInPreview, isRoomy: isNarrow || isWide || isInPreview };
  const panes = {
    groups: <GroupsPane isFocused={focus === "groups"} onOpen={() => goTo("catalogue")} />,
    servers: <ServersPane isFocused={focus === "servers"} list={servers} />,
    catalogue: <CataloguePane isFocused={focus === "catalogue"} catalogue={catalogue} />,
    preview:
      previewed === "groups" ? (
        <GroupPreview {...preview} />
      ) : previewed === "servers" ? (
        <ServerPreview {...preview} backend={servers.current} />
      ) : (
        <RowPreview {...preview} row={catalogue.list.current} topic={catalogue.view.topic} />
      ),
  };
  const groupRows = Math.max(3, admin.session.config.groups.size);
  return (
    <>
      <WorkspaceHeader />
      {isNarrow ? (
        <>
          <Cell paddingX={1}>
            {PANES.map((pane) => (
              <Text key={pane} tone={pane === focus ? "title" : "dim"}>
                {pane === focus ? `[${TABS[pane]}]` : ` ${TABS[pane]} `}
              </Text>
            ))}
          </Cell>
          {panes[focus]}
        </>
      ) : (
        <Box flexGrow={1} flexBasis={0}>
          <Box flexDirection="column" flexShrink={0} width={columns >= 160 ? 32 : 22}>
            <Box flexDirection="column" height={groupRows + 2} maxHeight={(rows >> 1) - 2}>
              {panes.groups}
            </Box>
            {panes.servers}
            {isWide && rows >= 27 && <InstalledPane />}
          </Box>
          <Box flexDirection={isWide ? "row" : "column"} flexGrow={1} flexBasis={0}>
            {panes.catalogue}
            <Box
              flexDirection="column"
              flexShrink={0}
              {...(isWide
                ? { width: Math.floor(columns * 0.3) }
                : { height: Math.floor(rows * (isInPreview ? 0.6 : 0.3)) })}
            >
              {panes.preview}
            </Box>
          </Box>
        </Box>
      )}
      <WorkspaceNotice />
    </>
  );
}

/**
 * The tokens of the servers that an agent gets beside the group, because its client starts them too. Before an install
 * they are those that it would leave in place. Of several clients, the one with the most counts.
 */
function countDirectTokens({
  clients,
  installedIn,
  costs,
  session: { compiled, catalogs },
}: Admin): number | undefined {
  if (!clients) return undefined;
  const staying =
    installedIn.length > 0
      ? installedIn.map(({ direct }) => direct)
      : clients.map((client) => listStaying(client, compiled.servers));
  const sumTokens = (servers: string[]): number =>
    servers.reduce((sum, server) => sum + (costs.catalog(catalogs.get(server)) ?? 0), 0);
  return Math.max(0, ...staying.map(sumTokens));
}

/** The group, and what it costs beside all that the backends offer. */
function WorkspaceHeader(): ReactNode {
  const admin = useAdmin();
  const { session, costs } = admin;
  const { columns } = useScreenSize();
  const { group, compiled, catalogs, location } = session;
  const offered = [...catalogs.values()].reduce(
    (sum, catalog) => sum + (catalog?.tools.length ?? 0),
    group.scripts.length,
  );
  const total = costs.group()?.total;
  const direct = countDirectTokens(admin);
  const percent =
    total === undefined || direct === undefined ? "" : formatSaving(total && total + direct, costs.everything);
  const modes = [...(group.exposure === "full" ? [] : [group.exposure]), ...(group.readOnly ? ["read-only"] : [])];
  const hasRoom = columns >= (direct ? 88 : 72) + group.name.length + modes.join("").length;
  const figures = (
    <>
      {columns >= 60 && <Text tone="bold">{formatFigure(compiled.tools.size + session.countAhead())}</Text>}
      {columns >= 60 && <Text tone="dim">{` of ${formatFigure(offered)} tools   `}</Text>}
      <Text tone="bold">{`~${(hasRoom ? formatFigure : formatShortFigure)(total)}`}</Text>
      {!!direct && <Text tone="warn">{` + ${formatShortFigure(direct)} direct`}</Text>}
      {/* A group of everything costs a little more than its servers, since its tools' names are longer. */}
      <Text tone="dim">{percent && hasRoom ? ` of ${formatFigure(costs.everything)} tokens` : " tokens"}</Text>
      {percent && <Text tone="good">{`  ${percent}`}</Text>}
    </>
  );
  return (
    <Header figures={offered > 0 && figures}>
      <Breadcrumb
        parent={columns < 70 ? undefined : location.projectDir ? "mcp-proxy (project)" : "mcp-proxy"}
        name={group.name}
      />
      <Text tone="accent">{modes.map((mode) => ` [${mode}]`)}</Text>
    </Header>
  );
}

function WorkspaceNotice(): ReactNode {
  const { session } = useAdmin();
  const { config, group } = session;
  const withheld = session.rowStatus.withheld.length;
  const { length } = listProblems(session);
  if (group.faults.length > 0)
    return <Notice tone="bad">✗ This group has a fault, and cannot be served. ! shows it.</Notice>;
  if (withheld > 0)
    return <Notice tone="warn">{`The lock withholds ${plural(withheld, "changed tool")}. L reviews that.`}</Notice>;
  if (length > 0)
    return <Notice tone="warn">{`${plural(length, "problem")}. ! shows ${length > 1 ? "them" : "it"}.`}</Notice>;
  const hasNoOwnGroup = group.builtIn && config.groups.size === 1 && config.backends.size > 0;
  return (
    hasNoOwnGroup && (
      <Notice tone="dim">{`"${group.name}" has everything. 1 then n starts a group of your own.`}</Notice>
    )
  );
}
