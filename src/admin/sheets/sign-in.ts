import type { Backend } from "../../backend/backend.ts";
import type { Admin } from "../admin.ts";
import type { Actions, Place } from "../keymap.ts";
import type { Size } from "../widgets/box.ts";
import { Field } from "../widgets/field.ts";
import { bold, dim, type Line, span, verbatim, wrap } from "../widgets/text.ts";

/** Waits for the browser's answer, or for the address that the browser ended at. */
class SignInScreen {
  readonly places: Place[] = ["signIn", "field"];
  readonly abort = new AbortController();
  url: string | undefined;
  problem = "";
  onPaste: ((address: string) => void) | undefined;
  private readonly field = new Field("", { secrets: (text) => [/[?&]code=([^&]*)/.exec(text)?.[1] ?? ""] });

  constructor(
    private readonly admin: Admin,
    private readonly name: string,
  ) {}

  get actions(): Actions {
    const { admin, field, url } = this;
    const copy = (): void => {
      admin.host.copy(url ?? "");
      admin.say("Asked the terminal to copy the address.");
    };
    const apply = (): void => {
      if (field.text.trim()) this.onPaste?.(field.text.trim());
      field.set("");
    };
    return { ...field.actions, apply, cancel: () => admin.close(this), copy: url === undefined ? undefined : copy };
  }

  type(text: string): void {
    this.field.type(text);
  }

  closed(): void {
    this.abort.abort();
  }

  /** No frame and no margin: the address must come out whole when it is selected with the mouse. */
  draw({ width, height }: Size): Line[] {
    const { url, problem } = this;
    const head = [[span("mcp-proxy", "title"), dim(" › "), bold(`Sign in to ${this.name}`)], []];
    if (url === undefined) return [...head, [dim("Asking the server where to sign in…")]];
    // It is not masked, because a client id from a variable must stay in it.
    const address = url.match(new RegExp(`.{1,${width}}`, "g")) ?? [];
    const lines = [
      ...head,
      ...wrap("Finish in your browser. If none has opened, open this address:", width),
      [],
      ...address.map((part) => [verbatim(part, "accent")]),
      [],
      ...wrap(
        "On another machine the browser ends at a page that does not load. Paste that page's address below.",
        width,
      ),
      ...(problem ? [[], ...wrap(`✗ ${problem}`, width, "bad")] : []),
      [],
      ...this.admin.statusLines(width),
    ];
    const field = [span(" Address: ", "title"), ...(this.field.draw(width - 11, 1)[0] ?? [])];
    return [...Array.from({ length: height - 1 }, (_, y) => lines[y] ?? []), field];
  }
}

export function signIn(admin: Admin, backend: Backend): void {
  const { config } = backend;
  const screen = new SignInScreen(admin, config.name);
  const { signal } = screen.abort;
  const run = async (): Promise<void> => {
    const [{ login }, { openBrowser }] = await Promise.all([
      import("../../backend/oauth/login.ts"),
      import("../../backend/oauth/browser.ts"),
    ]);
    await login(config, {
      signal,
      onUrl: (url) => {
        screen.url = url;
        admin.background(openBrowser(url));
        admin.redraw();
      },
      onProblem: (problem) => {
        screen.problem = problem;
        admin.redraw();
      },
      pasted: () =>
        new Promise((resolve) => {
          screen.onPaste = resolve;
        }),
    });
    backend.restart();
    admin.say(`Signed in to ${config.name}.`, "good");
  };
  const failed = (error: unknown): void =>
    signal.aborted ? admin.say("The sign-in was cancelled.") : admin.fail(error);
  admin.open(screen);
  admin.background(
    run()
      .catch(failed)
      .finally(() => admin.close(screen)),
  );
}

export function signOut(admin: Admin, backend: Backend): void {
  const run = async (): Promise<void> => {
    const { logout } = await import("../../backend/oauth/logout.ts");
    const { name } = backend.config;
    if (!(await logout(backend.config))) return admin.say(`You were not signed in to ${name}.`);
    backend.restart();
    admin.say(`Signed out of ${name}.`);
  };
  admin.background(run());
}
