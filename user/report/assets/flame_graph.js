/* The flame graph: a canvas the size of its scrolling box, on which the rows in sight are drawn. */
import { CallTree } from "./call_tree.js";
import {
  attachKeys,
  attachTooltip,
  byId,
  element,
  freshCanvas,
  pointerIn,
  shortened,
  themed,
} from "./dom.js";
import { formatCount, formatPlural, formatShare, formatSize } from "./format.js";
import { FRAME_INLINED, FRAME_LABEL, FRAME_OWN, placeOf, report } from "./report.js";
import { sizeText } from "./sortable_table.js";

/** @typedef {import("./call_tree.js").Frame} FlameFrame */
/** @typedef {{frame: FlameFrame, x: number, width: number}} Box */

const ROW_HEIGHT = 19;
const THINNEST_FRAME = 0.5;
const LINES_IN_TOOLTIP = 4;

/** @param {FlameFrame} frame */
function frameName(frame) {
  return frame.parent ? report.names[frame.name] : "all";
}

/** @param {FlameFrame} frame */
function frameFlags(frame) {
  return frame.parent ? report.frames.flags[report.nodes.frame[frame.nodes[0]]] : FRAME_LABEL;
}

/**
 * Growth is red and shrinkage blue, paler as they cancel. Otherwise the program's own code is
 * warm, the system's libraries are cool, and what is no function is grey.
 * @param {FlameFrame} frame
 * @param {boolean} signed
 * @param {number} lightness
 */
function frameColour(frame, signed, lightness) {
  const variation = (Math.imul(frame.name, 0x9e3779b1) >>> 0) / 2 ** 32;
  const shade = lightness + 6 * variation - 3;
  if (signed) {
    const balance = frame.bytes / frame.width;
    return `hsl(${balance < 0 ? 212 : 6} ${12 + 66 * Math.abs(balance)}% ${shade}%)`;
  }
  const flags = frameFlags(frame);
  if (flags & FRAME_LABEL) return `hsl(220 8% ${shade}%)`;
  if (flags & FRAME_OWN) return `hsl(${18 + 24 * variation} 85% ${lightness - 3}%)`;
  return `hsl(${195 + 25 * variation} 42% ${shade}%)`;
}

export class FlameGraph {
  /** @param {import("./view.js").Update} update */
  constructor(update) {
    this.update = update;
    this.scroller = byId("flame-scroller");
    this.canvas = byId("flame");
    this.pages = new Float64Array(1);
    this.tree = new CallTree(new Float64Array(report.nodes.length), false);
    this.zoomed = this.tree.root;
    /** The frame that the keyboard is on. */
    this.cursor = this.tree.root;
    /** @type {Box[][]} */
    this.rows = [];
    /** @type {Uint8Array | null} */
    this.matches = null;
    this.signed = false;

    this.scroller.addEventListener("scroll", () => this.draw());
    this.scroller.addEventListener("focus", () => this.draw());
    this.scroller.addEventListener("blur", () => this.draw());
    this.canvas.addEventListener("click", (event) => {
      const box = this.boxAt(pointerIn(this.canvas, event));
      if (box) this.zoomTo(box.frame);
    });
    attachTooltip(this.canvas, (place) => {
      const box = this.boxAt(place);
      this.canvas.style.cursor = box ? "pointer" : "";
      return box ? this.describe(box.frame) : [];
    });
    attachKeys(this.scroller, {
      ArrowUp: () => this.moveTo(this.cursor.parent),
      ArrowDown: () => this.moveTo(this.tree.childrenOf(this.cursor)[0]),
      ArrowLeft: () => this.moveSideways(-1),
      ArrowRight: () => this.moveSideways(1),
      Enter: () => this.zoomTo(this.cursor),
    });
  }

  /**
   * @param {import("./view.js").View} view
   * @param {import("./figures.js").Figures} figures
   */
  render(view, figures) {
    const rebuilt = figures.byNode !== this.pages || this.tree.inverted !== Boolean(view.inverted);
    if (rebuilt) this.tree = new CallTree(figures.byNode, Boolean(view.inverted));
    this.pages = figures.byNode;
    this.signed = figures.signed;
    this.matches = figures.search && figures.search.names;
    const before = this.zoomed;
    this.zoomed = this.tree.find(view.zoom ? view.zoom.split(".").map(Number) : []);
    if (this.zoomed !== before) this.cursor = this.zoomed;
    this.layOut();
    this.announce();
    this.draw();
  }

  /** Places the zoomed frame's ancestors at full width, and below them all that can be seen. */
  layOut() {
    const fullWidth = this.canvas.clientWidth;
    const scale = fullWidth / this.zoomed.width;
    this.rows = [];
    for (let frame = /** @type {FlameFrame | null} */ (this.zoomed); frame; frame = frame.parent) {
      this.rows[frame.depth] = [{ frame, x: 0, width: fullWidth }];
    }
    let undrawn = 0;
    for (let above = this.rows[this.zoomed.depth]; above.length;) {
      const frames = above.flatMap((box) => this.tree.childrenOf(box.frame));
      above = frames
        .filter((frame) => frame.width * scale >= THINNEST_FRAME)
        .map((frame) => ({
          frame,
          x: (frame.left - this.zoomed.left) * scale,
          width: frame.width * scale,
        }));
      undrawn += frames.length - above.length;
      if (above.length) this.rows.push(above);
    }
    byId("flame-extent").style.height = `${this.rows.length * ROW_HEIGHT}px`;
    byId("flame-thinned").textContent = undrawn
      ? `${formatPlural(undrawn, "frame")} too thin to draw, counted in their parents`
      : "";
  }

