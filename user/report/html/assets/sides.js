/* The RSS and the swap, as two quiet lines over a timeline that counts by another measure. */
import { element, labelledFigure, themed } from "./dom.js";
import { remembered } from "./figures.js";
import { formatSize } from "./format.js";
import { accumulate } from "./history.js";
import { PAGE_BYTES, report } from "./report.js";
import { ALL_KINDS, isChosen, showsShare } from "./view.js";

/** A sum of RSS that is so many times the figure would flatten it, and runs off the chart. */
const MOST_SCALE = 1.6;
/** The room above the figure for the label of such a line. */
const LABEL_SCALE = 1.16;

/** Those that are known for a view, and tell something. No stack or kind is known of them. */
export const sidesOf = remembered(["process", "service", "kinds"], (view) => {
  const { sides, measure } = report;
  const [rss, swap] = [0, 1].map(() => new Float64Array(report.snapshots.length));
  const isAll = view.process < 0 && view.service < 0;
  if (report.filtered || view.kinds !== ALL_KINDS) return [];
  for (let row = 0; row < sides.length; row++) {
    if (isAll ? sides.process[row] >= 0 : !isChosen(view, sides, row)) continue;
    rss[sides.snapshot[row]] += sides.rss[row] * PAGE_BYTES;
    if (!showsShare(view)) swap[sides.snapshot[row]] += sides.swap[row] * PAGE_BYTES;
  }
  const isSum = measure.once && view.process < 0;
  return [
    { name: "in swap", style: "swap", dash: [], bytes: accumulate(swap) },
    { name: isSum ? "sum of RSS" : "RSS", style: "rss", dash: [4, 3], bytes: accumulate(rss) },
  ].filter(({ bytes }) => bytes.some(Boolean));
});

/**
 * The top of a scale that has room for a size, and for the lines if they are not far above it.
 * @param {import("./time_axis.js").TimeAxis} axis
 * @param {number} size
 */
export function heightWithSides(axis, size) {
  const highs = sidesOf(axis.view).map(({ bytes }) => highestOn(axis, bytes));
  const wanted = highs.map((high) => (high <= MOST_SCALE * size ? high : LABEL_SCALE * size));
  return Math.max(size, ...wanted);
}

/**
 * @param {import("./time_axis.js").TimeAxis} axis
 * @param {Float64Array} bytes
 */
function highestOn(axis, bytes) {
  return Math.max(0, ...axis.snapshots.map((snapshot) => bytes[snapshot]));
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./time_axis.js").TimeAxis} axis
 * @param {(bytes: number) => number} yOf
 * @param {number} top
 */
export function drawSides(pen, axis, yOf, top) {
  pen.save();
  pen.beginPath();
  pen.rect(axis.left, top, axis.right - axis.left, yOf(0) - top);
  pen.clip();
  pen.lineJoin = "round";
  for (const { name, style, dash, bytes } of sidesOf(axis.view)) {
    pen.beginPath();
    for (const at of axis.snapshots) pen.lineTo(axis.xOf(at), yOf(bytes[at]));
    pen.setLineDash(dash);
    pen.lineWidth = dash.length ? 1.25 : 2;
    pen.strokeStyle = themed(style);
    pen.stroke();
    const leaves = axis.snapshots.find((at) => yOf(bytes[at]) < top);
    if (leaves === undefined) continue;
    const label = `↑ ${name}, up to ${formatSize(highestOn(axis, bytes))}`;
    const x = Math.min(axis.xOf(leaves) + 6, axis.right - pen.measureText(label).width - 6);
    pen.textAlign = "left";
    pen.fillStyle = themed("ink");
    pen.fillText(label, x, top + 7);
  }
  pen.restore();
}

/**
 * The lines' keys, for the timeline's legend and its tooltip.
 * @param {import("./view.js").View} view
 * @param {(history: Float64Array) => HTMLElement} figure
 */
export function sideLines(view, figure) {
  const isDrawn = view.layers !== "service";
  const lines = sidesOf(view).map(({ name, style, bytes }) =>
    labelledFigure("", [isDrawn ? element("i", `stroke ${style}`) : "", name], figure(bytes)),
  );
  return lines.length ? element("div", "side-lines", ...lines) : "";
}
