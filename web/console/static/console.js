// This script keeps the page in step with the log. The server renders everything, so links and forms work without it.

import { oneStopEach } from "./keys.js";
import { patch } from "./patch.js";

const POLL_MS = 400;
const NOTICE_MS = 6000;
const PATIENCE_MS = 60000;
const byId = (id) => document.getElementById(id);

// URLs start from the origin, since browsers refuse a relative fetch on a page whose address holds a password.
const ask = (path, options) => fetch(location.origin + path, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });

let wanted = location.pathname + location.search;
let shown = wanted;
let isStale = false;
let loading = null;
let isDragging = false;

// Only one request runs at a time, for the latest wanted address, so that dragging the slider builds no backlog.
function refresh() {
  isStale = true;
  document.body.classList.toggle("loading", shown !== wanted);
  loading ??= (async () => {
    try {
      while (isStale) {
        isStale = false;
        await load(wanted);
      }
      byId("offline").textContent = "";
    } catch (error) {
      isStale = true;
      showOffline(error);
    } finally {
      loading = null;
    }
  })();
  return loading;
}

async function load(address) {
  const response = await ask(address, { headers: { Accept: "text/html" } });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!fresh.getElementById("slider")) throw new Error(fresh.querySelector("main p")?.textContent ?? response.statusText);
  keepingFocus(() => patch(byId("page"), fresh.getElementById("page")));
  document.title = fresh.title;
  shown = address;
  document.body.classList.toggle("loading", shown !== wanted);
  if (shown === wanted && !isDragging) {
    byId("slider").value = byId("slider").defaultValue;
    if (shown !== location.pathname + location.search) history.replaceState(null, "", shown);
  }
  oneStopEach();
}

// If the change removes the focused control, focus stays in its panel.
function keepingFocus(change) {
  const around = [];
  for (let each = document.activeElement; each; each = each.parentElement?.closest("[tabindex]")) around.push(each);
  change();
  if (!around[0]?.isConnected) around.find((each) => each.isConnected)?.focus({ preventScroll: true });
}

function showOffline(error) {
  const reason = error instanceof TypeError ? "the stack does not answer" : error.message;
  const text = `This page is not being updated: ${reason}`;
  if (byId("offline").textContent !== text) byId("offline").textContent = text;
}

async function poll() {
  try {
    if (!document.hidden) {
      const answer = await (await ask("/log/head")).json();
      if (answer.error) throw new Error(answer.error.message);
      if (isStale || String(answer.position) !== byId("page").dataset.head) await refresh();
    }
  } catch (error) {
    isStale = true;
    showOffline(error);
  }
  setTimeout(poll, POLL_MS);
}

let noticeTimer;

// An error stays until it is dismissed, since it may take a while to read.
function notify(text, hasFailed = false) {
  clearTimeout(noticeTimer);
  byId("notice").textContent = text;
  byId("notice").classList.toggle("refused", hasFailed);
  if (text && !hasFailed) noticeTimer = setTimeout(() => notify(""), NOTICE_MS);
}

function scrub() {
  const slider = byId("slider");
  const url = new URL(wanted, location.origin);
  url.searchParams.delete("before");
  if (slider.value === slider.max) url.searchParams.delete("at");
  else url.searchParams.set("at", slider.value);
  wanted = url.pathname + url.search;
  refresh();
}

let opener = null;

async function follow(link, address) {
  const opensPanel = link.matches("[data-part]") && !link.closest("#inspector");
  const closesPanel = link.id === "close";
  history.pushState(null, "", (wanted = address));
  await refresh();
  if (opensPanel) {
    opener = link;
    byId("inspector")?.focus();
  }
  if (closesPanel) opener?.focus();
}

async function submit(form) {
  if (form.hasAttribute("aria-busy")) return;
  if (shown !== wanted) return notify("Nothing was done: the page was still changing.", true);
  form.setAttribute("aria-busy", "true");
  try {
    const body = new URLSearchParams(new FormData(form));
    const response = await ask(form.getAttribute("action"), { method: "POST", body, headers: { Accept: "application/json" } });
    const answer = await response.json();
    notify(answer.message ?? answer.error.message, !response.ok);
    const typed = form.querySelector("input[required]");
    if (response.ok && typed) typed.value = "";
    await refresh();
  } catch {
    notify("The stack did not answer, so this may or may not have been done.", true);
  } finally {
    form.removeAttribute("aria-busy");
  }
}

document.addEventListener("click", (event) => {
  if (event.target.id === "notice" && getSelection().isCollapsed) notify("");
  const link = event.target.closest("#page a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey || link.closest("header")) return;
  const url = new URL(link.getAttribute("href"), location.origin);
  if (url.origin !== location.origin || url.pathname !== location.pathname || !byId("slider")) return;
  if (link.hasAttribute("target") || url.hash) return;
  event.preventDefault();
  follow(link, url.pathname + url.search);
});

document.addEventListener("submit", (event) => {
  if (event.target.getAttribute("method") !== "post") return;
  event.preventDefault();
  submit(event.target);
});

document.addEventListener("input", ({ target }) => {
  if (target.id === "slider") scrub();
  if (target.name === "accelerator") offerTopologies();
});

function offerTopologies() {
  const fields = document.querySelector("#new-slice form")?.elements;
  fields?.topology.setAttribute("list", `topologies-${fields.accelerator.value}`);
}

document.addEventListener("focusin", offerTopologies);
document.addEventListener("pointerdown", ({ target }) => (isDragging = target.id === "slider"));
for (const type of ["pointerup", "pointercancel"]) {
  document.addEventListener(type, () => {
    if (isDragging) refresh();
    isDragging = false;
  });
}

document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  if (byId("notice").classList.contains("refused")) notify("");
  else byId("close")?.click();
});

addEventListener("popstate", () => {
  wanted = location.pathname + location.search;
  if (byId("slider")) refresh();
});

oneStopEach();
if (byId("slider")) poll();
