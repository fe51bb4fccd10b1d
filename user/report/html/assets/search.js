/* What a search finds, in the HTML and in the SVG. */
import { PAGE_BYTES, report } from "./report.js";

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
 * @param {Float64Array} byNode For each node, the pages of the stacks that end there.
 */
export function searchStacks(search, byNode) {
  const names = report.names.map(matcherOf(search));
  const { parent, frame, length } = report.nodes;
  const stacks = new Uint8Array(length);
  let [pages, gross] = [0, 0];
  for (let node = 1; node < length; node++) {
    stacks[node] = stacks[parent[node]] || Number(names[report.frames.name[frame[node]]]);
    pages += stacks[node] * byNode[node];
    gross += stacks[node] * Math.abs(byNode[node]);
  }
  return { names, stacks, bytes: pages * PAGE_BYTES, grossBytes: gross * PAGE_BYTES };
}
