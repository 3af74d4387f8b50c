import { Box, useInput, usePaste, useWindowSize } from "ink";
import { Component, type ReactNode } from "react";
import { explain } from "../system/error.ts";
import { Footer, StatusLine } from "./components/bars.tsx";
import { AdminContext, LayerContext, useAdmin, useClose, useKeys } from "./components/hooks.ts";
import { Text, ToneOverride } from "./components/text.tsx";
import type { Admin, AdminLayer } from "./state/admin.ts";
import { splitPresses } from "./state/key-presses.ts";

const MIN_COLUMNS = 40;
const MIN_ROWS = 12;

/** The whole terminal: the top screen, any dialogs over it, the status line, any prompt, and the footer. */
export function App({ admin }: { admin: Admin }): ReactNode {
  const { columns, rows } = useWindowSize();
  useInput((input, key) => {
    for (const press of splitPresses(input, key)) admin.keys.press(press);
  });
  usePaste((text) => admin.keys.press({ text }));

  const { layers } = admin;
  const isTooSmall = columns < MIN_COLUMNS || rows < MIN_ROWS;
  const topScreen = layers.findLastIndex(({ kind }) => kind === "screen");
  const front = layers.findLastIndex(({ kind }) => kind !== "prompt");
  const show = (wanted: AdminLayer["kind"]): ReactNode[] =>
    layers.map(
      (layer, i) =>
        layer.kind === wanted && <Layer key={layer.id} layer={layer} isHidden={i < topScreen} isBehind={i < front} />,
    );
  return (
    <AdminContext value={{ admin, columns, rows }}>
      {isTooSmall && <Text wrap="wrap">{`The admin needs at least ${MIN_COLUMNS} columns and ${MIN_ROWS} rows.`}</Text>}
      <Box flexDirection="column" width={columns} height={rows} display={isTooSmall ? "none" : "flex"}>
        <Box flexDirection="column" flexGrow={1} flexBasis={0}>
          {show("screen")}
          {show("dialog")}
        </Box>
        <StatusLine />
        {show("prompt")}
        <Footer />
      </Box>
    </AdminContext>
  );
}

const LAYOUTS = {
  screen: { flexGrow: 1, flexBasis: 0 },
  dialog: { position: "absolute", top: 1, bottom: 0, width: "100%", alignItems: "center", justifyContent: "center" },
  prompt: { flexShrink: 0 },
} as const;

/** A hidden layer stays mounted, so that it keeps its state. */
function Layer({ layer, isHidden, isBehind }: { layer: AdminLayer; isHidden: boolean; isBehind: boolean }): ReactNode {
  return (
    <Box flexDirection="column" display={isHidden ? "none" : "flex"} {...LAYOUTS[layer.kind]}>
      <LayerContext value={layer}>
        <ToneOverride value={isBehind && !isHidden ? "dim" : undefined}>
          <LayerErrorBoundary>{layer.element}</LayerErrorBoundary>
        </ToneOverride>
      </LayerContext>
    </Box>
  );
}

/** Keeps the keys working when a layer cannot be drawn, so that the draft can still be saved. */
class LayerErrorBoundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown): { error: unknown } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    return error ? <LayerError error={error} retry={() => this.setState({ error: undefined })} /> : this.props.children;
  }
}

function LayerError({ error, retry }: { error: unknown; retry(): void }): ReactNode {
  const close = useClose();
  const isLast = useAdmin().layers.length === 1;
  useKeys({ places: ["everywhere"], actions: { back: isLast ? retry : close } });
  return <Text tone="bad" wrap="wrap">{`This cannot be shown: ${explain(error)}\nesc goes back.`}</Text>;
}
