import { expect, test } from "bun:test";
import { type BrowserContextOptions, chromium } from "playwright-core";
import { afterTest } from "../support/clean-up.ts";
import { isAlive } from "../support/processes.ts";
import { everythingOf } from "../support/served.ts";
import { startService } from "../support/service.ts";
import { syntheticCatalog } from "../support/synthetic-catalog.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

const MARKUP = `</script><img src=x onerror="document.title='run'"> & more`;
const OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

/** Set SCREENSHOTS to a folder to keep a picture of each look. */
async function openStatus(options: BrowserContextOptions = {}) {
  const space = new Workspace();
  const mcpServers = {
    notes: { ...space.backend("notes"), start: "eager" },
    tracker: space.backend("tracker", { catalog: space.write("tracker.json", syntheticCatalog(40, 1)) }),
    [MARKUP]: space.backend("odd", { stderr: MARKUP, exit: 1 }),
  };
  const groups = {
    daily: { description: "What most tasks need", ...everythingOf("notes") },
    planning: {
      description: MARKUP,
      exposure: "stub",
      tools: [...everythingOf("tracker").tools, ...everythingOf(MARKUP).tools],
    },
  };
  space.configure({ mcpServers, groups });
  const service = await startService(space, ["serve", "daily", "planning"]);
  const executablePath = process.env.CHROMIUM || Bun.which("chromium") || "chromium";
  const browser = await chromium.launch({ executablePath, args: OFFLINE });
  afterTest(() => browser.close());
  const page = await (await browser.newContext(options)).newPage();
  const problems: string[] = [];
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => request.url().startsWith(service.origin) || problems.push(request.url()));
  await page.goto(service.link);
  const row = (name: string) => page.locator(".backend", { has: page.getByRole("heading", { name, exact: true }) });
  const shows = (name: string, field: string, text: string) =>
    row(name).locator(`[data-field=${field}]`, { hasText: text }).waitFor();
  return { ...service, space, page, problems, row, shows, modern: service.client({ era: "modern" }) };
}

test("the page follows calls live, restarts one backend, and says when the service is gone", async () => {
  const { page, origin, modern, shows, row, space, problems, running, link } = await openStatus();
  expect(page.url()).toBe(`${origin}/status`);
  await modern.call("echo");
  await modern.call("tool_error");
  await shows("notes", "calls", "2");
  await shows("notes", "failures", "1");

  await row("notes").getByRole("button").click();
  const [old, fresh] = await until(() => space.starts("notes").length === 2 && space.starts("notes"));
  await shows("notes", "detail", `pid ${fresh}`);
  await until(() => !isAlive(old));
  expect(space.starts("tracker")).toHaveLength(1);
  expect(await page.evaluate("document.activeElement.ariaLabel")).toBe("Restart notes");
  expect(problems).toEqual([]);

  const stranger = await page.context().browser()?.newPage();
  await stranger?.goto(link);
  expect(await stranger?.locator("h1").textContent()).toBe("This link no longer works");
  await running.stop();
  await page.bringToFront();
  await page.getByText("Offline").waitFor();
});

test.each([
  ["light", 1200],
  ["dark", 1200],
  ["light", 360],
  ["dark", 360],
] as const)("in %s at %d pixels the page fits, and a backend's markup stays text", async (colorScheme, width) => {
  const { page, shows, problems, modern } = await openStatus({ colorScheme, viewport: { width, height: 800 } });
  await modern.call("slow");
  await shows("notes", "calls", "1");
  await shows(MARKUP, "error", MARKUP);
  expect(await page.locator("img").count()).toBe(0);
  expect(await page.title()).toBe("mcp-proxy status");
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(width);
  const red = Number(/\d+/.exec(await page.evaluate("getComputedStyle(document.body).backgroundColor")));
  expect(red < 128).toBe(colorScheme === "dark");
  expect(problems).toEqual([]);
  const { SCREENSHOTS } = process.env;
  if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${colorScheme}-${width}.png`, fullPage: true });
});
