import type { Command } from "commander";
import { quote } from "shlex";
import { describeDiagnostic } from "../../config/document.ts";
import type { Edit } from "../../config/edits.ts";
import { createUnknownNameError } from "../../config/select-groups.ts";
import { findNameFault, loadUsers, locateUsersFile } from "../../config/users.ts";
import { createToken, hashToken } from "../../frontend/http/tokens.ts";
import { ProxyError } from "../../system/error.ts";
import { asObject, type JsonObject } from "../../system/json.ts";
import { didYouMean } from "../../system/nearest.ts";
import { toOneLine } from "../../system/printable.ts";
import { collectRepeated, formatExamples, toAction } from "../action.ts";
import { loadForEditing, saveEdits } from "../editing.ts";
import { type GlobalOptions, resolveLocation } from "../location.ts";
import { formatHeadedTable, print, printJson, printWarning, type ReportOptions } from "../output.ts";

export function declareUser(program: Command): void {
  const user = program
    .command("user")
    .summary("add, list or remove the HTTP service's people")
    .description("Edit users.json, which says who may use the HTTP service. A running service follows it.")
    .helpCommand(false);
  user
    .command("add")
    .description("Add a person and print their token. Only its hash is stored, so it is shown this once.")
    .argument("<name>", "the name that the audit log shows")
    .option("--group <group...>", "a group that the person may use (repeatable)", collectRepeated)
    .option("--replace", "give an existing person a new token; their groups stay unless --group is given")
    .showHelpAfterError("(the name comes first: mcp-proxy user add <name> --group <group...>)")
    .addHelpText(
      "after",
      formatExamples("mcp-proxy user add laptop-7 --group eng docs", "mcp-proxy user add ci --replace"),
    )
    .action(toAction(addUser));
  user
    .command("list")
    .description("List the people and their groups.")
    .option("--json", "print JSON")
    .action(toAction(listUsers));
  user
    .command("remove")
    .description("Remove a person. Their token, sessions and running calls end within two seconds.")
    .argument("<name>")
    .action(toAction(removeUser));
}

/** Makes one edit, and warns of any fault that the file has afterwards. */
async function editUsers(dir: string, plan: (users: JsonObject) => Edit): Promise<void> {
  await saveEdits(locateUsersFile(dir), (root) => [plan(asObject(root.users))]);
  for (const diagnostic of loadUsers(dir).diagnostics) printWarning(describeDiagnostic(diagnostic));
}

async function addUser(name: string, options: GlobalOptions & { group?: string[]; replace?: boolean }): Promise<void> {
  const nameFault = findNameFault(name);
  if (nameFault) throw new ProxyError("usage", `That name cannot be used. ${nameFault}`);
  const location = resolveLocation(options);
  const groups = [...new Set(options.group)];
  const known = (await loadForEditing(location)).groups;
  for (const group of groups)
    if (!known.has(group)) throw createUnknownNameError("group", group, known.keys(), location);

  const token = createToken();
  const tokenHash = hashToken(token);
  await editUsers(location.dir, (users) => {
    const isKnown = Object.hasOwn(users, name);
    if (isKnown && !options.replace) {
      const hint = `For a new token: mcp-proxy user add ${quote(name)} --replace`;
      throw new ProxyError("config", `The user "${name}" exists already.`, { hint });
    }
    if (groups.length > 0) return { op: "set", path: ["users", name], value: { groups, tokenHash } };
    if (isKnown) return { op: "set", path: ["users", name, "tokenHash"], value: tokenHash };
    throw new ProxyError("usage", "A new user needs at least one --group.");
  });
  process.stderr.write(
    `${toOneLine(`Saved "${name}" in ${locateUsersFile(location.dir)}.`)} The token is shown only now.\n`,
  );
  print(token);
}

async function removeUser(name: string, options: GlobalOptions): Promise<void> {
  await editUsers(resolveLocation(options).dir, (users) => {
    if (Object.hasOwn(users, name)) return { op: "remove", path: ["users", name] };
    throw new ProxyError("config", `There is no user "${name}".${didYouMean(name, Object.keys(users))}`);
  });
  print(toOneLine(`Removed "${name}".`));
}

async function listUsers(options: ReportOptions): Promise<void> {
  const { users, oidc, diagnostics } = loadUsers(resolveLocation(options).dir);
  for (const diagnostic of diagnostics) printWarning(describeDiagnostic(diagnostic));
  if (diagnostics.length > 0) process.exitCode = 1;
  const people = [...users].map(([name, { groups }]) => ({ name, groups }));
  if (options.json) return printJson(people);
  const rows = [
    ...people.map(({ name, groups }) => [name, groups.join(", ")]),
    ...Object.entries(oidc?.groups ?? {}).map(([theirs, ours]) => [`${theirs} at ${oidc?.issuer}`, ours.join(", ")]),
  ];
  if (rows.length === 0) return print('There are no users. "mcp-proxy user add <name> --group <group>" adds one.');
  const cells = rows.map((row) => row.map(toOneLine));
  print(await formatHeadedTable(["User", "Groups"], cells));
}
