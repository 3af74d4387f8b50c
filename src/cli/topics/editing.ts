import type { Command } from "commander";

export function addEditingCommands(_program: Command): void {}
