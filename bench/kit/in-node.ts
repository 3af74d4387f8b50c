import { NODE, Running } from "../../tests/support/processes.ts";
import type { Figures } from "./rounds.ts";

/**
 * Runs a load generator in a fresh Node process, so that no contender inherits another's garbage. The script gets
 * `input` as JSON in its first argument, and prints its figures as JSON.
 */
export async function inNode(script: string, input: unknown): Promise<Figures> {
  const { status, stdout, stderr } = await new Running(NODE, [script, JSON.stringify(input)]).finished;
  if (status !== 0) throw new Error(`${script} failed:\n${stderr}`);
  return JSON.parse(stdout);
}
