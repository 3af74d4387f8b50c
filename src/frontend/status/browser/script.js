const POLL_MS = 1000;
const TIMEOUT_MS = 10_000;
const NOTICE_MS = 15_000;
const STATE_NAMES = {
  ready: "Running",
  degraded: "Partly failed",
  starting: "Starting",
  stopped: "Idle",
  failed: "Failed",
  disabled: "Disabled",
  missing: "Missing",
};
const OUTCOME_NAMES = { ok: "OK", error: "Error", refused: "Refused", cancelled: "Cancelled", unknown: "Unknown" };
const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
];

const byId = (id) => document.getElementById(id);
const formatCount = (number) => number.toLocaleString("en");
const joinParts = (...parts) => parts.filter(Boolean).join(" · ");
const plural = (number, noun) => `${formatCount(number)} ${noun}${number === 1 ? "" : "s"}`;

function formatAge(ms) {
  const seconds = Math.max(0, ms / 1000);
  const [unit, size] = UNITS.find(([, each]) => seconds >= each) ?? ["s", 1];
  return `${Math.floor(seconds / size)} ${unit}`;
}

function formatLatency(ms) {
  return ms < 1000 ? `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms` : `${(ms / 1000).toFixed(1)} s`;
}

/** Leaves unchanged text alone, so that a selection in it survives. */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function fill(root, texts) {
  for (const [name, text] of Object.entries(texts)) setText(root.querySelector(`[data-field="${name}"]`), text);
}

/** Keeps one element for each item from update to update, so that focus and open details stay as they are. */
function showList(list, templateId, items, show, findKey = (item) => item.name) {
  const existing = new Map([...list.children].map((element) => [element.dataset.name, element]));
  const elements = items.map((item, index) => {
    const key = String(findKey(item, index));
    const element = existing.get(key) ?? byId(templateId).content.firstElementChild.cloneNode(true);
    element.dataset.name = key;
    show(element, item);
    return element;
  });
  const isSame = elements.length === list.children.length && elements.every((each, i) => each === list.children[i]);
  if (!isSame) list.replaceChildren(...elements);
}

const byPosition = (_, index) => index;

function showMessages(list, messages) {
  showList(list, "message", messages, setText, byPosition);
}

/** `path` is below the page's own, which a reverse proxy may have put under a prefix. */
function request(path, options) {
  const url = location.pathname.replace(/\/$/, "") + path;
  return fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS), ...options });
}

// Backends

function describeState({ state, since, pids, isolated, failedProcesses, callsInFlight, isRetrying }, now) {
  if (state === "stopped") return "starts when called";
  if (isRetrying) return "trying again";
  if (state === "missing") return "not in the config";
  return joinParts(
    since && formatAge(now - since),
    isolated > 0 ? `${isolated} isolated` : pids.length > 0 && `pid ${pids.join(", ")}`,
    state === "ready" && failedProcesses > 0 && `${failedProcesses} failed`,
    callsInFlight > 0 && `${formatCount(callsInFlight)} in flight`,
  );
}

function formatTools({ isPerCaller, tools, servedTools }) {
  if (isPerCaller) return "per caller";
  if (tools === undefined) return "–";
  return servedTools === tools ? formatCount(tools) : `${formatCount(servedTools)} of ${formatCount(tools)}`;
}

function showBackend(row, backend, now) {
  const { label, launch, calls, failures, lastError } = backend;
  const state = backend.state === "ready" && backend.failedProcesses > 0 ? "degraded" : backend.state;
  fill(row, {
    label,
    launch,
    state: backend.needsLogin ? "Needs login" : STATE_NAMES[state],
    detail: describeState(backend, now),
    tools: formatTools(backend),
    calls: formatCount(calls),
    failures: formatCount(failures),
    median: calls > 0 ? formatLatency(backend.medianMs) : "–",
    p95: calls > 0 ? formatLatency(backend.p95Ms) : "–",
    errorTitle: lastError?.at ? `Last error, ${formatAge(now - lastError.at)} ago` : "Last error",
    error: lastError?.error ?? "",
  });
  // The error opens when a backend fails and closes when it recovers. In between, the reader decides.
  const details = row.querySelector("details");
  if (row.dataset.state !== state && state !== "starting") details.open = state === "failed" || state === "degraded";
  details.hidden = !lastError;
  row.dataset.state = state;
  row.classList.toggle("has-failures", failures > 0);
  row.querySelector("code").title = launch;
  const button = row.querySelector("[data-action=restart]");
  button.hidden = state === "disabled" || state === "missing";
  button.setAttribute("aria-label", `Restart ${label}`);
}

