/* How a frame of the flame graph is named, coloured and described. */
import { element, swatch } from "./dom.js";
import { formatCount, formatPlural, formatShare, formatSize } from "./format.js";
import { FRAME_INLINED, FRAME_LABEL, FRAME_OWN, sourceOf, report } from "./report.js";
import { sizeText } from "./sortable_table.js";

/** @typedef {import("./call_tree.js").Frame} TreeFrame */

const LINES_IN_TOOLTIP = 4;

/** @param {TreeFrame} frame */
export function frameName(frame) {
  return frame.parent ? report.names[frame.name] : "all";
}

/** @param {TreeFrame} frame */
function frameFlags(frame) {
  return frame.parent ? report.frames.flags[report.nodes.frame[frame.nodes[0]]] : FRAME_LABEL;
}

/**
 * Red for growth and blue for shrinkage, greyer as they cancel.
 * @param {number} balance From -1 to 1.
 * @param {number} lightness
 */
function signColour(balance, lightness) {
  return `hsl(${balance < 0 ? 212 : 6} ${10 + 70 * Math.abs(balance)}% ${lightness}%)`;
}

/**
 * Warm for the program's own functions, cool for other code, and grey for what is no code.
 * @param {number} flags
 * @param {number} variation From 0 to 1.
 * @param {number} lightness
 */
function codeColour(flags, variation, lightness) {
  if (flags & FRAME_LABEL) return `hsl(220 8% ${lightness + 2}%)`;
  if (flags & FRAME_OWN) return `hsl(${18 + 24 * variation} 82% ${lightness - 3}%)`;
  return `hsl(${195 + 22 * variation} 42% ${lightness + 6 * variation - 3}%)`;
}

/**
 * @param {TreeFrame} frame
 * @param {boolean} signed
 * @param {number} lightness
 */
export function frameColour(frame, signed, lightness) {
  const variation = (Math.imul(frame.name, 0x9e3779b1) >>> 0) / 2 ** 32;
  return signed
    ? signColour(frame.bytes / frame.width || 0, lightness + 4 * variation - 2)
    : codeColour(frameFlags(frame), variation, lightness);
}

/**
 * @param {boolean} signed
 * @param {number} lightness
 */
export function colourKey(signed, lightness) {
  const entries = signed
    ? {
        grew: signColour(1, lightness),
        both: signColour(0, lightness),
        shrank: signColour(-1, lightness),
      }
    : {
        "own code": codeColour(FRAME_OWN, 0.5, lightness),
        "runtime or no symbol": codeColour(0, 0.5, lightness),
      };
  return Object.entries(entries).flatMap(([meaning, colour]) => [swatch(colour), meaning]);
}

/**
 * A frame's tooltip.
 * @param {import("./call_tree.js").CallTree} tree
 * @param {TreeFrame} frame
 * @param {boolean} signed
 */
export function describeFrame(tree, frame, signed) {
  const lines = tree.linesOf(frame);
  const known = lines.filter(([line]) => report.names[report.frames.file[line]]);
  const module = lines.length ? report.names[report.frames.module[lines[0][0]]] : "";
  const size = element("b", "", formatSize(frame.bytes, signed));
  const share = formatShare(frame.width, tree.root.width);
  const [gain, loss] = [1, -1].map((sign) => (frame.bytes + sign * frame.width) / 2);
  const more = known.length - LINES_IN_TOOLTIP;
  return [
    element("div", "name", frameName(frame)),
    element("div", "", size, ` · ${share} · ${formatCount(frame.bytes)} bytes`),
    gain && loss ? element("div", "", sizeText(gain, true), " and ", sizeText(loss, true)) : "",
    ...known
      .slice(0, LINES_IN_TOOLTIP)
      .map(([line, bytes]) =>
        element("div", "pair", element("code", "", sourceOf(line)), sizeText(bytes, signed)),
      ),
    more > 0 ? element("div", "faint", `and ${formatPlural(more, "more line")}`) : "",
    element("div", "faint", frameFlags(frame) & FRAME_INLINED ? "inlined, " : "", module),
  ];
}
