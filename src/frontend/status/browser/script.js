const POLL_MS = 1000;
const TIMEOUT_MS = 10_000;
const STATE_NAMES = { ready: "Running", starting: "Starting", stopped: "Idle", failed: "Failed", disabled: "Disabled" };
const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
];

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

function age(ms) {
  const seconds = Math.max(0, ms / 1000);
  const [unit, size] = UNITS.find(([, each]) => seconds >= each) ?? ["s", 1];
  return `${Math.floor(seconds / size)} ${unit}`;
}

function latency(ms, calls) {
  if (calls === 0) return "–";
  return ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

/** Leaves unchanged text alone, so that a selection in it survives. */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function fill(root, texts) {
  for (const [name, text] of Object.entries(texts)) setText(root.querySelector(`[data-field="${name}"]`), text);
}

/** Keeps one element for each item from update to update, so that focus and open details stay as they are. */
function showList(list, templateId, items, show) {
  const existing = new Map([...list.children].map((element) => [element.dataset.name, element]));
  const elements = items.map((item) => {
    const element = existing.get(item.name) ?? byId(templateId).content.firstElementChild.cloneNode(true);
    element.dataset.name = item.name;
    show(element, item);
    return element;
  });
  const isSame = elements.length === list.children.length && elements.every((each, i) => each === list.children[i]);
  if (!isSame) list.replaceChildren(...elements);
}

function detailOf({ state, since, pids, isIsolated }, now) {
  if (state === "stopped") return "starts when called";
  if (since === undefined) return "";
  const processes = isIsolated ? `${pids.length} isolated` : pids.length > 0 && `pid ${pids[0]}`;
  return [age(now - since), processes].filter(Boolean).join(" · ");
}

function showBackend(element, backend, now) {
  const { label, launch, state, calls, failures, lastError } = backend;
  fill(element, {
    label,
    launch,
    state: STATE_NAMES[state],
    detail: detailOf(backend, now),
    tools: count(backend.tools),
    calls: count(calls),
    failures: count(failures),
    median: latency(backend.medianMs, calls),
    p95: latency(backend.p95Ms, calls),
    errorTitle: lastError?.at ? `Last error, ${age(now - lastError.at)} ago` : "Last error",
    error: lastError?.error ?? "",
  });
  const details = element.querySelector("details");
  if (lastError && (details.hidden || (state === "failed" && element.dataset.state !== state))) details.open = true;
  details.hidden = !lastError;
  element.dataset.state = state;
  element.classList.toggle("has-failures", failures > 0);
  element.querySelector("code").title = launch;
  element.querySelector("button").setAttribute("aria-label", `Restart ${label}`);
}

function showGroup(element, { label, description, path, tools, exposure, tokens }) {
  fill(element, {
    label,
    description,
    path,
    tools: plural(tools, "tool"),
    cost: `~${plural(tokens[exposure], "token")}`,
  });
  const most = Math.max(1, ...Object.values(tokens));
  const modes = Object.keys(tokens).map((name) => ({ name }));
  showList(element.querySelector(".modes"), "mode", modes, (row, { name }) => {
    fill(row, { name, tokens: `~${count(tokens[name])}` });
    row.setAttribute("aria-current", String(name === exposure));
    row.querySelector(".bar span").style.width = `${(100 * tokens[name]) / most}%`;
  });
}

function showConnection(state, text) {
  byId("connection").dataset.state = state;
  setText(byId("connection"), text);
  document.body.classList.toggle("is-stale", state === "failed");
}

function show({ version, now, startedAt, isDraining, isRecording, sessions, total, backends, groups }) {
  fill(byId("summary"), {
    about: `${version} · up ${age(now - startedAt)}`,
    running: `${backends.filter(({ state }) => state === "ready").length} of ${backends.length}`,
    sessions: count(sessions),
    calls: count(total.calls),
    failures: count(total.failures),
  });
  setText(byId("record"), isRecording ? "calls are from the usage record" : "calls are since the start");
  showList(byId("backends"), "backend", backends, (element, backend) => showBackend(element, backend, now));
  showList(byId("groups"), "group", groups, showGroup);
  if (isDraining) showConnection("starting", "Stopping");
  else showConnection("ready", "Live");
}

async function update() {
  try {
    const response = await fetch("/status/data", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.status === 401) showConnection("failed", "Signed out: run mcp-proxy token --link");
    else if (response.ok) show(await response.json());
    else showConnection("failed", `Error ${response.status}, retrying`);
  } catch {
    showConnection("failed", "Offline, retrying");
  }
}

async function restart(button) {
  const { name } = button.closest("li").dataset;
  const notice = byId("notice");
  button.setAttribute("aria-busy", "true");
  try {
    const request = { method: "POST", headers: { "X-Requested-With": "fetch" } };
    const response = await fetch(`/status/restart?${new URLSearchParams({ backend: name })}`, request);
    if (!response.ok) throw new Error(`the service answered ${response.status}`);
    notice.hidden = true;
  } catch (error) {
    notice.textContent = `${name} was not restarted: ${error.message}.`;
    notice.hidden = false;
  }
  await update();
  button.removeAttribute("aria-busy");
}

byId("backends").addEventListener("click", ({ target }) => {
  if (target.matches("button:not([aria-busy])")) restart(target);
});

show(JSON.parse(byId("first").textContent));
for (;;) {
  await new Promise((done) => setTimeout(done, POLL_MS));
  if (!document.hidden) await update();
}
