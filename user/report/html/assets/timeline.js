/* The size over time, by owner, kind or service. It is where an instant or a window is chosen. */
import { formatTime, snapshotTime } from "./clock.js";
import {
  attachGestures,
  attachKeys,
  attachTooltip,
  button,
  byId,
  element,
  freshCanvas,
  labelledFigure,
  swatch,
  themed,
} from "./dom.js";
import { processesOf } from "./figures.js";
import { capitalised, shortened } from "./format.js";
import { drawHeap, heapLines } from "./heap.js";
import { layersOf } from "./history.js";
import { PAGE_BYTES, processLabel, report } from "./report.js";
import { drawServiceLines, LANE } from "./service_lines.js";
import { drawSides, heightWithSides, sideLines } from "./sides.js";
import { sizeText } from "./sortable_table.js";
import { TimeAxis } from "./time_axis.js";
import {
  ALL_KINDS,
  lastSnapshot,
  METRICS,
  momentLabel,
  momentsOf,
  showInstant,
  showsShare,
  showWindow,
} from "./view.js";

const CHART = { left: 62, right: 8, top: 26, bottom: 40 };
/** The room for the heap's chart below the size, of which a part separates the two. */
const HEAP_STRIP = { height: 90, gap: 20 };
const LEGEND_LETTERS = 28;
/** How far a moment's button may stand from its line, to make way for another. */
const LABEL_SLIDE = 36;
/** Which moments get a button first, by the start of their names. */
const MOMENT_RANKS = ["oom", "virtual", "peak", "@", "end", "exit", "start"];
const EVENTS_IN_TOOLTIP = 5;

export class Timeline {
  /**
   * @param {import("./view.js").View} view
   * @param {import("./view.js").Update} update
   */
  constructor(view, update) {
    this.view = view;
    this.update = update;
    this.canvas = byId("timeline");
    this.canvas.classList.toggle("with-heap", report.sampled);
    this.axis = new TimeAxis(view, 0, 1);
    /** @type {import("./history.js").Layer[]} */
    this.layers = [];
    /** @type {ReturnType<Timeline["rangesOf"]>} */
    this.ranges = [];

    attachTooltip(this.canvas, ({ x }) => this.describe(x));
    this.followGestures(this.canvas);
    attachKeys(this.canvas, {
      ArrowLeft: (event) =>
        this.choose(this.axis.beside(lastSnapshot(this.view), -1), event.shiftKey),
      ArrowRight: (event) =>
        this.choose(this.axis.beside(lastSnapshot(this.view), 1), event.shiftKey),
      Home: (event) => this.choose(this.axis.first, event.shiftKey),
      End: (event) => this.choose(this.axis.last, event.shiftKey),
    });
  }

  /**
   * Lets a click choose an instant, and a drag a window.
   * @param {HTMLElement} canvas It must have the timeline's axis.
   */
  followGestures(canvas) {
    attachGestures(
      canvas,
      ({ x }, event) => this.choose(this.axis.snapshotAt(x), event.shiftKey),
      (from, to, done) =>
        this.update(
          showWindow(this.view, this.axis.snapshotAt(from.x), this.axis.snapshotAt(to.x)),
          !done,
        ),
    );
  }

  /**
   * @param {number} wanted
   * @param {boolean} extend Makes a window from where the selection begins.
   */
  choose(wanted, extend) {
    const snapshot = Math.min(this.axis.last, Math.max(this.axis.first, wanted));
    const anchor = METRICS[this.view.metric].instant ? this.view.at : this.view.from;
    this.update(
      extend ? showWindow(this.view, anchor, snapshot) : showInstant(this.view, snapshot),
    );
  }

  /**
   * Goes to the next or the previous named moment.
   * @param {number} direction
   */
  jump(direction) {
    const now = lastSnapshot(this.view);
    const snapshots = momentsOf(this.view).map((moment) => moment.snapshot);
    const ahead = snapshots.filter((snapshot) => Math.sign(snapshot - now) === direction);
    if (ahead.length) this.choose(direction > 0 ? Math.min(...ahead) : Math.max(...ahead), false);
  }

