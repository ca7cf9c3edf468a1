// Line charts over simulated time, of one or two series.

import { BLUE, FAINT, VERMILION, axis, begin, drawAxes, roundRange } from "./axes.js";
import { byId, element, number, setText } from "./dom.js";

const LEAST_SPAN_S = 20;
const MEAN_OF = 5;
const STYLES = [
  { strokeStyle: BLUE, dashes: [] },
  { strokeStyle: VERMILION, dashes: [3, 2] },
];

export class Chart {
  #canvas = element("canvas", "");
  #data = { times: [], series: [], empty: "No data yet" };
  #options;
  #latest;

  constructor(parent, options) {
    const { title, unit, names } = (this.#options = options);
    this.#latest = names.map(() => element("b", ""));
    this.#canvas.role = "img";
    this.#canvas.ariaLabel = `${title} in ${unit}, over simulated time`;
    const legend = element("ul", "legend", ...names.map((name, index) => element("li", "", name, this.#latest[index])));
    const plot = element("div", "plot", this.#canvas);
    parent.append(element("figure", "", element("figcaption", "", title), legend, plot));
    new ResizeObserver(() => this.#draw()).observe(this.#canvas);
  }

  /** `series` has an array of values for each name. Null is unknown. */
  show(times, series) {
    this.#data = { times, series, empty: times.length ? "Not in this recording" : "No data yet" };
    this.#latest.forEach((label, index) => setText(label, number(series[index].at(-1), this.#options.digits)));
    this.#draw();
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    const { times, series, empty } = this.#data;
    const { unit, fromZero, leastSpan, xTitle = "Time (s)" } = this.#options;
    const pen = begin(this.#canvas);
    if (!series.flat().some(Number.isFinite)) {
      Object.assign(pen, { fillStyle: FAINT, textAlign: "center" }).fillText(empty, width / 2, height / 2);
      return;
    }
    const x = axis(times[0], Math.max(times.at(-1), times[0] + LEAST_SPAN_S), fromZero ? 40 : 48, width - 10);
    const y = axis(...roundRange([fromZero ? 0 : null, ...series.flat()], 3, leastSpan), height - 30, 10);
    drawAxes(pen, x, y, { xTitle, yTitle: unit, xGap: 36, yGap: 16 });
    series.forEach((values, index) => {
      Object.assign(pen, { strokeStyle: STYLES[index].strokeStyle, lineWidth: 1.6, lineJoin: "round" });
      pen.setLineDash(STYLES[index].dashes);
      pen.beginPath();
      values.forEach((value, at) => {
        if (value !== null) pen[values[at - 1] === null ? "moveTo" : "lineTo"](x.at(times[at]), y.at(value));
      });
      pen.stroke();
    });
  }
}

const KPIS = [
  ["Throughput per UE", "Mbit/s", 2, { Mean: "throughput_mbps", "5th percentile": "throughput_p5_mbps" }],
  ["Handovers", "per s", 1, { Completed: "handovers_per_s", "Ping-pong": "ping_pongs_per_s" }],
  ["Failures", "per s", 1, { "Re-establishments": "reestablishments_per_s", Handovers: "handover_failures_per_s" }],
  ["Outage", "% of time", 1, { "Mean over UEs": "outage_pct" }],
].map(([title, unit, digits, keys]) => {
  const xTitle = `Time (s), ${MEAN_OF} s means`;
  const options = { title, unit, digits, xTitle, names: Object.keys(keys), fromZero: true, leastSpan: 0.5 };
  return [new Chart(byId("kpis"), options), Object.values(keys)];
});

/** Counts in a single second are too noisy to show a trend. */
function movingMeans(values) {
  return values.map((_, index) => {
    const recent = values.slice(Math.max(index + 1 - MEAN_OF, 0), index + 1);
    return recent.includes(null) ? null : recent.reduce((a, b) => a + b) / recent.length;
  });
}

export function showKpis(points) {
  const column = (key) => points.map((point) => point[key]);
  for (const [chart, keys] of KPIS) chart.show(column("time_s"), keys.map(column).map(movingMeans));
}
