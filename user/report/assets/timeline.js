/* RSS over time, stacked by kind or by owner. It is where an instant or a window is chosen. */
import {
  attachGestures,
  attachKeys,
  attachTooltip,
  button,
  byId,
  element,
  freshCanvas,
  swatch,
  themed,
} from "./dom.js";
import { formatSize, formatTime, shortened } from "./format.js";
import { layersOf } from "./history.js";
import { PAGE_BYTES, processLabel, report } from "./report.js";
import { sizeText } from "./sortable_table.js";
import { momentsOf, roundStep, TimeAxis, TimeCanvas } from "./time_axis.js";
import { lastStop, METRICS, showInstant, showWindow } from "./view.js";

const CHART = { left: 62, right: 8, top: 26, bottom: 40 };
const LEGEND_LETTERS = 28;
/** How far a moment's button may stand from its line, to make way for another. */
const LABEL_SLIDE = 36;
const EVENTS_IN_TOOLTIP = 5;

/**
 * A round distance between grid lines, in binary units.
 * @param {number} highest
 */
function gridStep(highest) {
  const unit = 1024 ** Math.floor(Math.log2(highest / 5) / 10);
  const step = roundStep(highest / 5 / unit);
  return unit * (step === 1000 ? 1024 : step);
}

export class Timeline extends TimeCanvas {
  /**
   * @param {import("./view.js").View} view
   * @param {import("./view.js").Update} update
   */
  constructor(view, update) {
    super("timeline", view, update);
    /** @type {import("./history.js").Layer[]} */
    this.layers = [];

    attachTooltip(this.canvas, ({ x }) => this.describe(x));
    attachGestures(
      this.canvas,
      ({ x }, event) => this.choose(this.axis.stopAt(x), event.shiftKey),
      (from, to, done) =>
        update(showWindow(this.view, this.axis.stopAt(from.x), this.axis.stopAt(to.x)), !done),
    );
    attachKeys(this.canvas, {
      ArrowLeft: (event) => this.choose(lastStop(this.view) - 1, event.shiftKey),
      ArrowRight: (event) => this.choose(lastStop(this.view) + 1, event.shiftKey),
      Home: (event) => this.choose(this.axis.first, event.shiftKey),
      End: (event) => this.choose(this.axis.last, event.shiftKey),
    });
  }

  /**
   * @param {number} wanted
   * @param {boolean} extend Makes a window from where the selection begins.
   */
  choose(wanted, extend) {
    const stop = Math.min(this.axis.last, Math.max(this.axis.first, wanted));
    const anchor = METRICS[this.view.metric].instant ? this.view.at : this.view.from;
    this.update(extend ? showWindow(this.view, anchor, stop) : showInstant(this.view, stop));
  }

  /**
   * Goes to the next or the previous named moment.
   * @param {number} direction
   */
  jump(direction) {
    const now = lastStop(this.view);
    const stops = momentsOf(this.view.process).map((moment) => moment.stop);
    const ahead = stops.filter((stop) => Math.sign(stop - now) === direction);
    if (ahead.length) this.choose(direction > 0 ? Math.min(...ahead) : Math.max(...ahead), false);
  }

  /** @param {import("./view.js").View} view */
  render(view) {
    const { pen, width, height } = freshCanvas(this.canvas);
    const floor = height - CHART.bottom;
    this.view = view;
    this.axis = new TimeAxis(view, CHART.left, width - CHART.right);
    this.layers = layersOf(view);
    const totals = report.stops.map((_, stop) => this.totalAt(stop));
    const highs = this.highsOf(totals);
    const highest = Math.max(16 * PAGE_BYTES, ...highs) * 1.04;
    const yOf = (/** @type {number} */ bytes) => floor - (bytes / highest) * (floor - CHART.top);

    this.drawGrid(pen, highest, yOf);
    this.fillUnder(pen, highs.map(yOf), floor, themed("spike"));
    for (const layer of this.layers.slice().reverse()) {
      this.fillUnder(pen, totals.map(yOf), floor, themed(layer.colour));
      layer.bytes.forEach((bytes, stop) => (totals[stop] -= bytes));
    }
    this.drawEvents(pen, floor, this.placeMoments());
    this.axis.drawSelection(pen, CHART.top - 4, floor);
    this.axis.drawLabels(pen, height - 7);
    this.renderLegend();
  }

  /** @param {number} stop */
  totalAt(stop) {
    return this.layers.reduce((sum, layer) => sum + layer.bytes[stop], 0);
  }

  /** Whether no switch or filter leaves anything out. */
  isWhole() {
    return report.stops.every(({ bytes }, stop) => bytes === this.totalAt(stop));
  }

