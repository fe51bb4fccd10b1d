/* The panel beside the address-space picture: who mapped a region, and who filled it. */
import { formatTime, snapshotTime } from "./clock.js";
import { element, labelledFigure } from "./dom.js";
import { formatShare, formatSize, shortened } from "./format.js";
import { PAGE_BYTES, report, sourceAfterName } from "./report.js";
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
 * @param {number} region
 * @param {number} snapshot
 */
export function mappedAt(region, snapshot) {
  return report.regions.born[region] <= snapshot && snapshot < report.regions.died[region];
}

/**
 * The sample that holds at a snapshot at which the region is mapped.
 * @param {number} region
 * @param {number} snapshot
 */
export function sampleAt(region, snapshot) {
  const samples = samplesOfRegion[region];
  const begun = samples.filter((sample) => report.samples.snapshot[sample] <= snapshot);
  return begun[begun.length - 1];
}

/** @param {number} page */
function addressOf(page) {
  return `0x${(page * PAGE_BYTES).toString(16)}`;
}

/**
 * @param {number} region
 * @param {number} snapshot
 */
export function regionSummary(region, snapshot) {
  const { start, pages, name, access } = report.regions;
  const sample = sampleAt(region, snapshot);
  const swapped = report.samples.swapped[sample];
  const resident = report.samples.pages[sample] - swapped;
  const [from, to] = [start[region], start[region] + pages[region]].map(addressOf);
  return [
    element("div", "name", report.names[name[region]]),
    element("div", "faint", element("code", "", `${from}–${to} ${report.names[access[region]]}`)),
    mappedAt(region, snapshot)
      ? element(
          "div",
          "",
          element("b", "", sizeText(resident * PAGE_BYTES)),
          ` of ${formatSize(pages[region] * PAGE_BYTES)} resident`,
          ` (${formatShare(resident, pages[region])})`,
          swapped ? `, and ${formatSize(swapped * PAGE_BYTES)} in swap` : "",
        )
      : element("div", "", `Not mapped at ${snapshotTime(snapshot)}.`),
  ];
}

/** @param {number} frame */
function frameLine(frame) {
  const text = report.names[report.frames.name[frame]];
  const name = element("code", "", shortened(text, FRAME_LETTERS));
  name.title = text;
  return [name, " ", element("span", "faint", sourceAfterName(frame))];
}

/**
 * A call site, which opens into its largest stack, innermost call first.
 * @param {number} leaf
 * @param {import("./dom.js").Content} figure
 */
function stackDetails(leaf, figure) {
  const frames = [];
  for (let node = leaf; node; node = report.nodes.parent[node]) {
    frames.push(element("li", "", ...frameLine(report.nodes.frame[node])));
  }
  const site = frameLine(report.sites.frame[report.nodes.site[leaf]]);
  return element(
    "details",
    "",
    element("summary", "", labelledFigure("", site, figure)),
    element("ol", "", ...frames),
  );
}

/**
 * @param {number} region
 * @param {number} snapshot
 */
export function regionDetails(region, snapshot) {
  const { time, mapper } = report.regions;
  const mapping = [
    ...regionSummary(region, snapshot),
    element("h3", "", `Mapped at ${formatTime(time[region])} by`),
    stackDetails(mapper[region], ""),
  ];
  if (!mappedAt(region, snapshot)) return mapping;
  const sample = sampleAt(region, snapshot);
  const { fillers } = report;
  const filled = [];
  let rest = report.samples.pages[sample];
  for (let row = fillers.sample.indexOf(sample); fillers.sample[row] === sample; row++) {
    filled.push(stackDetails(fillers.node[row], sizeText(fillers.pages[row] * PAGE_BYTES)));
    rest -= fillers.pages[row];
  }
  if (rest) filled.push(labelledFigure("faint", ["other call sites"], sizeText(rest * PAGE_BYTES)));
  return [
    ...mapping,
    element("h3", "", `Filled, as of ${snapshotTime(snapshot)}, by`),
    ...(filled.length ? filled : [element("div", "faint", "Nobody: no page is resident.")]),
  ];
}
