/* Time across a canvas, as the timeline and the address-space picture both draw it. */
import { byId, themed } from "./dom.js";
import { formatTime } from "./format.js";
import { report } from "./report.js";
import { METRICS } from "./view.js";

/** How near, in pixels, a named moment takes a click from the stops beside it. */
const MOMENT_PULL = 6;

/**
 * The least of 1, 2 or 5 times a power of ten that reaches a value.
 * @param {number} value
 */
export function roundStep(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((factor) => factor * power >= value) || 10);
}

/**
 * The marks, and the start, peak, end and OOM kill of what is selected.
 * @param {number} process
 */
export function momentsOf(process) {
  return report.moments.filter((moment) => moment.mark || moment.process === process);
}

export class TimeAxis {
  /**
   * Spans the selected process's life, or the whole trace.
   * @param {import("./view.js").View} view
   * @param {number} left
   * @param {number} right
   */
  constructor(view, left, right) {
    const process = report.processes[view.process];
    this.view = view;
    this.left = left;
    this.right = right;
    this.first = process ? Math.max(0, process.firstStop - 1) : 0;
    this.last = process ? process.lastStop : report.stops.length - 1;
    this.start = report.stops[this.first].time;
    this.span = Math.max(1, report.stops[this.last].time - this.start);
  }

  /** @param {number} time */
  xOfTime(time) {
    const share = Math.min(1, Math.max(0, (time - this.start) / this.span));
    return this.left + share * (this.right - this.left);
  }

  /** @param {number} stop */
  xOf(stop) {
    return this.xOfTime(report.stops[Math.min(stop, this.last)].time);
  }

  /** @param {number} stop */
  holds(stop) {
    return stop >= this.first && stop <= this.last;
  }

  /** @param {number} x */
  stopAt(x) {
    const named = new Set(momentsOf(this.view.process).map((moment) => moment.stop));
    let best = this.first;
    let least = Infinity;
    for (let stop = this.first; stop <= this.last; stop++) {
      const distance = Math.abs(this.xOf(stop) - x) - (named.has(stop) ? MOMENT_PULL : 0);
      if (distance < least) [best, least] = [stop, distance];
    }
    return best;
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number} y
   */
  drawLabels(pen, y) {
    const step = roundStep(Math.max(1e4, (this.span * 90) / (this.right - this.left)));
    pen.fillStyle = themed("faint");
    pen.textAlign = "center";
    for (let tick = Math.ceil(this.start / step); tick * step <= this.start + this.span; tick++) {
      const x = this.xOfTime(tick * step);
      if (x < this.right - 16) pen.fillText(formatTime(tick * step), x, y);
    }
  }

  /**
   * A line at the chosen instant, or a veil over all but the chosen window.
   * @param {CanvasRenderingContext2D} pen
   * @param {number} top
   * @param {number} bottom
   */
  drawSelection(pen, top, bottom) {
    const { metric, at, from, to } = this.view;
    const { instant } = METRICS[metric];
    if (!instant) {
      pen.fillStyle = themed("veil");
      pen.fillRect(this.left, top, this.xOf(from) - this.left, bottom - top);
      pen.fillRect(this.xOf(to), top, this.right - this.xOf(to), bottom - top);
    }
    pen.fillStyle = themed("ink");
    for (const stop of instant ? [at] : [from, to]) {
      pen.fillRect(Math.round(this.xOf(stop)) - 1, top, 2, bottom - top);
    }
  }
}

/** A part of the page that is a canvas with time across it. */
export class TimeCanvas {
  /**
   * @param {string} id
   * @param {import("./view.js").View} view
   * @param {import("./view.js").Update} update
   */
  constructor(id, view, update) {
    this.view = view;
    this.update = update;
    this.canvas = byId(id);
    this.axis = new TimeAxis(view, 0, 1);
  }
}
