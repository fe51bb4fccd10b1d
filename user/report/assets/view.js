/* What the reader has chosen to look at, and its place in the URL's fragment. */
import { report } from "./report.js";

/**
 * @typedef {object} View
 * @property {string} metric
 * @property {string} by
 * @property {number} kinds One bit for each of KINDS.
 * @property {number} process An index into report.processes, or -1 for all.
 * @property {number} at The stop that an instant's metric shows.
 * @property {number} from The first stop of the window that the other metrics show.
 * @property {number} to
 * @property {string} layers What the timeline stacks.
 * @property {number} inverted 1 if the flame graph starts from the leaves.
 * @property {string} search
 * @property {string} zoom The frames that lead to the zoomed one: name ids, joined by dots.
 * @property {number} region An index into the pictured regions, or -1.
 * @property {number} siteOrder
 * @property {number} processOrder
 * @property {string} theme
 */

/** @type {Record<string, {instant: boolean, phrase: string, meaning: string}>} */
export const METRICS = {
  resident: { instant: true, phrase: "resident", meaning: "Resident at the instant" },
  growth: {
    instant: false,
    phrase: "growth",
    meaning: "Resident at the window's end, less at its start",
  },
  retained: {
    instant: false,
    phrase: "retained",
    meaning: "Made resident in the window and still so at its end: the leak suspects",
  },
  faulted: {
    instant: false,
    phrase: "faulted in",
    meaning: "Made resident in the window, released since or not: the churn",
  },
  released: {
    instant: false,
    phrase: "released",
    meaning: "Released in the window, by the stack that released it",
  },
  copied: {
    instant: false,
    phrase: "copied on write",
    meaning: "Copied on write in the window: what a fork costs",
  },
  virtual: {
    instant: true,
    phrase: "of address space",
    meaning: "Mapped at the instant, resident or not",
  },
};
export const GROUPINGS = ["touch", "map", "region", "thread", "process"];
export const KINDS = ["anon", "file", "shmem"];
export const ALL_KINDS = (1 << KINDS.length) - 1;

/** @type {View} */
const FIRST_VIEW = {
  process: -1,
  layers: "owner",
  inverted: 0,
  search: "",
  zoom: "",
  region: -1,
  siteOrder: 0,
  processOrder: 0,
  theme: "auto",
  ...report.firstView,
};

/**
 * What a fragment may hold: one of some words, or an integer between two bounds.
 * @type {Record<string, string[] | number[]>}
 */
const ALLOWED = {
  metric: Object.keys(METRICS),
  by: GROUPINGS,
  layers: ["owner", "kind"],
  theme: ["auto", "light", "dark"],
  kinds: [1, ALL_KINDS],
  process: [-1, report.processes.length - 1],
  at: [0, report.stops.length - 1],
  from: [0, report.stops.length - 1],
  to: [0, report.stops.length - 1],
  inverted: [0, 1],
  region: [-1, report.regions.length - 1],
  siteOrder: [-20, 20],
  processOrder: [-20, 20],
};

/**
 * @param {string} name
 * @param {string} text
 */
function parseField(name, text) {
  const allowed = ALLOWED[name];
  if (!allowed) return text;
  if (typeof allowed[0] === "string") return allowed.some((word) => word === text) ? text : null;
  const number = Number(text);
  return Number.isInteger(number) && number >= allowed[0] && number <= allowed[1] ? number : null;
}

/** The first view, with whatever is valid in the fragment laid over it. */
export function readView() {
  const view = { ...FIRST_VIEW };
  new URLSearchParams(location.hash.slice(1)).forEach((text, name) => {
    const value = Object.keys(FIRST_VIEW).includes(name) ? parseField(name, text) : null;
    if (value !== null) Object.assign(view, { [name]: value });
  });
  return { ...view, from: Math.min(view.from, view.to) };
}

/**
 * A fragment that holds what differs from the first view.
 * @param {View} view
 */
export function fragmentOf(view) {
  const first = new Map(Object.entries(FIRST_VIEW));
  const changed = Object.entries(view).filter(([name, value]) => value !== first.get(name));
  return `#${new URLSearchParams(changed.map(([name, value]) => [name, String(value)]))}`;
}

/**
 * The instant on show, or the end of the window.
 * @param {View} view
 */
export function lastStop(view) {
  return METRICS[view.metric].instant ? view.at : view.to;
}

/**
 * The change that shows an instant. As on the command line, its default metric is `resident`.
 * @param {View} view
 * @param {number} at
 */
export function showInstant(view, at) {
  return { at, metric: METRICS[view.metric].instant ? view.metric : "resident" };
}

/**
 * The change that shows a window, whose default metric is `growth`.
 * @param {View} view
 * @param {number} one
 * @param {number} other
 */
export function showWindow(view, one, other) {
  const metric = METRICS[view.metric].instant ? "growth" : view.metric;
  return { from: Math.min(one, other), to: Math.max(one, other), metric };
}

/**
 * Changes the view. A `passing` change is one of many, as in a drag, and stays out of the
 * browser's history.
 * @typedef {(change: Partial<View>, passing?: boolean) => void} Update
 */