  /** @param {import("./view.js").View} view */
  render(view) {
    this.view = view;
    this.layers = layersOf(view);
    const lanes = view.layers === "service" ? this.layers.length : 0;
    const strip = report.sampled ? HEAP_STRIP.height : 0;
    this.canvas.style.minHeight = `${CHART.top + lanes * LANE.height + strip + CHART.bottom}px`;
    const { pen, width, height } = freshCanvas(this.canvas);
    const bottom = height - CHART.bottom;
    const floor = bottom - strip;
    this.axis = new TimeAxis(view, CHART.left, width - CHART.right);
    const totals = Array.from(report.snapshots.time, (_, snapshot) => this.totalAt(snapshot));
    this.ranges = this.rangesOf(totals);
    if (lanes) drawServiceLines(pen, this.axis, this.layers, CHART.top, floor);
    else this.drawStack(pen, totals, floor);
    if (report.sampled) drawHeap(pen, this.axis, floor + HEAP_STRIP.gap, bottom);
    this.drawEvents(pen, bottom, this.placeMoments());
    this.axis.drawSelection(pen, CHART.top - 4, bottom);
    this.axis.drawLabels(pen, height - 7);
    this.renderLegend();
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number[]} totals It uses them up.
   * @param {number} floor
   */
  drawStack(pen, totals, floor) {
    const size = Math.max(16 * PAGE_BYTES, ...this.ranges.map(({ high }) => high));
    const highest = heightWithSides(this.axis, size) * 1.04;
    const yOf = (/** @type {number} */ bytes) => floor - (bytes / highest) * (floor - CHART.top);
    this.axis.drawGrid(pen, highest, yOf);
    this.drawRanges(pen, yOf, "high", themed("spike"));
    for (const layer of this.layers.slice().reverse()) {
      this.fillUnder(pen, totals.map(yOf), floor, themed(layer.colour));
      layer.bytes.forEach((bytes, snapshot) => (totals[snapshot] -= bytes));
    }
    this.drawRanges(pen, yOf, "low", themed("veil"));
    drawSides(pen, this.axis, yOf, CHART.top);
  }

  /** @param {number} snapshot */
  totalAt(snapshot) {
    return this.layers.reduce((sum, layer) => sum + layer.bytes[snapshot], 0);
  }

  /** Whether no switch or filter leaves any of the selected processes' pages out. */
  isWhole() {
    const { kinds, service } = this.view;
    return !report.filtered && kinds === ALL_KINDS && service < 0 && !showsShare(this.view);
  }

  /**
   * The least and the most that was held in each interval of the axis. Between snapshots, that
   * is known only for the whole size.
   * @param {number[]} totals
   */
  rangesOf(totals) {
    // Shares add up only at the axis's own snapshots.
    const [lows, highs] = [Infinity, -Infinity].map((none) =>
      totals.map((total) => (report.measure.once ? none : total)),
    );
    const { snapshot, process, low, high, length } = report.ranges;
    for (let row = 0; row < length && this.isWhole(); row++) {
      if (process[row] !== this.view.process) continue;
      [lows[snapshot[row]], highs[snapshot[row]]] = [low[row] * PAGE_BYTES, high[row] * PAGE_BYTES];
    }
    return this.axis.snapshots.map((to, i, all) => {
      const from = all[Math.max(0, i - 1)];
      const ends = [totals[from], totals[to]];
      return {
        from,
        to,
        ends,
        low: Math.min(...ends, ...lows.slice(from + 1, to + 1)),
        high: Math.max(...ends, ...highs.slice(from + 1, to + 1)),
      };
    });
  }

  /**
   * Shades from the line between two snapshots to the high or the low that lay beyond both.
   * @param {CanvasRenderingContext2D} pen
   * @param {(bytes: number) => number} yOf
   * @param {"low" | "high"} side
   * @param {string} colour
   */
  drawRanges(pen, yOf, side, colour) {
    pen.beginPath();
    for (const { from, to, ends, [side]: bytes } of this.ranges) {
      if (ends.includes(bytes)) continue;
      pen.moveTo(this.axis.xOf(from), yOf(ends[0]));
      pen.lineTo(this.axis.xOf(from), yOf(bytes));
      pen.lineTo(this.axis.xOf(to), yOf(bytes));
      pen.lineTo(this.axis.xOf(to), yOf(ends[1]));
    }
    pen.fillStyle = colour;
    pen.fill();
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number[]} heights
   * @param {number} floor
   * @param {string} colour
   */
  fillUnder(pen, heights, floor, colour) {
    pen.beginPath();
    pen.moveTo(this.axis.left, floor);
    for (const snapshot of this.axis.snapshots)
      pen.lineTo(this.axis.xOf(snapshot), heights[snapshot]);
    pen.lineTo(this.axis.right, floor);
    pen.fillStyle = colour;
    pen.fill();
  }

  events() {
    const chosen = this.view.process < 0 ? processesOf(this.view) : new Set([this.view.process]);
    return report.events.filter(({ process }) => chosen.has(process));
  }

  /**
   * Dotted lines for the named moments, and below the chart a tick for each exec, exit and OOM.
   * @param {CanvasRenderingContext2D} pen
   * @param {number} floor
   * @param {number[]} labelled The snapshots that have a button.
   */
  drawEvents(pen, floor, labelled) {
    pen.strokeStyle = themed("faint");
    pen.setLineDash([2, 3]);
    pen.beginPath();
    for (const snapshot of labelled) {
      pen.moveTo(Math.round(this.axis.xOf(snapshot)) + 0.5, CHART.top - 4);
      pen.lineTo(Math.round(this.axis.xOf(snapshot)) + 0.5, floor);
    }
    pen.stroke();
    pen.fillStyle = themed("faint");
    pen.font = `9px ${themed("sans")}`;
    pen.textAlign = "right";
    for (const [row, name] of ["exec", "exit"].entries()) {
      if (this.events().some(({ type }) => type === name))
        pen.fillText(name, CHART.left - 8, floor + 11 + 9 * row);
    }
    pen.font = `11px ${themed("sans")}`;
    const ticks = {
      exec: { colour: themed("accent"), top: 8, width: 2, height: 6 },
      exit: { colour: themed("faint"), top: 16, width: 2, height: 6 },
      oom: { colour: themed("grew"), top: 4, width: 4, height: 18 },
    };
    for (const { type, time } of this.events()) {
      const { colour, top, width, height } = ticks[type];
      pen.fillStyle = colour;
      pen.fillRect(this.axis.xOfTime(time) - width / 2, floor + top, width, height);
    }
  }

