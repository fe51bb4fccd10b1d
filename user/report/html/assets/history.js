/* Resident bytes at every snapshot: the timeline's layers and the tables' small charts. */
import { remembered, visitEntries } from "./figures.js";
import { PAGE_BYTES, sourceOf, report } from "./report.js";
import { KINDS } from "./view.js";

/**
 * @typedef {object} Layer
 * @property {string} name
 * @property {string} colour The name of a custom property.
 * @property {number} site An index into report.sites, or -1.
 * @property {Float64Array} bytes
 */

const TOP_OWNERS = 7;
/** An owner that never held this share of the largest one's pages gets no layer. */
const LEAST_OWNER = 0.02;

/**
 * Calls `visit` for every change in what is resident.
 * @param {import("./view.js").View} view
 * @param {Parameters<typeof visitEntries>[1]} visit
 */
function visitResident(view, visit) {
  visitEntries({ ...view, metric: "resident", at: report.snapshots.length - 1 }, visit);
}

/**
 * The history of each of some groups of entries.
 * @param {import("./view.js").View} view
 * @param {number} count
 * @param {(block: number, node: number) => number} groupOf -1 leaves the entry out.
 */
export function historiesOf(view, count, groupOf) {
  const histories = Array.from({ length: count }, () => new Float64Array(report.snapshots.length));
  visitResident(view, (block, node, pages) => {
    const group = groupOf(block, node);
    if (group >= 0) histories[group][report.blocks.snapshot[block]] += pages * PAGE_BYTES;
  });
  for (const history of histories) {
    for (let i = 1; i < history.length; i++) history[i] += history[i - 1];
  }
  return histories;
}

/**
 * The call sites that ever held the most.
 * @param {import("./view.js").View} view
 */
function topSites(view) {
  const [held, peaks, changedAt] = [0, 1, 2].map(() => new Float64Array(report.sites.length));
  const notePeak = (/** @type {number} */ site) =>
    (peaks[site] = Math.max(peaks[site], held[site]));
  visitResident(view, (block, node, pages) => {
    const site = report.nodes.site[node];
    if (changedAt[site] < report.blocks.snapshot[block]) notePeak(site);
    changedAt[site] = report.blocks.snapshot[block];
    held[site] += pages;
  });
  held.forEach((_, site) => notePeak(site));
  const least = LEAST_OWNER * peaks.reduce((a, b) => Math.max(a, b), 0);
  const sites = [...peaks.keys()].filter((site) => peaks[site] > least);
  return sites.sort((a, b) => peaks[b] - peaks[a]).slice(0, TOP_OWNERS);
}

/**
 * @param {import("./view.js").View} view
 * @returns {Layer[]}
 */
function ownerLayers(view) {
  const sites = topSites(view);
  const names = sites.map((site) => report.names[report.sites.name[site]]);
  const histories = historiesOf(
    view,
    sites.length + 1,
    (_, node) => sites.indexOf(report.nodes.site[node]) + 1,
  );
  const owners = sites.map((site, i) => {
    const ambiguous = names.indexOf(names[i]) !== names.lastIndexOf(names[i]);
    const name = ambiguous ? `${names[i]} ${sourceOf(report.sites.frame[site])}` : names[i];
    return { name, colour: `owner${i}`, site, bytes: histories[i + 1] };
  });
  return [
    { name: "all others", colour: "others", site: -1, bytes: histories[0] },
    ...owners.reverse(),
  ];
}

/**
 * @param {import("./view.js").View} view
 * @returns {Layer[]}
 */
function kindLayers(view) {
  const histories = historiesOf(view, KINDS.length, (block) => report.blocks.kind[block]);
  return KINDS.map((name, kind) => ({
    name,
    colour: name,
    site: -1,
    bytes: histories[kind],
  })).reverse();
}

/** The timeline's layers, the lowest first. */
export const layersOf = remembered(["layers", "by", "kinds", "process"], (view) =>
  (view.layers === "kind" ? kindLayers(view) : ownerLayers(view)).filter((layer) =>
    layer.bytes.some(Boolean),
  ),
);
