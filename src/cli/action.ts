import { type Command, InvalidArgumentError } from "commander";

/**
 * An action whose code loads only when its command runs. `run` gets the command's arguments, then its options together
 * with the global ones.
 */
export function lazily<Arguments extends unknown[]>(
  load: () => Promise<{ run(...args: Arguments): void | Promise<void> }>,
): (this: Command) => Promise<void> {
  return async function () {
    const { run } = await load();
    await run(...([...this.processedArgs, this.optsWithGlobals()] as Arguments));
  };
}

/** Help text to put after a command's options. */
export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}

/** Gathers the values of an option that can be given more than once. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError("A port is a number from 0 to 65535.");
  return Number(text);
}