/** Shows a message in the backend's own row, where the reader is looking. With no text, it takes the message away. */
function showNotice(row, text, isQuestion = false) {
  const notice = row.querySelector(".notice");
  const hadFocus = notice.contains(document.activeElement);
  clearTimeout(Number(notice.dataset.timer));
  notice.hidden = !text;
  if (hadFocus) row.querySelector("[data-action=restart]").focus({ preventScroll: true });
  if (!text) return;
  fill(notice, { notice: text });
  notice.querySelector("[data-action=force]").hidden = !isQuestion;
  setText(notice.querySelector("[data-action=dismiss]"), isQuestion ? "Cancel" : "Dismiss");
  notice.scrollIntoView({ block: "nearest" });
  notice.dataset.timer = setTimeout(() => showNotice(row), NOTICE_MS);
}

async function explainRefusal(response) {
  if (response.status === 401) return "You are signed out.";
  const body = await response.json().catch(() => undefined);
  return body?.error?.message ?? `The service answered ${response.status}.`;
}

async function restart(row, isForced) {
  const button = row.querySelector("[data-action=restart]");
  if (button.hasAttribute("aria-busy")) return;
  button.setAttribute("aria-busy", "true");
  showNotice(row);
  try {
    const query = new URLSearchParams({ backend: row.dataset.name, ...(!isForced && { ifIdle: "" }) });
    const headers = { "X-Requested-With": "fetch" };
    const response = await request(`/restart?${query}`, { method: "POST", headers });
    if (response.status === 409) {
      const { callsInFlight } = await response.json();
      showNotice(row, `A restart would fail ${plural(callsInFlight, "call")} in flight.`, true);
    } else if (!response.ok) showNotice(row, `Not restarted. ${await explainRefusal(response)}`);
    // Only a restart waits for new figures. A notice's buttons do nothing while this one is busy.
    else await update();
  } catch {
    showNotice(row, "The service did not answer, so the backend may not have been restarted.");
  }
  button.removeAttribute("aria-busy");
}

byId("backends").addEventListener("click", ({ target, detail }) => {
  const { action } = target.dataset;
  // The second click of a double click would restart again, or answer a question that has not been read.
  if (!action || detail > 1) return;
  const row = target.closest(".backend");
  if (action === "dismiss") showNotice(row);
  else restart(row, action === "force");
});

// Groups

function summarizeTools({ tools, perCaller }) {
  if (perCaller.length === 0) return `${plural(tools, "tool")} served`;
  return tools === 0 ? "Tools depend on the caller" : `${plural(tools, "tool")} served to every caller`;
}

function showGroup(card, group) {
  const { label, description, path, perCaller, exposure, tokens, problems } = group;
  const note = `Each caller gets the tools that their own key lists from ${perCaller.join(", ")}. They are not counted here.`;
  fill(card, {
    label,
    description,
    path,
    perCaller: perCaller.length > 0 ? note : "",
    tools: summarizeTools(group),
    cost: tokens ? `~${plural(tokens[exposure], "token")}` : "",
  });
  showMessages(card.querySelector(".problems"), problems);
  const most = Math.max(1, ...Object.values(tokens ?? {}));
  const modes = Object.keys(tokens ?? {}).map((name) => ({ name }));
  showList(card.querySelector(".modes"), "mode", modes, (row, { name }) => {
    fill(row, { name, tokens: `~${formatCount(tokens[name])}` });
    row.setAttribute("aria-current", String(name === exposure));
    row.querySelector(".bar span").style.width = `${(100 * tokens[name]) / most}%`;
  });
}

function showTool(row, { name, origin = "helper", rules, problem = "", tokens, calls, failures }) {
  fill(row, {
    name,
    origin,
    rules: rules.join("\n"),
    problem,
    tokens: tokens === undefined ? "–" : `~${formatCount(tokens)}`,
    calls: formatCount(calls),
    failures: formatCount(failures),
  });
  row.classList.toggle("has-failures", failures > 0);
}

function buildToolsPath(table) {
  const { sort = "", offset = 0 } = table.dataset;
  const group = table.closest(".group").dataset.name;
  return `/tools?${new URLSearchParams({ group, filter: table.querySelector("input").value, sort, offset })}`;
}

