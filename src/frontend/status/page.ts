import { createHash } from "node:crypto";
import script from "./browser/script.js" with { type: "text" };
import style from "./browser/style.css" with { type: "text" };
import type { Status } from "./model.ts";
import { LINK_MINUTES } from "./sign-in.ts";

function hashForPolicy(text: string): string {
  return `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
}

const POLICY = [
  "default-src 'none'",
  `script-src ${hashForPolicy(script)}`,
  `style-src ${hashForPolicy(style)}`,
  "connect-src 'self'",
  "img-src data:",
  "base-uri 'none'",
  "form-action 'self'",
  "frame-ancestors 'none'",
];

export const PAGE_HEADERS = {
  "Content-Type": "text/html; charset=utf-8",
  "Content-Security-Policy": POLICY.join("; "),
  "Cache-Control": "no-store",
  // With "no-referrer" a browser may send our own posts with the origin "null".
  "Referrer-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
};

const ICON = encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path d="M1 3l7 5-7 5M1 8h14" fill="none" stroke="#4f7cf0" stroke-width="2" stroke-linecap="round" stroke-linejoin="round"/></svg>',
);

function renderPage(body: string): string {
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>mcp-proxy status</title>
<link rel="icon" href="data:image/svg+xml,${ICON}">
<style>${style}</style>
</head>
<body>
${body}
</body>
</html>
`;
}

/** Anyone can see this page, so it does not name the config folder. */
export function renderLockedPage(hadKey: boolean, pagePath: string): string {
  return renderPage(`<main class="locked card">
<h1>${hadKey ? "This link no longer works" : "This page needs a link"}</h1>
<p>A link works once, within ${LINK_MINUTES} minutes. For a new one, run this where the service runs:</p>
<pre>mcp-proxy token --link</pre>
<form action="${pagePath}">
<label for="key">Open the link, or paste it here if you reach the service by another address.</label>
<input id="key" name="key" required autocomplete="off" spellcheck="false"><button>Open</button>
</form>
</main>`);
}

function renderFigure(field: string, label: string): string {
  return `<div><dt>${label}</dt><dd data-field="${field}"></dd></div>`;
}

function renderSortButton(key: string, label: string): string {
  return `<th class="number"><button type="button" class="sort" data-sort="${key}" aria-pressed="false">${label}</button></th>`;
}

const TEMPLATES = `<template id="message"><li class="message"></li></template>
<template id="backend"><li class="backend">
  <div class="identity"><h3 data-field="label"></h3><code class="quiet" data-field="launch"></code></div>
  <div class="condition"><span class="badge" data-field="state"></span><span class="quiet" data-field="detail"></span></div>
  <dl>${renderFigure("tools", "Tools")}${renderFigure("calls", "Calls")}${renderFigure("failures", "Failed")}${renderFigure("median", "Median")}${renderFigure("p95", "95%")}</dl>
  <button type="button" data-action="restart">Restart</button>
  <div class="notice" role="alert" hidden><p data-field="notice"></p><button type="button" data-action="force">Restart anyway</button><button type="button" data-action="dismiss"></button></div>
  <details hidden><summary data-field="errorTitle"></summary><pre data-field="error"></pre></details>
</li></template>
<template id="group"><li class="group card">
  <div>
    <div class="heading"><h3 data-field="label"></h3><strong data-field="cost"></strong></div>
    <p class="quiet" data-field="description"></p>
    <code class="quiet" data-field="path"></code>
    <p class="quiet" data-field="perCaller"></p>
  </div>
  <ul class="modes"></ul>
  <ul class="problems messages"></ul>
  <details class="tools"><summary class="toggle" data-field="tools"></summary>
    <div class="toolbar">
      <input type="search" placeholder="Filter by tool or backend" aria-label="Filter by tool or backend">
      <span class="quiet range" data-field="range"></span>
      <button type="button" data-step="-1">Previous</button><button type="button" data-step="1">Next</button>
    </div>
    <table><thead><tr><th>Tool</th>${renderSortButton("tokens", "Tokens")}${renderSortButton("calls", "Calls")}${renderSortButton("failures", "Failed")}</tr></thead><tbody></tbody></table>
  </details>
</li></template>
<template id="mode"><li><span data-field="name"></span><span class="bar"><span></span></span><span data-field="tokens"></span></li></template>
<template id="tool"><tr>
  <td><code data-field="name"></code> <span class="quiet origin" data-field="origin"></span><p class="rules" data-field="rules"></p><p class="problem" data-field="problem"></p></td>
  <td class="number" data-field="tokens"></td><td class="number" data-field="calls"></td><td class="number" data-field="failures"></td>
</tr></template>
<template id="call"><li class="call">
  <span class="badge" data-field="outcome"></span>
  <p><code data-field="tool"></code> <span class="quiet" data-field="context"></span></p>
  <time class="quiet" data-field="when"></time>
  <code class="quiet arguments" data-field="arguments"></code>
  <p class="problem" data-field="reason"></p>
</li></template>`;

/** The script fills each `data-field` with text, so nothing from a config, a backend or an agent is parsed as HTML. */
export function renderStatusPage(status: Status, pagePath: string): string {
  return renderPage(`<main>
<header id="summary">
  <h1>mcp-proxy <span class="quiet" data-field="about"></span></h1>
  <p class="badge" id="connection" role="status"></p>
  <ul id="faults" class="messages" role="alert"></ul>
  <dl class="totals">
    ${renderFigure("running", "Backends running")}${renderFigure("sessions", "Sessions")}${renderFigure("calls", "Tool calls")}${renderFigure("failures", "Failed calls")}
  </dl>
</header>
<noscript><p>This page needs JavaScript. <a href="${pagePath}/data">The same figures as JSON</a></p></noscript>
<h2>Backends <span class="quiet" id="record"></span></h2>
<ul id="backends" class="card" data-empty="The served groups use no backend."></ul>
<h2>Groups <span class="quiet">tokens that the tool list costs on every turn</span></h2>
<ul id="groups"></ul>
<section id="audit" hidden>
<h2>Recent calls <span class="quiet">from the audit log, newest first</span></h2>
<ul id="calls" class="card"></ul>
</section>
</main>
${TEMPLATES}
<script type="application/json" id="first">${JSON.stringify(status).replaceAll("<", "\\u003c")}</script>
<script type="module">${script}</script>`);
}