  /** Puts a button above the chart for each moment that has room, and returns their snapshots. */
  placeMoments() {
    const strip = byId("moments");
    /** @type {number[][]} */
    const taken = [];
    const rank = (/** @type {string} */ name) =>
      MOMENT_RANKS.findIndex((prefix) => name.startsWith(prefix));
    const moments = momentsOf(this.view).filter(({ snapshot }) => this.axis.holds(snapshot));
    strip.replaceChildren();
    for (const moment of moments.sort((a, b) => rank(a.name) - rank(b.name))) {
      const [name, snapshot] = [momentLabel(moment), moment.snapshot];
      const width = Math.min(160, 14 + 6.7 * name.length);
      const x = this.axis.xOf(snapshot);
      const beside = taken
        .flatMap(([from, to]) => [from - width - 2, to + 2])
        .filter((start) => x > start - LABEL_SLIDE && x < start + width + LABEL_SLIDE);
      const left = [x - width / 2, x - width + 4, x - 4, ...beside]
        .map((wanted) => Math.max(0, Math.min(wanted, this.axis.right + CHART.right - width)))
        .find((start) => taken.every(([from, to]) => start + width < from || start > to));
      if (left === undefined) continue;
      taken.push([left, left + width, snapshot]);
      const label = button(name === "oom" ? "alarm" : "", name, (e) =>
        this.choose(snapshot, e.shiftKey),
      );
      label.tabIndex = -1;
      Object.assign(label.style, { left: `${left}px`, width: `${width}px` });
      strip.append(label);
    }
    return taken.map(([, , snapshot]) => snapshot);
  }

  /**
   * One line for each layer, the top one first.
   * @param {(layer: import("./history.js").Layer) => HTMLElement} figure
   */
  layerLines(figure) {
    return [...this.layers].reverse().map((layer) => {
      const label = [swatch(`var(--${layer.colour})`), shortened(layer.name, LEGEND_LETTERS)];
      return labelledFigure("", label, figure(layer));
    });
  }

  renderLegend() {
    const { metric, at, from, to } = this.view;
    const { instant } = METRICS[metric];
    const shown = (/** @type {(snapshot: number) => number} */ bytesAt) =>
      instant ? sizeText(bytesAt(at)) : sizeText(bytesAt(to) - bytesAt(from), true);
    const isAll = this.isWhole() && this.view.process < 0;
    const sum = isAll ? capitalised(report.measure.name) : "Selection";
    const total = shown((snapshot) => this.totalAt(snapshot));
    const atEnd = sizeText(this.totalAt(to));
    byId("own-scales").hidden = this.view.layers !== "service";
    byId("legend").replaceChildren(
      // A flat trace has no other place that says how large it is.
      instant ? "" : labelledFigure("whole", [`${sum} at ${snapshotTime(to)}`], atEnd),
      labelledFigure("sum", [instant ? sum : `Change since ${snapshotTime(from)}`], total),
      ...this.layerLines((layer) => shown((snapshot) => layer.bytes[snapshot])),
      sideLines(this.view, (bytes) => shown((snapshot) => bytes[snapshot])),
      heapLines(this.view, (bytes) => shown((snapshot) => bytes[snapshot])),
    );
  }

  /** @param {number} x */
  describe(x) {
    const snapshot = this.axis.snapshotAt(x);
    byId("crosshair").style.left = `${this.axis.xOf(snapshot)}px`;
    const names = momentsOf(this.view).filter((moment) => moment.snapshot === snapshot);
    const near = this.events().filter(({ time }) => Math.abs(this.axis.xOfTime(time) - x) < 5);
    const when = [snapshotTime(snapshot), ...names.map(momentLabel)];
    return [
      labelledFigure("sum", [when.join(" · ")], sizeText(this.totalAt(snapshot))),
      ...this.layerLines((layer) => sizeText(layer.bytes[snapshot])),
      sideLines(this.view, (bytes) => sizeText(bytes[snapshot])),
      heapLines(this.view, (bytes) => sizeText(bytes[snapshot])),
      ...this.ranges
        .filter(({ to, low, high }) => to === snapshot && low < high && this.isWhole())
        .map(({ from, low, high }) =>
          element(
            "div",
            "faint",
            `Since ${snapshotTime(from)}: `,
            sizeText(low),
            " to ",
            sizeText(high),
          ),
        ),
      ...near
        .slice(0, EVENTS_IN_TOOLTIP)
        .map(({ type, time, process }) =>
          element("div", "faint", `${formatTime(time)} ${type} ${processLabel(process)}`),
        ),
    ];
  }
}