  /**
   * The most that was resident since the stop before, which is known only for the whole report.
   * @param {number[]} totals
   */
  highsOf(totals) {
    const whole = this.isWhole();
    return totals.map((total, stop) => {
      const { highest } = report.stops[stop];
      return whole && stop && highest > totals[stop - 1] ? highest : total;
    });
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number} highest
   * @param {(bytes: number) => number} yOf
   */
  drawGrid(pen, highest, yOf) {
    pen.textAlign = "right";
    for (let bytes = 0; bytes <= highest; bytes += gridStep(highest)) {
      pen.fillStyle = themed("line");
      pen.fillRect(CHART.left, Math.round(yOf(bytes)), this.axis.right - CHART.left, 1);
      pen.fillStyle = themed("faint");
      pen.fillText(formatSize(bytes).replace(".0", ""), CHART.left - 8, yOf(bytes));
    }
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
    heights.forEach((y, stop) => this.axis.holds(stop) && pen.lineTo(this.axis.xOf(stop), y));
    pen.lineTo(this.axis.right, floor);
    pen.fillStyle = colour;
    pen.fill();
  }

  events() {
    const { process } = this.view;
    return report.events.filter((event) => process < 0 || event.process === process);
  }

  /**
   * Dotted lines for the named moments, and below the chart a tick for each exec, exit and OOM.
   * @param {CanvasRenderingContext2D} pen
   * @param {number} floor
   * @param {number[]} labelled The stops that have a button.
   */
  drawEvents(pen, floor, labelled) {
    pen.strokeStyle = themed("faint");
    pen.setLineDash([2, 3]);
    pen.beginPath();
    for (const stop of labelled) {
      pen.moveTo(Math.round(this.axis.xOf(stop)) + 0.5, CHART.top - 4);
      pen.lineTo(Math.round(this.axis.xOf(stop)) + 0.5, floor);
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

  /** Puts a button above the chart for each named moment that has room, and returns their stops. */
  placeMoments() {
    const strip = byId("moments");
    /** @type {number[][]} */
    const taken = [];
    const rank = (/** @type {string} */ name) =>
      ["oom", "peak", "@", "end", "exit", "start"].findIndex((prefix) => name.startsWith(prefix));
    const moments = momentsOf(this.view.process).filter(({ stop }) => this.axis.holds(stop));
    strip.replaceChildren();
    for (const { name, stop } of moments.sort((a, b) => rank(a.name) - rank(b.name))) {
      const width = Math.min(160, 14 + 6.7 * name.length);
      const x = this.axis.xOf(stop);
      const beside = taken
        .flatMap(([from, to]) => [from - width - 2, to + 2])
        .filter((start) => x > start - LABEL_SLIDE && x < start + width + LABEL_SLIDE);
      const left = [x - width / 2, x - width + 4, x - 4, ...beside]
        .map((wanted) => Math.max(0, Math.min(wanted, this.axis.right + CHART.right - width)))
        .find((start) => taken.every(([from, to]) => start + width < from || start > to));
      if (left === undefined) continue;
      taken.push([left, left + width, stop]);
      const label = button(name === "oom" ? "alarm" : "", name, (e) =>
        this.choose(stop, e.shiftKey),
      );
      label.tabIndex = -1;
      Object.assign(label.style, { left: `${left}px`, width: `${width}px` });
      strip.append(label);
    }
    return taken.map(([, , stop]) => stop);
  }

  /**
   * One line for each layer, the top one first.
   * @param {(layer: import("./history.js").Layer) => HTMLElement} figure
   */
  layerLines(figure) {
    return this.layers
      .slice()
      .reverse()
      .map((layer) =>
        element(
          "div",
          "pair",
          element(
            "span",
            "",
            swatch(`var(--${layer.colour})`),
            shortened(layer.name, LEGEND_LETTERS),
          ),
          figure(layer),
        ),
      );
  }

  renderLegend() {
    const { metric, at, from, to } = this.view;
    const { instant } = METRICS[metric];
    const shown = (/** @type {(stop: number) => number} */ bytesAt) =>
      instant ? sizeText(bytesAt(at)) : sizeText(bytesAt(to) - bytesAt(from), true);
    const sum = this.isWhole() ? "RSS" : "selected RSS";
    byId("legend").replaceChildren(
      element(
        "div",
        "pair sum",
        element("span", "", instant ? sum : `Change in ${sum}`),
        shown((stop) => this.totalAt(stop)),
      ),
      ...this.layerLines((layer) => shown((stop) => layer.bytes[stop])),
    );
  }

  /** @param {number} x */
  describe(x) {
    const stop = this.axis.stopAt(x);
    byId("crosshair").style.left = `${this.axis.xOf(stop)}px`;
    const names = momentsOf(this.view.process).filter((moment) => moment.stop === stop);
    const near = this.events().filter(({ time }) => Math.abs(this.axis.xOfTime(time) - x) < 5);
    const when = [formatTime(report.stops[stop].time), ...names.map(({ name }) => name)];
    return [
      element(
        "div",
        "pair sum",
        element("span", "", when.join(" · ")),
        sizeText(this.totalAt(stop)),
      ),
      ...this.layerLines((layer) => sizeText(layer.bytes[stop])),
      ...near
        .slice(0, EVENTS_IN_TOOLTIP)
        .map(({ type, time, process }) =>
          element("div", "faint", `${formatTime(time)} ${type} ${processLabel(process)}`),
        ),
    ];
  }
}
