import { expect, test } from "bun:test";
import { type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { protectedServer } from "../backend/oauth/mock-issuer.ts";
import { selfSigned } from "../backend/remote/certificate.ts";
import { legacyServer, listen } from "../backend/remote/mock-http.ts";
import { afterTest } from "../support/clean-up.ts";
import { isAlive, NODE } from "../support/processes.ts";
import { everythingOf } from "../support/served.ts";
import { freePort, startService } from "../support/service.ts";
import { syntheticCatalog } from "../support/synthetic-catalog.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";
import { addPrefix, startNginx } from "./nginx.ts";

const MARKUP = `</script><img src=x onerror="document.title='run'"> & more`;
const OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

async function openBrowser(options: BrowserContextOptions = {}) {
  const executablePath = process.env.CHROMIUM || Bun.which("chromium") || "chromium";
  const browser = await chromium.launch({ executablePath, args: OFFLINE });
  afterTest(() => browser.close());
  return (await browser.newContext(options)).newPage();
}

/** Set SCREENSHOTS to a folder to keep the pictures. */
async function keepPicture(page: Page, name: string) {
  const { SCREENSHOTS } = process.env;
  if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name}.png`, fullPage: true });
}

/** Serves all of the workspace's groups that are named, and signs a browser in. */
async function openService(space: Workspace, groups: string[], options: BrowserContextOptions = {}) {
  const [service, page] = await Promise.all([startService(space, ["serve", ...groups]), openBrowser(options)]);
  const problems: string[] = [];
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => request.url().startsWith(service.origin) || problems.push(request.url()));
  await page.goto(service.link);
  const row = (name: string) =>
    page.locator(".backend, .group", { has: page.getByRole("heading", { name, exact: true }) });
  const shows = (name: string, field: string, text: string) =>
    row(name).locator(`[data-field=${field}]`, { hasText: text }).waitFor();
  return { ...service, space, page, problems, row, shows, modern: service.client({ era: "modern" }) };
}

function openBackend(entry: (space: Workspace) => object, options: BrowserContextOptions = {}) {
  const space = new Workspace();
  space.configure({ mcpServers: { api: entry(space) }, groups: { g: everythingOf("api") } });
  return openService(space, ["g"], options);
}

function openStatus(options: BrowserContextOptions = {}, tools = 4) {
  const space = new Workspace();
  const mcpServers = {
    notes: { ...space.backend("notes", { tools: ["echo", "slow", "tool_error"] }), start: "eager" },
    tracker: space.backend("tracker", { catalog: space.write("tracker.json", syntheticCatalog(tools, 1)) }),
    [MARKUP]: space.backend("odd", { stderr: MARKUP, exit: 1 }),
    wiki: { ...space.backend("wiki"), enabled: false },
  };
  const argumentMapping = { type: "template", mappings: { ms: { type: "constant", value: 1 } } };
  const more = [
    { serverName: "notes", originalName: "slow", name: "stamp", argumentMapping, rateLimit: { calls: 5, seconds: 60 } },
    { serverName: "wiki", originalName: "search" },
  ];
  const groups = {
    daily: { description: "What most tasks need", ...everythingOf("notes") },
    planning: {
      description: MARKUP,
      exposure: "stub",
      tools: [...everythingOf("tracker").tools, ...everythingOf(MARKUP).tools, ...more],
    },
  };
  space.configure({ mcpServers });
  space.write("config/groups.json", { audit: { arguments: true }, groups });
  return openService(space, ["daily", "planning"], options);
}

test("the page follows calls live, restarts one backend, and says when the service is gone", async () => {
  const { page, origin, modern, shows, row, space, problems, running, link } = await openStatus();
  expect(page.url()).toBe(`${origin}/status`);
  await modern.call("echo");
  await modern.call("tool_error");
  await shows("notes", "calls", "2");
  await shows("notes", "failures", "1");

  await row("notes").getByRole("button").dblclick({ delay: 100 });
  const [old, fresh] = await until(() => space.starts("notes").length === 2 && space.starts("notes"));
  await shows("notes", "detail", `pid ${fresh}`);
  await until(() => !isAlive(old));
  expect([space.starts("notes").length, space.starts("tracker").length]).toEqual([2, 1]);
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
] as const)(
  "in %s at %d pixels the page fits, and markup from backends and agents stays text",
  async (colorScheme, width) => {
    const { page, shows, problems, modern, row, space } = await openStatus({
      colorScheme,
      viewport: { width, height: 800 },
    });
    await modern.call("echo", { text: MARKUP });
    await modern.call("tool_error");
    await modern.call(MARKUP).catch(() => {});
    space.write("config/groups.json", "{ broken");
    await page.locator("#faults", { hasText: "The edited config is not used" }).waitFor();
    expect(await page.locator("#connection").textContent()).toBe("Not ready");
    await page.locator(".call [data-field=tool]", { hasText: MARKUP }).waitFor();
    await row("planning").locator("summary").click();
    await shows("planning", "rules", "ms fixed");
    await shows("wiki", "state", "Disabled");
    await shows(MARKUP, "error", MARKUP);
    expect(await page.locator("img").count()).toBe(0);
    expect(await page.title()).toBe("mcp-proxy status");
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(width);
    const red = Number(/\d+/.exec(await page.evaluate("getComputedStyle(document.body).backgroundColor")));
    expect(red < 128).toBe(colorScheme === "dark");
    expect(problems).toEqual([]);
    await keepPicture(page, `${colorScheme}-${width}`);
  },
);

test("a group of 5,000 tools can be paged, sorted and filtered", async () => {
  const { row, shows, modern, problems } = await openStatus({}, 5000);
  await modern.call("stamp");
  const group = row("planning");
  await group.locator("summary").click();
  await shows("planning", "range", "1–50 of 5,00");
  await group.getByRole("button", { name: "Next" }).click();
  await shows("planning", "range", "51–100 of");
  await group.getByRole("button", { name: "Calls" }).click();
  await group.locator("tbody tr:first-child", { hasText: "stamp" }).waitFor();
  await group.getByRole("searchbox").fill("notes/");
  await shows("planning", "range", "1–1 of 1");
  await shows("planning", "cost", "tokens");
  expect(problems).toEqual([]);
});

test("on a phone, Restart warns of calls in flight, and a failure is said in view", async () => {
  const phone = { viewport: { width: 360, height: 480 } };
  const { page, row, modern, space, running } = await openBackend((space) => space.backend("api"), phone);
  await modern.call("echo");
  const hanging = modern.call("hang");
  await until(() => space.received("api", "tools/call").length === 2);
  const starts = space.starts("api").length;
  const press = (name: string) => row("api").getByRole("button", { name, exact: true }).click();
  await page.route("**/status/data", (route) => setTimeout(() => route.continue().catch(() => {}), 1000));
  await press("Restart api");
  await page.getByText("would fail 1 call in flight").waitFor();
  await keepPicture(page, "restart");
  expect(space.starts("api")).toHaveLength(starts);
  await press("Restart anyway");
  expect(await hanging).toMatchObject({ isError: true });
  await until(() => space.starts("api").length === starts + 1);

  await running.stop();
  await page.locator("[aria-busy]").waitFor({ state: "detached" });
  await press("Restart api");
  const notice = page.getByText("The service did not answer");
  const box = await notice.boundingBox();
  expect(box && box.y >= 0 && box.y + box.height <= 480).toBe(true);
  await press("Dismiss");
  await notice.waitFor({ state: "hidden" });
});

test("a remote backend that goes down shows as failed, and as running when it is back", async () => {
  const remote = await legacyServer();
  const { page, modern, shows, row } = await openBackend(() => ({ url: remote.url }));
  await modern.call("echo");
  await shows("api", "state", "Running");
  remote.stop();
  await modern.call("echo");
  await shows("api", "state", "Failed");
  await shows("api", "error", `127.0.0.1:${remote.port}`);
  expect(await page.locator("#connection").textContent()).toBe("1 backend down");
  expect(await row("g").locator(".problems").textContent()).toContain('Backend "api" has failed');
  await keepPicture(page, "down");
  await legacyServer(undefined, remote.port);
  await modern.call("echo");
  await shows("api", "state", "Running");
});

test("a backend that needs a login says so with the command, until that has been run", async () => {
  const { server } = await protectedServer();
  const { shows, space, page, row } = await openBackend(() => ({ url: server.url }));
  await shows("api", "state", "Needs login");
  await shows("api", "error", "mcp-proxy login api");
  await keepPicture(page, "login");
  await space.run(["login", "api"], { env: { BROWSER: `"${NODE}" -e "fetch(process.argv[1])"` } });
  await shows("g", "tools", "1 tool");
  expect(await row("api").locator(".badge").textContent()).toMatch(/Running|Idle/);
});

test.each([1200, 360])("at %d pixels, tools that are listed for each caller are said to be so", async (width) => {
  const space = new Workspace();
  const api = { ...space.backend("api"), env: { KEY: "${header:X-Key}" } };
  const own = { tools: [{ serverName: "api", originalName: "echo" }] };
  const mixed = { tools: [...everythingOf("api").tools, { serverName: "notes", originalName: "slow" }] };
  space.configure({ mcpServers: { api, notes: space.backend("notes") } });
  space.write("config/groups.json", { audit: true, groups: { own, mixed } });
  const viewport = { width, height: 800 };
  const { page, row, shows, client, problems } = await openService(space, ["own", "mixed"], { viewport });
  await client({ era: "modern", headers: { "x-key": "north wind key" } }).call("echo", { text: "north wind key" });
  await shows("api", "tools", "per caller");
  await shows("own", "tools", "Tools depend on the caller");
  await shows("mixed", "tools", "1 tool served to every caller");
  await shows("mixed", "perCaller", "their own key lists from api");
  await row("own").locator("summary").click();
  await shows("own", "rules", "whose own key lists it");
  await page.locator(".call", { hasText: '{"text":"${header:X-Key}"}' }).waitFor();
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(width);
  expect(problems).toEqual([]);
  await keepPicture(page, `per-caller-${width}`);
});

test("a link on another site signs in", async () => {
  const space = new Workspace();
  const [{ link }, page] = await Promise.all([startService(space, ["serve", "all"]), openBrowser()]);
  const chat = await listen(({ response }) =>
    response.writeHead(200, { "content-type": "text/html" }).end(`<a href="${link}">status</a>`),
  );
  await page.goto(`http://localhost:${chat.port}`);
  await page.getByRole("link").click();
  await page.waitForURL("**/status");
  expect(await page.locator("h1").textContent()).toStartWith("mcp-proxy");
});

