/* The panel beside the address-space picture: who mapped a region, and who filled it. */
import { element } from "./dom.js";
import { formatAddress, formatShare, formatSize, formatTime, shortened } from "./format.js";
import { nodeName, PAGE_BYTES, placeOf, report } from "./report.js";
import { sizeText } from "./sortable_table.js";

const FRAME_LETTERS = 36;

/**
 * The indexes of a table's rows for each value of one of its columns.
 * @param {Float64Array} column
 * @param {number} values
 */
function rowsByValue(column, values) {
  const rows = Array.from({ length: values }, () => /** @type {number[]} */ ([]));
  column.forEach((value, row) => rows[value].push(row));
  return rows;
}

/** Each region's samples, in time order. A sample holds until the next. */
export const samplesOfRegion = rowsByValue(report.samples.region, report.regions.length);

/**
 * The sample that holds at a stop, or the nearest if the region was not mapped then.
 * @param {number} region
 * @param {number} stop
 */
export function sampleAt(region, stop) {
  const samples = samplesOfRegion[region];
  const begun = samples.filter((sample) => report.samples.stop[sample] <= stop);
  return begun.length ? begun[begun.length - 1] : samples[0];
}

/**
 * @param {number} region
 * @param {number} stop
 */
export function regionSummary(region, stop) {
  const { start, pages, name, access } = report.regions;
  const resident = report.samples.pages[sampleAt(region, stop)];
  const [from, to] = [start[region], start[region] + pages[region]].map((page) =>
    formatAddress(page * PAGE_BYTES),
  );
  return [
    element("div", "name", report.names[name[region]]),
    element("div", "faint", element("code", "", `${from}–${to} ${report.names[access[region]]}`)),
    element(
      "div",
      "",
      element("b", "", sizeText(resident * PAGE_BYTES)),
      ` of ${formatSize(pages[region] * PAGE_BYTES)} resident`,
      ` (${formatShare(resident, pages[region])})`,
    ),
  ];
}

/** @param {number} node */
function frameLine(node) {
  const name = element("code", "", shortened(nodeName(node), FRAME_LETTERS));
  name.title = nodeName(node);
  return [name, " ", element("span", "faint", placeOf(report.nodes.frame[node]))];
}

/**
 * A stack's call site, which opens into the whole stack, innermost call first.
 * @param {number} leaf
 * @param {import("./dom.js").Content} figure
 */
function stackDetails(leaf, figure) {
  const frames = [];
  for (let node = leaf; node; node = report.nodes.parent[node]) {
    frames.push(element("li", "", ...frameLine(node)));
  }
  const site = element("span", "", ...frameLine(report.nodes.site[leaf]));
  return element(
    "details",
    "",
    element("summary", "", element("div", "pair", site, figure)),
    element("ol", "", ...frames),
  );
}

/**
 * @param {number} region
 * @param {number} stop
 */
export function regionDetails(region, stop) {
  const { born, died, time, mapper } = report.regions;
  const shownStop = Math.min(Math.max(stop, born[region]), died[region] - 1);
  const sample = sampleAt(region, shownStop);
  const { fillers } = report;
  const filled = [];
  let rest = report.samples.pages[sample];
  for (let row = fillers.sample.indexOf(sample); fillers.sample[row] === sample; row++) {
    filled.push(stackDetails(fillers.node[row], sizeText(fillers.pages[row] * PAGE_BYTES)));
    rest -= fillers.pages[row];
  }
  if (rest) {
    filled.push(
      element(
        "div",
        "pair faint",
        element("span", "", "other stacks"),
        sizeText(rest * PAGE_BYTES),
      ),
    );
  }
  return [
    ...regionSummary(region, shownStop),
    element("h3", "", `Mapped at ${formatTime(time[region])} by`),
    stackDetails(mapper[region], ""),
    element("h3", "", `Filled, as of ${formatTime(report.stops[shownStop].time)}, by`),
    ...(filled.length ? filled : [element("div", "faint", "Nobody: no page is resident.")]),
  ];
}
