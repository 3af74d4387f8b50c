import { dirname } from "node:path";
import { Box } from "ink";
import type { ReactNode } from "react";
import { describeDiagnostic } from "../../config/document.ts";
import { locateBackendsFile } from "../../config/sources.ts";
import { printable } from "../../system/printable.ts";
import { Header } from "../components/bars.tsx";
import { useAdmin, useCloseWhen, useKeys, useScreenSize } from "../components/hooks.ts";
import { Pane } from "../components/pane.tsx";
import { Cell, Text } from "../components/text.tsx";
import { readDisk } from "../state/disk.ts";
import { editFile } from "../state/external-editor.ts";
import type { UnreadableFile } from "../state/session.ts";

/** The border, padding and line numbers beside an excerpt, and a little of the line after the fault. */
const EXCERPT_MARGIN = 16;

/** In a backends file that does not parse, any value may be a secret, so only keys and punctuation are shown. */
function maskValues(line: string): string {
  return line.replace(/("[\w.$-]*"\s*:)|[^\s{}[\]",:]/g, (_other, key) => key ?? "•");
}

/** Takes the place of the workspace until the config files parse. */
export function UnreadableFileScreen(): ReactNode {
  const admin = useAdmin();
  const { unreadable, isLoaded } = admin.session;
  useCloseWhen(isLoaded);
  const edit = async (): Promise<void> => {
    await editFile(admin, unreadable?.source.path ?? "");
    await readDisk(admin);
  };
  useKeys({
    places: ["unreadable", "everywhere"],
    actions: { edit, save: undefined, install: undefined, undo: undefined, redo: undefined },
  });
  if (!unreadable) return null;
  return (
    <>
      <Header>
        <Text tone="title">mcp-proxy</Text>
      </Header>
      <Pane title="This file cannot be read" isFocused flexGrow={1} flexBasis={0}>
        <Box flexDirection="column" padding={1} gap={1} overflowY="hidden">
          <Cell tone="bad" wrap="wrap">
            {describeDiagnostic(unreadable.fault)}
          </Cell>
          <FaultExcerpt {...unreadable} />
          <Cell wrap="wrap">
            The file is left as it is. Mend it here or anywhere else, and the admin goes on by itself.
          </Cell>
        </Box>
      </Pane>
    </>
  );
}

function FaultExcerpt({ source, fault }: UnreadableFile): ReactNode {
  const { columns } = useScreenSize();
  const [row = 1, column = 1] = (fault.at ?? "").split(":").slice(-2).map(Number);
  const first = Math.max(1, row - 4);
  const shift = Math.max(0, column - columns + EXCERPT_MARGIN);
  const mask = source.path === locateBackendsFile(dirname(source.path)) ? maskValues : printable;
  const lines = (source.text?.split(/\r?\n/) ?? []).slice(first - 1, row + 2);
  return (
    <Box flexDirection="column" flexShrink={0}>
      {lines.map((line, i) => (
        <Box key={first + i} flexDirection="column">
          <Text>
            <Text tone="dim">{`${String(first + i).padStart(5)} │ `}</Text>
            {mask(line.slice(0, shift + 2 * columns)).slice(shift)}
          </Text>
          {first + i === row && (
            <Text>
              <Text tone="dim">{"      │ "}</Text>
              <Text tone="bad">{"^".padStart(column - shift)}</Text>
            </Text>
          )}
        </Box>
      ))}
    </Box>
  );
}
