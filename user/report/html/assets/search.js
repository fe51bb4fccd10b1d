/* What a search finds, in the HTML and in the SVG. */
import { report } from "./report.js";

/**
 * A search is a regular expression in any letter case, or plain text while it is not a valid one.
 * @param {string} search
 * @returns {(name: string) => boolean}
 */
function matcherOf(search) {
  try {
    const pattern = new RegExp(search, "i");
    return (name) => pattern.test(name);
  } catch (error) {
    return (name) => name.toLowerCase().includes(search.toLowerCase());
  }
}

/**
 * The names that match, and the stacks that have one of them. Each stack counts once.
 * @param {string} search
 * @param {Float64Array} byNode For each node, the bytes of the stacks that end there.
 */
export function searchStacks(search, byNode) {
  const names = report.names.map(matcherOf(search));
  const { parent, frame, site, length } = report.nodes;
  const isFound = (/** @type {number} */ row) => Number(names[report.frames.name[row]]);
  const stacks = new Uint8Array(length);
  let [bytes, grossBytes] = [0, 0];
  for (let node = 1; node < length; node++)
    stacks[node] = stacks[parent[node]] || isFound(frame[node]);
  for (let node = 1; node < length; node++) {
    // A call site that gathers others, such as the loader's start-up, is no frame of its stacks.
    stacks[node] = stacks[node] || isFound(report.sites.frame[site[node]]);
    bytes += stacks[node] * byNode[node];
    grossBytes += stacks[node] * Math.abs(byNode[node]);
  }
  return { names, stacks, bytes, grossBytes };
}
