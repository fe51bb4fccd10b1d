/* Lays out and draws a flame graph, for the HTML and for the SVG. Its colours are in flame.css. */
import { svgElement } from "./dom.js";
import { formatPlural } from "./format.js";
import { FRAME_LABEL, FRAME_OWN } from "./report.js";

/** @typedef {import("./call_tree.js").Frame} FlameFrame */
/** @typedef {{frame: FlameFrame, x: number, width: number}} Box In pixels. */

export const ROW_HEIGHT = 19;
/** A narrower frame has no room for its name. */
export const READABLE_FRAME = 30;
const THINNEST_FRAME = 0.5;

/**
 * Places the zoomed frame's ancestors at full width, and below them all that can be seen.
 * @param {import("./call_tree.js").CallTree} tree
 * @param {FlameFrame} zoomed
 * @param {number} fullWidth
 */
export function layOut(tree, zoomed, fullWidth) {
  const rows = zoomed.path().map((frame) => [{ frame, x: 0, width: fullWidth }]);
  let undrawn = 0;
  for (let depth = zoomed.depth; rows[depth]; depth++) {
    for (const above of rows[depth]) {
      let { x } = above;
      for (const frame of tree.childrenOf(above.frame)) {
        const width = (fullWidth * frame.weight) / zoomed.weight;
        if (width < THINNEST_FRAME) undrawn++;
        else (rows[depth + 1] = rows[depth + 1] || []).push({ frame, x, width });
        x += width;
      }
    }
  }
  const note = undrawn ? `${formatPlural(undrawn, "frame")} too thin to draw` : "";
  return { rows, zoomed, fullWidth, note };
}

/**
 * A frame's classes in flame.css. The colours are as colour_class() in formats/svg.c gives them.
 * @param {FlameFrame} frame
 * @param {FlameFrame} zoomed
 * @param {{signed: boolean, search: {names: boolean[]} | null}} figures
 */
export function frameClass(frame, zoomed, { signed, search }) {
  const { bytes, flags, name, depth, blameless } = frame;
  if (search && depth && search.names[name]) return "found";
  const whole = frame.isNet ? frame.weight : frame.grossBytes;
  const trend = Math.abs(bytes) * 4 <= whole ? "mixed" : bytes < 0 ? "shrank" : "grew";
  const code =
    flags & FRAME_LABEL ? "label" : `${flags & FRAME_OWN ? "own" : "system"} s${name % 3}`;
  const faded = search || depth < zoomed.depth;
  return `${signed ? trend : code}${blameless ? " blameless" : ""}${faded ? " faded" : ""}`;
}

/**
 * A frame as a nested <svg>, which clips the text that the caller puts in it.
 * @param {Box} box
 * @param {number} fullWidth
 * @param {string} className
 */
export function frameShape({ frame, x, width }, fullWidth, className) {
  const attributes = {
    x: `${(100 * x) / fullWidth}%`,
    y: frame.depth * ROW_HEIGHT,
    width: `${(100 * width) / fullWidth}%`,
    height: ROW_HEIGHT - 1,
    class: className,
    "stroke-width": Math.min(1, width / 6),
  };
  return svgElement("svg", attributes, svgElement("rect", { width: "100%", height: "100%" }));
}
