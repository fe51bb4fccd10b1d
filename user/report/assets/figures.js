/* The answer to a view's question, as `rssblame report` gives it. */
import { PAGE_BYTES, report } from "./report.js";
import { matcherOf } from "./search.js";
import { GROUPINGS } from "./view.js";

/** @typedef {import("./view.js").View} Question */

/**
 * Keeps a function's last result for as long as its key stays the same.
 * @template Result
 * @param {(view: Question) => unknown[]} keyOf
 * @param {(view: Question) => Result} compute
 * @returns {(view: Question) => Result}
 */
export function remembered(keyOf, compute) {
  /** @type {{key: string, result: Result} | null} */
  let last = null;
  return (view) => {
    const key = JSON.stringify(keyOf(view));
    if (!last || last.key !== key) last = { key, result: compute(view) };
    return last.result;
  };
}

/**
 * For each account, the node that its pages show under; 0 if the view leaves them out.
 * @param {Question} view
 */
export function nodesOfAccounts(view) {
  const { by, process, kind, node } = report.accounts;
  const grouping = GROUPINGS.indexOf(view.by);
  return node.map((shown, account) => {
    const selected = view.process < 0 || process[account] === view.process;
    return selected && by[account] === grouping && view.kinds & (1 << kind[account]) ? shown : 0;
  });
}

/**
 * Which entries a metric adds up: those after one stop and up to another, of pages that were made
 * resident after a third.
 * @param {Question} view
 */
function entriesOf({ metric, at, from, to }) {
  const { resident, faulted, released, copied, virtual } = report.entries;
  const inWindow = { after: from, upTo: to, bornAfter: -1 };
  const atInstant = { after: -1, upTo: at, bornAfter: -1 };
  /** @type {Record<string, typeof inWindow & {entries: typeof resident}>} */
  const choices = {
    resident: { entries: resident, ...atInstant },
    growth: { entries: resident, ...inWindow },
    retained: { entries: resident, ...inWindow, bornAfter: from },
    faulted: { entries: faulted, ...inWindow },
    released: { entries: released, ...inWindow },
    copied: { entries: copied, ...inWindow },
    virtual: { entries: virtual, ...atInstant },
  };
  return choices[metric];
}

/** @param {Question} view */
function pagesByAccount(view) {
  const { entries, after, upTo, bornAfter } = entriesOf(view);
  const { stop, account, born, pages } = entries;
  const sums = new Float64Array(report.accounts.length);
  for (let row = 0; row < entries.length && stop[row] <= upTo; row++) {
    if (stop[row] > after && born[row] > bornAfter) sums[account[row]] += pages[row];
  }
  return sums;
}

/** @param {Question} view */
const questionKey = ({ metric, by, kinds, process, at, from, to }) => [
  metric,
  by,
  kinds,
  process,
  at,
  from,
  to,
];

const tallyOf = remembered(questionKey, (view) => {
  const nodes = nodesOfAccounts({ ...view, process: -1 });
  const byNode = new Float64Array(report.nodes.length);
  const byProcess = new Float64Array(report.processes.length + 1);
  const ownOnly = view.metric === "retained" && view.process >= 0;
  pagesByAccount(view).forEach((pages, account) => {
    if (!pages || !nodes[account] || (ownOnly && report.accounts.inherited[account])) return;
    const process = report.accounts.process[account];
    byProcess[process] += pages;
    if (view.process < 0 || process === view.process) byNode[nodes[account]] += pages;
  });
  return {
    /** Pages, for the stacks that end at each node. */
    byNode,
    /** Pages, also of processes that are not selected. The last sums those not listed. */
    byProcess,
    bytes: byNode.reduce((sum, pages) => sum + pages, 0) * PAGE_BYTES,
    grossBytes: byNode.reduce((sum, pages) => sum + Math.abs(pages), 0) * PAGE_BYTES,
    signed: view.metric === "growth",
  };
});

const searchOf = remembered(
  (view) => [...questionKey(view), view.search],
  (view) => {
    const matches = matcherOf(view.search);
    const names = Uint8Array.from(report.names, (name) => Number(matches(name)));
    const { parent, frame, length } = report.nodes;
    const { byNode } = tallyOf(view);
    /** Whether the stack that ends at a node has a matching frame. */
    const stacks = new Uint8Array(length);
    let [pages, gross] = [0, 0];
    for (let node = 1; node < length; node++) {
      stacks[node] = stacks[parent[node]] || names[report.frames.name[frame[node]]];
      pages += stacks[node] * byNode[node];
      gross += stacks[node] * Math.abs(byNode[node]);
    }
    return { names, stacks, bytes: pages * PAGE_BYTES, grossBytes: gross * PAGE_BYTES };
  },
);

/** @param {Question} view */
export function figuresOf(view) {
  return { ...tallyOf(view), search: view.search ? searchOf(view) : null };
}

/** @typedef {ReturnType<typeof figuresOf>} Figures */
