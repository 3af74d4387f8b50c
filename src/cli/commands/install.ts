import { type Command, Option } from "commander";
import { join } from "shlex";
import type { InstallChoices } from "../../config/clients/request.ts";
import { findClientById } from "../../config/clients/table.ts";
import type { Exposure } from "../../config/model.ts";
import { EXPOSURES } from "../../config/schema.ts";
import type { InstallLoss, InstallReview } from "../../reports/install.ts";
import type { Runtime } from "../../server/runtime.ts";
import { ProxyError } from "../../system/error.ts";
import { listSome, toOneLine } from "../../system/printable.ts";
import { MASK } from "../../system/secrets.ts";
import { formatExamples, toAction } from "../action.ts";
import { addClientOptions, type ClientOptions, printChange, printOutcome } from "../client-change.ts";
import { contactBackends, withRuntime } from "../contact.ts";
import { resolveLocation } from "../location.ts";
import { print, printJson, printWarning } from "../output.ts";

export function declareInstall(program: Command): void {
  addClientOptions(program.command("install"), "that of the replaced entries or an earlier install, or else user")
    .summary("add groups to a client")
    .description("Add groups to a client as one server, after a backup of its file.")
    .argument("<group...>", "the groups, merged in this order")
    .option("--replace", "take the place of the client's own entries for the backends, and keep their rules")
    .option("--per-backend", "an entry for each backend; with --replace, change only what each one launches")
    .addOption(new Option("--exposure <mode>", "how much of each tool is listed").choices(EXPOSURES).conflicts("url"))
    .addOption(new Option("--shared", "share backends with other clients through the daemon").conflicts("url"))
    .option("--no-shared", "go back to backends of the client's own")
    .option("--url <url>", "point the client at a running service instead of starting the proxy")
    .option("--token <token>", "with --url: write this token as it is, after trying it")
    .option("--force", "go on although something cannot be carried over, or the token is refused")
    .addHelpText(
      "after",
      formatExamples(
        "mcp-proxy install triage --client cursor --replace",
        "mcp-proxy install triage --client claude-code --replace --per-backend",
        "mcp-proxy install triage --client vscode --url http://127.0.0.1:8000/mcp",
      ),
    )
    .action(toAction(run));
}

interface InstallFlags extends ClientOptions {
  replace?: boolean;
  perBackend?: boolean;
  exposure?: Exposure;
  shared?: boolean;
  url?: string;
  token?: string;
  force?: boolean;
}

async function prepare(runtime: Runtime, groups: string[], options: InstallFlags): Promise<InstallReview> {
  const { reviewInstall } = await import("../../reports/install.ts");
  const { groupAt, readServiceUrl } = await import("../../config/clients/entries.ts");
  const { config } = runtime;
  const { scope, replace = false, perBackend, exposure, shared, force, dryRun, token: given } = options;
  const service = options.url === undefined ? undefined : { url: readServiceUrl(options.url, groups), token: MASK };
  const client = findClientById(options.client);
  const flags = { scope, replace, perBackend, exposure, shared, force, dryRun };
  const choices: InstallChoices = { config, groups, client, service, ...flags };
  const draft = reviewInstall(choices, runtime);
  const { placement, entries } = draft.plan;
  const needsToken = entries.some(({ section }) => section.target.scope !== "project");
  if (given !== undefined && !needsToken)
    throw new ProxyError("usage", "No token goes into a project's file. Leave out --token, or name another --scope.");
  if (dryRun) return draft;

  const warnings: string[] = [];
  if (service && needsToken) {
    const { chooseClientToken } = await import("../../frontend/http/client-token.ts");
    const url = entries[0]?.url ?? service.url;
    const { token, warning } = await chooseClientToken(url, config.location, { group: groupAt(url), given, force });
    service.token = token;
    if (warning) warnings.push(warning);
  }
  // A service takes its own snapshots, so with --url only the replaced backends are listed, to compare with.
  const wanted = service ? placement.replaced.map(({ backend }) => backend) : draft.reachedBackends;
  // The client's first list comes from these snapshots, so they are taken with its capabilities.
  const { capabilities } = client;
  if (capabilities && !service) runtime.pool.profile = { ...runtime.pool.profile, capabilities };
  const failures = await contactBackends(runtime, new Set(wanted), service ? "stale" : "always", {
    forAnyFolder: !service,
  });
  warnings.push(...failures.values());
  const review = reviewInstall(choices, runtime);
  return { ...review, warnings: [...warnings, ...review.warnings] };
}

