import { Box } from "ink";
import { type ReactNode, useEffect, useRef, useState } from "react";
import type { Backend } from "../../backend/backend.ts";
import { Breadcrumb } from "../components/bars.tsx";
import { Field, useField } from "../components/field.tsx";
import { useAdmin, useClose, useKeys } from "../components/hooks.ts";
import { Cell, UnmaskedUrl } from "../components/text.tsx";
import type { Admin } from "../state/admin.ts";
import { selectAll } from "../state/field.ts";

export function signIn(admin: Admin, backend: Backend): void {
  admin.open("screen", <SignInScreen backend={backend} />);
}

export function signOut(admin: Admin, backend: Backend): void {
  const run = async (): Promise<void> => {
    const { logout } = await import("../../backend/oauth/logout.ts");
    const { name } = backend.config;
    if (!(await logout(backend.config))) return admin.say(`You were not signed in to ${name}.`);
    // A restart alone does nothing when it comes right after another.
    await backend.stop("the user signed out");
    backend.restart();
    admin.say(`Signed out of ${name}.`);
  };
  admin.runInBackground(run());
}

/** Signs in while the component is mounted, and closes its layer at the end. */
function useSignIn(backend: Backend): { url?: string; problem?: string; submit(address: string): void } {
  const admin = useAdmin();
  const close = useClose();
  const [url, setUrl] = useState<string>();
  const [problem, setProblem] = useState<string>();
  const onAddress = useRef<(address: string) => void>(undefined);
  useEffect(() => {
    const abort = new AbortController();
    const run = async (): Promise<void> => {
      const [{ login }, { openBrowser }] = await Promise.all([
        import("../../backend/oauth/login.ts"),
        import("../../backend/oauth/browser.ts"),
      ]);
      await login(backend.config, {
        signal: abort.signal,
        onUrl: (address) => {
          setUrl(address);
          admin.runInBackground(openBrowser(address));
        },
        onProblem: setProblem,
        pasted: () =>
          new Promise((resolve) => {
            onAddress.current = resolve;
          }),
      });
      backend.restart();
      admin.say(`Signed in to ${backend.config.name}.`, "good");
    };
    run()
      .catch((error) => (abort.signal.aborted ? admin.say("The sign-in was cancelled.") : admin.fail(error)))
      .finally(close);
    return () => abort.abort();
  }, [admin, backend, close]);
  return { url, problem, submit: (address) => onAddress.current?.(address) };
}

/** It has no border or margin, so that the address comes out whole when it is selected with the mouse. */
function SignInScreen({ backend }: { backend: Backend }): ReactNode {
  const admin = useAdmin();
  const close = useClose();
  const { url, problem, submit } = useSignIn(backend);
  const field = useField(selectAll(""));
  const copy = (): void => {
    admin.terminal.copy(url ?? "");
    admin.say("Asked the terminal to copy the address.");
  };
  const apply = (): void => {
    if (field.value.text.trim()) submit(field.value.text.trim());
    field.set(selectAll(""));
  };
  useKeys({ places: ["signIn", "field"], type: field.type, actions: { ...field.actions, apply, cancel: close, copy } });
  return (
    <>
      <Box flexDirection="column" flexGrow={1} flexBasis={0} gap={1} overflowY="hidden">
        <Cell>
          <Breadcrumb parent="mcp-proxy" name={`Sign in to ${backend.config.name}`} />
        </Cell>
        {url === undefined ? (
          <Cell tone="dim">Asking the server where to sign in…</Cell>
        ) : (
          <>
            <Cell wrap="wrap">Finish in your browser. If none has opened, open this address:</Cell>
            <Box flexShrink={0}>
              <UnmaskedUrl url={new URL(url)} />
            </Box>
            <Cell wrap="wrap">
              On another machine the browser ends at a page that does not load. Paste that page's address below.
            </Cell>
          </>
        )}
        {problem && <Cell tone="bad" wrap="wrap">{`✗ ${problem}`}</Cell>}
      </Box>
      <Box flexShrink={0} paddingX={1} gap={1}>
        <Cell tone="title">Address:</Cell>
        <Field field={field} findSecrets={(text) => [/[?&]code=([^&]*)/.exec(text)?.[1] ?? ""]} />
      </Box>
    </>
  );
}