/** A failure is left to `update`, which meets it too and says so for the whole page. */
async function updateTools(table) {
  const path = buildToolsPath(table);
  const page = await request(path)
    .then((response) => response.ok && response.json())
    .catch(() => undefined);
  // The reader may have typed more while this answer was on its way.
  if (!page || path !== buildToolsPath(table)) return;
  const { total, offset, pageSize, tools } = page;
  Object.assign(table.dataset, { offset, pageSize });
  const range = `${formatCount(offset + 1)}–${formatCount(offset + tools.length)} of ${formatCount(total)}`;
  fill(table, { range: total > 0 ? range : "No tools to show" });
  const [previous, next] = table.querySelectorAll("[data-step]");
  previous.hidden = next.hidden = total <= pageSize;
  previous.disabled = offset === 0;
  next.disabled = offset + pageSize >= total;
  showList(table.querySelector("tbody"), "tool", tools, showTool, byPosition);
}

byId("groups").addEventListener("toggle", ({ target }) => target.open && updateTools(target), { capture: true });

byId("groups").addEventListener("input", ({ target }) => {
  const table = target.closest(".tools");
  table.dataset.offset = 0;
  updateTools(table);
});

byId("groups").addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  const table = target.closest(".tools");
  const { dataset } = table;
  const { step, sort } = target.dataset;
  dataset.offset = step ? Number(dataset.offset) + step * dataset.pageSize : 0;
  if (sort) dataset.sort = sort === dataset.sort ? "" : sort;
  for (const button of table.querySelectorAll("[data-sort]"))
    button.setAttribute("aria-pressed", String(button.dataset.sort === dataset.sort));
  updateTools(table);
});

// Recent calls

function showCall(row, call, now) {
  const { tool, caller, group, server, via, method, outcome, isRunning, time, ms, reason = "" } = call;
  fill(row, {
    outcome: isRunning ? "Running" : OUTCOME_NAMES[outcome],
    tool,
    context: joinParts(
      method,
      caller,
      `in ${group.replaceAll(",", ", ")}`,
      server && `to ${server}`,
      via && `via ${via}`,
    ),
    when: joinParts(ms !== undefined && formatLatency(ms), `${formatAge(now - Date.parse(time))} ago`),
    arguments: call.arguments === "{}" ? "" : (call.arguments ?? ""),
    reason,
  });
  row.dataset.state = isRunning ? "starting" : outcome;
  row.querySelector("time").title = time;
}

function showAudit(audit, now) {
  byId("audit").hidden = !audit;
  byId("calls").dataset.empty = audit?.whyEmpty ?? "";
  const show = (row, call) => showCall(row, call, now);
  showList(byId("calls"), "call", audit?.calls ?? [], show, ({ id }) => id);
}

// The whole page

function showBadge(state, text) {
  byId("connection").dataset.state = state;
  setText(byId("connection"), text);
}

function showOffline(text) {
  showBadge("failed", text);
  document.body.classList.add("is-stale");
}

function showStatus(status) {
  const { version, now, startedAt, faults, total, backends, groups } = status;
  const countIn = (...states) => backends.filter(({ state }) => states.includes(state)).length;
  fill(byId("summary"), {
    about: `${version} · up ${formatAge(now - startedAt)}`,
    running: `${countIn("ready")} of ${backends.length}`,
    sessions: formatCount(status.sessions),
    calls: formatCount(total.calls),
    failures: formatCount(total.failures),
  });
  showMessages(byId("faults"), faults);
  setText(byId("record"), status.isRecording ? "calls are from the usage record" : "calls are since the start");
  showList(byId("backends"), "backend", backends, (row, backend) => showBackend(row, backend, now));
  showList(byId("groups"), "group", groups, showGroup);
  showAudit(status.audit, now);

  const down = countIn("failed", "missing");
  document.body.classList.remove("is-stale");
  if (status.isDraining) showBadge("starting", "Stopping");
  else if (faults.length > 0) showBadge("failed", "Not ready");
  else if (down > 0) showBadge("failed", `${plural(down, "backend")} down`);
  else showBadge("ready", "Live");
}

async function update() {
  try {
    const response = await request("/data");
    if (response.status === 401) showOffline("Signed out: run mcp-proxy token --link");
    else if (!response.ok) showOffline(`Error ${response.status}, retrying`);
    else {
      showStatus(await response.json());
      await Promise.all(Array.from(document.querySelectorAll(".tools[open]"), updateTools));
    }
  } catch {
    showOffline("Offline, retrying");
  }
}

showStatus(JSON.parse(byId("first").textContent));
for (;;) {
  if (!document.hidden) await update();
  await new Promise((done) => setTimeout(done, POLL_MS));
}
