/* Resident bytes at every stop: the timeline's layers and the tables' small charts. */
import { nodesOfAccounts, remembered } from "./figures.js";
import { PAGE_BYTES, placeOf, report } from "./report.js";
import { KINDS } from "./view.js";

/**
 * @typedef {object} Layer
 * @property {string} name
 * @property {string} colour The name of a custom property.
 * @property {number} site A frame, or -1.
 * @property {Float64Array} bytes
 */

const TOP_OWNERS = 7;
/** An owner that never held this share of the largest one's pages gets no layer. */
const LEAST_OWNER = 0.02;

/**
 * The frame of a stack's call site.
 * @param {number} node
 */
export function siteOf(node) {
  return report.nodes.frame[report.nodes.site[node]];
}

/**
 * The history of each of some groups of accounts.
 * @param {import("./view.js").View} view
 * @param {number} count
 * @param {(account: number, node: number) => number} groupOf -1 leaves the account out.
 */
export function historiesOf(view, count, groupOf) {
  const groups = nodesOfAccounts(view).map((node, account) => (node ? groupOf(account, node) : -1));
  const histories = Array.from({ length: count }, () => new Float64Array(report.stops.length));
  const { stop, account, pages, length } = report.entries.resident;
  for (let row = 0; row < length; row++) {
    const group = groups[account[row]];
    if (group >= 0) histories[group][stop[row]] += pages[row] * PAGE_BYTES;
  }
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
  const nodes = nodesOfAccounts(view);
  const { stop, account, pages, length } = report.entries.resident;
  const held = new Float64Array(report.frames.length);
  const peaks = new Float64Array(report.frames.length);
  const siteAt = (/** @type {number} */ row) => siteOf(nodes[account[row]]);
  for (let first = 0, end = 0; first < length; first = end) {
    for (; end < length && stop[end] === stop[first]; end++) held[siteAt(end)] += pages[end];
    for (let row = first; row < end; row++) {
      if (nodes[account[row]]) peaks[siteAt(row)] = Math.max(peaks[siteAt(row)], held[siteAt(row)]);
    }
  }
  const least = LEAST_OWNER * peaks.reduce((a, b) => Math.max(a, b));
  const sites = [...peaks.keys()].filter((site) => peaks[site] > least);
  return sites.sort((a, b) => peaks[b] - peaks[a]).slice(0, TOP_OWNERS);
}

/**
 * @param {import("./view.js").View} view
 * @returns {Layer[]}
 */
function ownerLayers(view) {
  const sites = topSites(view);
  const names = sites.map((site) => report.names[report.frames.name[site]]);
  const histories = historiesOf(
    view,
    sites.length + 1,
    (_, node) => sites.indexOf(siteOf(node)) + 1,
  );
  const owners = sites.map((site, i) => {
    const ambiguous = names.indexOf(names[i]) !== names.lastIndexOf(names[i]);
    const name = ambiguous ? `${names[i]} ${placeOf(site)}` : names[i];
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
  const histories = historiesOf(view, KINDS.length, (account) => report.accounts.kind[account]);
  return KINDS.map((name, kind) => ({
    name,
    colour: name,
    site: -1,
    bytes: histories[kind],
  })).reverse();
}

/** The timeline's layers, the lowest first. */
export const layersOf = remembered(
  ({ layers, by, kinds, process }) => [layers, by, kinds, process],
  (view) =>
    (view.layers === "kind" ? kindLayers(view) : ownerLayers(view)).filter((layer) =>
      layer.bytes.some(Boolean),
    ),
);