async function printEffects({ plan, gains, isComplete }: InstallReview, replaced: InstallLoss[]): Promise<void> {
  const { describeItems } = await import("../../reports/install.ts");
  for (const loss of replaced) {
    const lost = loss.tools && describeItems(loss);
    const effect =
      lost === undefined
        ? "its backend has not been listed, so losses and rules were not compared"
        : `the agent loses ${lost || "nothing"}`;
    // Gains go by backend, and another client's entry may have given this entry's name to another backend.
    const { entry, backend, shadowed } = loss;
    print(toOneLine(`${backend}${entry === backend ? "" : ` (the entry "${entry}")`}: ${effect}.`));
    if (shadowed.length > 0) print(toOneLine(`  The group serves another backend's ${listSome(shadowed)} instead.`));
    const flags = (["resource", "prompt"] as const).flatMap((kind) =>
      loss[`${kind}s`]?.some((key) => !shadowed.includes(key)) ? [`--${kind}`, `${backend}/*`] : [],
    );
    const command = join(["mcp-proxy", "add", plan.request.groups[0] ?? "", ...flags]);
    if (flags.length > 0)
      print(`  To keep ${shadowed.length > 0 ? "the rest" : "its resources and prompts"}: ${toOneLine(command)}`);
  }
  for (const gain of gains) print(toOneLine(`${gain.backend}: the agent gains ${describeItems(gain)}.`));
  const isKnown = replaced.length > 0 && isComplete;
  if (gains.length === 0 && isKnown && plan.obstacles.length + plan.notes.length === 0)
    print("The agent gains nothing.");
}

async function run(names: string[], options: InstallFlags): Promise<void> {
  const { applyInstall } = await import("../../config/clients/apply-install.ts");
  const client = findClientById(options.client);
  if (options.token !== undefined && options.url === undefined) throw new ProxyError("usage", "--token needs --url.");
  const groups = [...new Set(names)];
  // The entry names a project's folder with --project-dir, however it was found.
  const location = { ...resolveLocation(options), needsProject: true };
  const review = await withRuntime(location, (runtime) => prepare(runtime, groups, options));
  const { plan, losses, gains, warnings, advice } = review;
  const { target, names: entries, passed, diff, isUnchanged, obstacles, conflict, clash } = plan;
  const { dryRun = false } = options;
  if (clash) throw clash;
  if (conflict && !dryRun) {
    for (const warning of warnings) printWarning(warning);
    throw conflict;
  }
  const backups = dryRun ? undefined : await applyInstall(plan);

  const replaced = losses.filter((_, i) => plan.placement.replaced.some((entry) => entry === plan.direct[i]));
  if (options.json) {
    const where = { client: client.id, file: target.path, scope: target.scope };
    const effects = { entries, replaced, gains, obstacles, passed };
    const saved = { backup: backups?.[0], otherBackups: backups?.slice(1) };
    return printJson({ ...where, dryRun, changed: !isUnchanged, ...effects, ...saved, diff, warnings, advice });
  }
  if (!isUnchanged) printChange(plan);
  await printEffects(review, replaced);
  for (const obstacle of obstacles) printWarning(`${conflict ? "Stops the install" : "Not carried over"}: ${obstacle}`);
  for (const warning of warnings) printWarning(warning);
  if (!options.replace && losses.length > 0)
    print("Add --replace to take out the direct entries; uninstall puts them back.");
  for (const line of advice) print(toOneLine(line));
  if (isUnchanged) print(toOneLine(`${groups.join("-")} is installed already in ${target.path}. Nothing was changed.`));
  else printOutcome(`Installed ${entries.join(", ")} in ${client.title}. Restart it to finish.`, backups, options);
}