  draw() {
    const { pen, height } = freshCanvas(this.canvas);
    const top = this.scroller.scrollTop;
    const lightness = Number(themed("frame-lightness"));
    const [ink, found] = [themed("frame-ink"), themed("found")];
    pen.font = `12px ${themed("mono")}`;
    const letterWidth = pen.measureText("m").width;
    const firstRow = Math.floor(top / ROW_HEIGHT);
    const inSight = this.rows.slice(firstRow, firstRow + Math.ceil(height / ROW_HEIGHT) + 1).flat();
    for (const { frame, x, width } of inSight) {
      const y = frame.depth * ROW_HEIGHT - top;
      const matched = Boolean(this.matches && frame.parent && this.matches[frame.name]);
      const faded = !matched && (this.matches || frame.depth < this.zoomed.depth);
      pen.globalAlpha = faded ? 0.4 : 1;
      pen.fillStyle = matched ? found : frameColour(frame, this.signed, lightness);
      pen.fillRect(x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
      pen.globalAlpha = faded ? 0.75 : 1;
      pen.fillStyle = ink;
      this.drawLabel(pen, { frame, x, width }, y + ROW_HEIGHT / 2, letterWidth);
      if (frame === this.cursor && this.scroller.matches(":focus-visible")) {
        pen.strokeStyle = ink;
        pen.lineWidth = 2;
        pen.strokeRect(x + 1, y + 1, width - 3, ROW_HEIGHT - 3);
      }
    }
  }

  /**
   * The name, and the size if there is room for both.
   * @param {CanvasRenderingContext2D} pen
   * @param {Box} box
   * @param {number} y
   * @param {number} letterWidth
   */
  drawLabel(pen, { frame, x, width }, y, letterWidth) {
    const letters = Math.floor((width - 8) / letterWidth);
    if (letters < 3) return;
    const name = frameName(frame);
    const size = formatSize(frame.bytes, this.signed);
    pen.fillText(shortened(name, letters), x + 4, y);
    if (name.length + size.length + 2 > letters) return;
    pen.globalAlpha *= 0.7;
    pen.fillText(size, x + width - 5 - size.length * letterWidth, y);
  }

  /** @param {{x: number, y: number}} place */
  boxAt({ x, y }) {
    const row = this.rows[Math.floor((y + this.scroller.scrollTop) / ROW_HEIGHT)] || [];
    return row.find((box) => x >= box.x && x < box.x + box.width);
  }

  /** @param {FlameFrame} frame */
  describe(frame) {
    const lines = this.tree.linesOf(frame).filter(([line]) => placeOf(line));
    const module = lines.length ? report.names[report.frames.module[lines[0][0]]] : "";
    const inlined = frameFlags(frame) & FRAME_INLINED ? "inlined, " : "";
    const share = formatShare(frame.width, this.tree.root.width);
    const more = lines.length - LINES_IN_TOOLTIP;
    return [
      element("div", "name", frameName(frame)),
      element(
        "div",
        "",
        element("b", "", formatSize(frame.bytes, this.signed)),
        ` · ${share} · ${formatCount(frame.bytes)} bytes`,
      ),
      this.signed && Math.abs(frame.bytes) < frame.width
        ? element(
            "div",
            "",
            sizeText((frame.bytes + frame.width) / 2, true),
            " and ",
            sizeText((frame.bytes - frame.width) / 2, true),
          )
        : "",
      ...lines
        .slice(0, LINES_IN_TOOLTIP)
        .map(([line, bytes]) =>
          element("div", "pair", element("code", "", placeOf(line)), sizeText(bytes, this.signed)),
        ),
      more > 0 ? element("div", "faint", `and ${formatPlural(more, "more line")}`) : "",
      module ? element("div", "faint", inlined, module) : "",
    ];
  }

  /** Puts the cursor's frame into words, for the keyboard and for screen readers. */
  announce() {
    const [heaviest] = this.tree.linesOf(this.cursor);
    byId("flame-cursor").replaceChildren(
      element("code", "", frameName(this.cursor)),
      sizeText(this.cursor.bytes, this.signed),
      element("span", "faint", heaviest ? placeOf(heaviest[0]) : ""),
    );
  }

  /** @param {FlameFrame} frame */
  zoomTo(frame) {
    this.update({ zoom: frame.path().join(".") });
  }

  /** @param {number} step */
  moveSideways(step) {
    const row = this.rows[this.cursor.depth] || [];
    const box = row[row.findIndex(({ frame }) => frame === this.cursor) + step];
    if (box) this.moveTo(box.frame);
  }

  /** @param {FlameFrame | null | undefined} frame */
  moveTo(frame) {
    const row = frame && this.rows[frame.depth];
    if (!frame || !row) return;
    const zoomedAncestor = frame.depth <= this.zoomed.depth;
    if (zoomedAncestor) this.cursor = row[0].frame;
    else if (row.some((box) => box.frame === frame)) this.cursor = frame;
    const y = this.cursor.depth * ROW_HEIGHT;
    const lowest = y + ROW_HEIGHT - this.scroller.clientHeight;
    this.scroller.scrollTop = Math.min(y, Math.max(lowest, this.scroller.scrollTop));
    this.announce();
    this.draw();
  }
}