test.each(["", "/tools"])(
  "behind nginx with TLS at %j, a pasted link gives a secure cookie, and Restart works",
  async (prefix) => {
    const space = new Workspace();
    space.configure({
      mcpServers: { api: { ...space.backend("api"), start: "eager" } },
      groups: { g: everythingOf("api") },
    });
    const [service, port] = await Promise.all([startService(space, ["serve", "g"]), freePort()]);
    const { cert, key } = selfSigned("localhost");
    const tls = `ssl; ssl_certificate ${space.write("cert.pem", cert)}; ssl_certificate_key ${space.write("key.pem", key)}`;
    startNginx(space, (shipped) =>
      addPrefix(shipped, prefix)
        .replace(/:800[12]\b/g, `:${service.port}`)
        .replace(":8080", `:${port} ${tls}`),
    );
    await until(() => fetch(`http://127.0.0.1:${port}`), "nginx");

    const page = await openBrowser({ ignoreHTTPSErrors: true, viewport: { width: 360, height: 600 } });
    await page.goto(`https://localhost:${port}${prefix}/`);
    expect(await page.locator("h1").textContent()).toBe("This page needs a link");
    await keepPicture(page, "locked");
    await page.getByRole("textbox").fill((await space.run(["token", "--link"])).stdout.trim());
    await page.getByRole("button").click();
    await page.getByText("Running", { exact: true }).waitFor();
    expect(page.url()).toBe(`https://localhost:${port}${prefix}/status`);
    expect(await page.context().cookies()).toMatchObject([{ secure: true, httpOnly: true, path: `${prefix}/status` }]);
    await page.getByRole("button", { name: "Restart api" }).click();
    await until(() => space.starts("api").length === 2);
  },
);
