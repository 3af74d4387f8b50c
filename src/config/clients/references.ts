import { basename, sep } from "node:path";
import { digest } from "../../system/digest.ts";
import { escapeVariables } from "../variables.ts";
import type { ReferenceSyntax } from "./table.ts";

/** What each syntax takes for a reference. The first group that matched says what it refers to. */
const REFERENCE: Record<ReferenceSyntax, RegExp> = {
  none: /(?!)/g,
  ours: /(?<!\$)\$\{(input:[^{}]+|workspaceFolder|CLAUDE_(?:PROJECT_DIR|PLUGIN_ROOT))\}/g,
  editor: /\$\{((?:env|input|file|config|command):[^{}]+|userHome|workspaceFolder(?:Basename)?|pathSeparator|\/)\}/g,
  gemini: /\$\{([A-Za-z_]\w*(?::-[^{}]*)?)\}|\$([A-Za-z_]\w*)/g,
  opencode: /\{((?:env|file):[^{}]+)\}/g,
};

export interface TranslationContext {
  syntax: ReferenceSyntax;
  /** The project's folder, when the entry belongs to one. */
  root: string | undefined;
  note(message: string): void;
}

/**
 * The variable for a value that only the client can supply. The prefix keeps `input:user` apart from the shell's `USER`,
 * and the digest keeps apart references that would otherwise share a name: two projects' inputs, or two `token` files.
 */
function nameVariable(kind: string, name: string, root: string | undefined): string {
  const stem = (kind === "file" ? basename(name) : name).replace(/\W+/g, "_").replace(/^_|_$/g, "");
  const isUnique = kind !== "file" && root === undefined && /^[a-z\d]+(?:-[a-z\d]+)*$/.test(name);
  const owner = kind === "file" && /^[~/]/.test(name) ? undefined : root;
  return [kind, stem, ...(isUnique ? [] : [digest(JSON.stringify([owner, name]), 6)])].join("_").toUpperCase();
}

function translateReference(reference: string, { root, note, syntax }: TranslationContext): string {
  const [, kind, name = ""] = /^(env|input|file|config|command):(?!-)(.*)$/s.exec(reference) ?? [];
  if (kind === "env") return /^[A-Za-z_]\w*$/.test(name) ? `\${${name}}` : `\${${reference}}`;
  if (kind) {
    const variable = nameVariable(kind, name, root);
    note(`${reference} became the variable ${variable}. Set it in .env in the config folder.`);
    return `\${${variable}}`;
  }
  if (reference === "pathSeparator" || reference === "/") return sep;
  if (reference === "workspaceFolder" || (/^CLAUDE_(?:PROJECT_DIR|PLUGIN_ROOT)$/.test(reference) && syntax === "ours"))
    return root === undefined ? "${workspaceFolder}" : escapeVariables(root);
  if (reference !== "workspaceFolderBasename") return `\${${reference}}`;
  if (root !== undefined) return escapeVariables(basename(root));
  note("${workspaceFolderBasename} has no counterpart. Write the folder's name in its place.");
  return `\${${reference}}`;
}

/** A string from another program's file, written so that it means the same in ours. */
export function translateText(text: string, context: TranslationContext): string {
  const between = (part: string): string => {
    const kept = context.syntax === "ours" ? part : escapeVariables(part);
    if (kept !== part) context.note("${…} was plain text there, so it is saved as $${…}. Drop one $ to expand it.");
    return kept;
  };
  let translated = "";
  let done = 0;
  for (const match of text.matchAll(REFERENCE[context.syntax])) {
    translated += between(text.slice(done, match.index)) + translateReference(match[1] ?? match[2] ?? "", context);
    done = match.index + match[0].length;
  }
  return translated + between(text.slice(done));
}

/** How a file in that syntax names a variable, if it can. */
export function formatReference(variable: string, syntax: ReferenceSyntax): string | undefined {
  const plain = `\${${variable}}`;
  return { none: undefined, ours: plain, gemini: plain, editor: `\${env:${variable}}`, opencode: `{env:${variable}}` }[
    syntax
  ];
}
