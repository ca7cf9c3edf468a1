// Asks the RIC for an update twice a second, and hands each part to what shows it.
// Every answer stands by itself, so reconnecting is only asking again.

import { showKpis } from "./charts.js";
import { byId, counted, number, setText } from "./dom.js";
import { NetworkMap } from "./map.js";
import { showLog, showPolicies, showRoster, showUe } from "./panels.js";

const EVERY_MS = 500;
const TIMEOUT_MS = 70_000;
/** O1 data is missed once it is so many times later than playback allows for. */
const QUIET_LAGS = 3;

let ue = null;
/** The policy whose body is to be fetched. */
let policy = null;
let shownFilter = "";
let asking = false;
let askAgain = false;
let timer;

export const map = new NetworkMap(selectUe);

function selectUe(chosen) {
  ue = chosen;
  map.select(ue);
  byId("find-ue").value = ue ?? "";
  if (ue === null) showDetail(null);
  else ask();
}

function showDetail(detail) {
  if (!detail && byId("ue").contains(document.activeElement)) byId("map").focus();
  byId("ue").hidden = !detail;
  byId("messages").hidden = Boolean(detail);
  if (detail) showUe(detail);
}

function openPolicy(chosen) {
  policy = chosen;
  setText(byId("policy-title"), `${policy.id} (${policy.type})`);
  setText(byId("policy").querySelector("pre"), "Loading…");
  byId("policy").showModal();
  ask();
}

function showLink(text) {
  setText(byId("link"), text);
  byId("link").classList.toggle("live", text === "Live");
  document.querySelector("main").classList.toggle("stale", text !== "Live");
}

function mapNote({ roster, broker, quiet_s }, frame) {
  const overdue = 1000 * quiet_s > QUIET_LAGS * map.playback.lagMs;
  if (overdue || !frame) {
    if (!roster.nodes.length) return "No E2 node is connected. Start one with riclab serve e2sim.";
    if (!overdue) return "Waiting for O1 data…";
    return `No O1 data for ${number(quiet_s)} s. The broker at ${broker} is away, or the nodes publish none.`;
  }
  return frame.schematic ? "This recording has no positions. UEs are drawn around their serving cells." : "";
}

function show(update, asked) {
  if (update.frame) {
    map.add(update.frame);
    showKpis(update.frame.kpis);
  }
  const frame = map.playback.newest;
  if (frame) {
    const sizes = [counted(frame.ue_id.length, "UE"), counted(frame.cell_id.length, "cell")];
    setText(byId("totals"), [`Simulated time ${number(frame.time_ms / 1000)} s`, ...sizes].join("  ·  "));
  }
  const note = mapNote(update, frame);
  setText(byId("map-note"), note);
  byId("map-note").hidden = !note;
  showRoster(update.roster);
  showPolicies(update.policies, openPolicy);
  if (!byId("log-pause").checked || asked.filter !== shownFilter) showLog(update.log, update.log_missed);
  shownFilter = asked.filter;
  if (ue !== null && update.ue?.id === ue) showDetail(update.ue);
  if (policy && policy === asked.policy) {
    setText(byId("policy").querySelector("pre"), update.policy_body);
    policy = null;
  }
}

async function fetchUpdate() {
  const query = new URLSearchParams({ log_kind: byId("log-kind").value, log_text: byId("log-text").value });
  const asked = { filter: String(query), policy };
  query.set("frame", map.playback.newest?.id ?? "");
  if (ue !== null) query.set("ue", ue);
  if (policy) query.set("policy_type", policy.type);
  if (policy) query.set("policy_id", policy.id);
  try {
    // The origin has no user name or password in it, which `fetch` would refuse.
    const url = new URL(`live/update?${query}`, location.origin + location.pathname);
    const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.ok) return [await response.json(), asked];
    showLink(response.status === 401 ? "The token is refused. Reload to give it again" : "Reconnecting…");
  } catch {
    showLink("The RIC is away. Reconnecting…");
  }
  return null;
}

/** One question at a time, and none from a tab that nobody sees. */
async function ask() {
  askAgain = asking;
  if (asking || document.hidden) return;
  clearTimeout(timer);
  asking = true;
  const answer = await fetchUpdate();
  asking = false;
  timer = setTimeout(ask, askAgain ? 0 : EVERY_MS);
  if (answer) {
    showLink("Live");
    show(...answer);
  }
}

byId("find-ue").addEventListener("input", ({ target: { valueAsNumber: id, value } }) => {
  if (Number.isSafeInteger(id) && id >= 0) selectUe(id);
  else if (!value) selectUe(null);
});
byId("ue-close").addEventListener("click", () => selectUe(null));
byId("policy").querySelector("button").addEventListener("click", () => byId("policy").close());
byId("log-kind").addEventListener("change", ask);
byId("log-text").addEventListener("input", ask);
document.addEventListener("keydown", ({ key }) => key === "Escape" && !byId("policy").open && selectUe(null));
document.addEventListener("visibilitychange", ask);
ask();
