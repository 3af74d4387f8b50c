import type { Admin } from "../admin.ts";
import { unsavedFiles } from "../draft/draft.ts";
import { figure, saving, shortFigure } from "../widgets/numbers.ts";
import { bold, dim, type Line, span, spread, widthOf } from "../widgets/text.ts";

export function unsavedMark({ session }: Admin): Line {
  return unsavedFiles(session.draft).length > 0 || session.ticks.net.size > 0 ? [span(" (unsaved)", "warn")] : [];
}

/** `left`, and at the right edge the first of the `figures` that there is room for. */
export function headline(left: Line, figures: Line[], width: number): Line {
  const right = figures.find((each) => widthOf([...left, ...each]) + 2 <= width) ?? figures.at(-1) ?? [];
  return spread(left, [" ", ...right, " "], width);
}

/** The group, and what it costs beside all that the backends offer. */
export function workspaceHeader(admin: Admin, width: number): Line {
  const { group, compiled, catalogs, location, ticks } = admin.session;
  const offered = [...catalogs.values()].reduce((sum, catalog) => sum + (catalog?.tools.length ?? 0), 0);
  const [total, everything] = [admin.costs.group()?.total, admin.costs.everything];
  const mode = group.exposure === "full" ? [] : [span(` [${group.exposure}]`, "accent")];
  const product = width < 70 ? [] : [span(` mcp-proxy${location.projectDir ? " (project)" : ""}`, "title"), dim(" ›")];
  const left = [...product, bold(` ${group.name}`), ...mode, ...unsavedMark(admin)];
  if (offered === 0) return left;
  const percent = saving(total, everything);
  const saved = percent ? [span(`  ${percent}`, "good")] : [];
  const tools = [bold(figure(compiled.tools.size + ticks.gain())), dim(` of ${figure(offered)} tools   `)];
  const tokens = (write: typeof figure): Line => [bold(`~${write(total)}`), dim(` of ${write(everything)} tokens`)];
  const shortest = [bold(`~${shortFigure(total)}`), dim(" tokens"), ...saved];
  const forms = [[...tools, ...tokens(figure), ...saved], [...tools, ...shortest], shortest];
  return headline(left, forms, width);
}
