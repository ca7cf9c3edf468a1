// The parts of the page that are text: who is connected, policies, messages, and the chosen UE.

import { Chart } from "./charts.js";
import { byId, counted, element, fillTable, keepChildren, number, setText } from "./dom.js";

const REASONS = {
  SCOPE_NOT_APPLICABLE: "scope does not apply",
  STATEMENT_NOT_APPLICABLE: "statement does not apply",
};
const CLOCK = new Intl.DateTimeFormat("en-GB", {
  hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3,
});

const rate = (perSecond) => number(perSecond, perSecond > 0 && perSecond < 9.5 ? 1 : 0);
const period = (ms) => (ms ? `${ms} ms` : "on event");

export function showRoster({ nodes, apps, subscriptions, left_out }) {
  fillTable("nodes", nodes.map((node) => ({ cells: [node.name, node.cells, rate(node.indications_per_s)] })));
  fillTable("apps", apps.map(({ name, priority, indications_per_s, controls_per_s, conflicts_lost, dropped }) => ({
    cells: [name, priority, rate(indications_per_s), rate(controls_per_s), conflicts_lost, dropped],
    failed: dropped > 0,
  })));
  fillTable("subscriptions", subscriptions.map(({ id, kind, node, apps, period_ms, indications_per_s }) => ({
    cells: [`${id} ${kind}`, node, apps.join(", "), period(period_ms), rate(indications_per_s)],
  })));
  setText(byId("roster-note"), left_out ? `And ${left_out} more.` : "");
}

export function showPolicies({ rows, left_out, problem }, onOpen) {
  const make = (policy) => {
    const lines = [element("b", "", policy.id), element("small", "", policy.type), element("span", "")];
    const button = element("button", "", ...lines);
    button.title = `${policy.id}\n${policy.type}`;
    button.addEventListener("click", () => onOpen(policy));
    return element("li", "", button);
  };
  const update = (item, { enforced, reason }) => {
    const status = item.querySelector("span");
    status.className = enforced ? "" : "failed";
    setText(status, enforced ? "✓ Enforced" : `✕ Not enforced${reason in REASONS ? `: ${REASONS[reason]}` : ""}`);
  };
  keepChildren(byId("policies"), rows, ({ type, id }) => `${type}/${id}`, make, update);
  const note = rows.length ? (left_out ? `And ${left_out} older ones.` : "") : "No policy is in force.";
  setText(byId("policies-note"), problem ?? note);
}

export function showLog(lines, missed) {
  fillTable("log", lines.map(({ epoch_s, sender, receiver, type, summary, failed, number: serial }) => ({
    key: `${serial} ${epoch_s}`,
    cells: [CLOCK.format(1000 * epoch_s), `${sender} → ${receiver}`, type, summary],
    failed,
  })));
  setText(byId("log-note"), missed ? `${counted(missed, "message")} came too fast to list` : "");
}

const levelsChart = new Chart(byId("ue-levels"), {
  title: "RSRP", unit: "dBm", names: ["Serving cell", "Best neighbour"], digits: 0, leastSpan: 10,
});

export function showUe({ id, levels, diary }) {
  const facts = levels && [
    `Cell ${levels.serving_cell}`,
    ...[[levels.throughput_mbps, 2, "Mbit/s"], [levels.speed_m_s, 1, "m/s"], [levels.height_m, 0, "m high"]]
      .filter(([value]) => value !== null)
      .map(([value, digits, unit]) => `${number(value, digits)} ${unit}`),
  ];
  setText(byId("ue-title"), `UE ${id}`);
  setText(byId("ue-facts"), facts?.join("  ·  ") ?? "O1 has no data on this UE.");
  levelsChart.show(levels?.time_s ?? [], [levels?.serving_rsrp_dbm ?? [], levels?.best_neighbour_rsrp_dbm ?? []]);
  fillTable("neighbours", (levels?.neighbours ?? []).map(([cell, level]) => ({ cells: [cell, number(level)] })));
  fillTable("diary", diary.map(({ time_ms, app, what, outcome, failed }) => ({
    cells: [number(time_ms / 1000, 1), app ?? "RAN", what, outcome],
    failed,
  })));
}
