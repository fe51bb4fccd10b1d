/* The flame graph: a canvas the size of its scrolling box, on which the rows in sight are drawn. */
import { CallTree } from "./call_tree.js";
import { attachKeys, attachTooltip, byId, element, freshCanvas, pointerIn, themed } from "./dom.js";
import { formatPlural, formatSize, shortened } from "./format.js";
import { colourKey, describeFrame, frameColour, frameName } from "./frame_style.js";
import { sourceOf, report } from "./report.js";
import { sizeText } from "./sortable_table.js";

/** @typedef {import("./call_tree.js").Frame} FlameFrame */
/** @typedef {{frame: FlameFrame, x: number, width: number}} Box */

const ROW_HEIGHT = 19;
const THINNEST_FRAME = 0.5;
/** Rows that have only narrower frames than this are left to scrolling. */
const READABLE_FRAME = 30;
const FEWEST_ROWS = 10;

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
    /** @type {FlameFrame | undefined} */
    this.hovered = undefined;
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
    attachTooltip(this.canvas, (point) => {
      const box = this.boxAt(point);
      this.canvas.style.cursor = box ? "pointer" : "";
      this.hover(box && box.frame);
      return box ? describeFrame(this.tree, box.frame, this.signed) : [];
    });
    this.canvas.addEventListener("pointerleave", () => this.hover(undefined));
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
    this.fit(this.zoomed !== before);
    byId("flame-key").replaceChildren(...colourKey(this.signed, Number(themed("frame-lightness"))));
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
    for (let above = this.rows[this.zoomed.depth]; above.length; ) {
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
      ? `${formatPlural(undrawn, "frame")} too thin to draw`
      : "";
  }

  /**
   * Sizes the box to the rows that can be read.
   * @param {boolean} reveal Also scrolls past the trunk, as far as it hides those rows.
   */
  fit(reveal) {
    const rowsWider = (/** @type {number} */ width) =>
      this.rows.filter((row) => row.some((box) => box.width > width)).length;
    const readable = Math.max(FEWEST_ROWS, rowsWider(READABLE_FRAME) + 1);
    const trunk = rowsWider(0.6 * this.canvas.clientWidth);
    this.scroller.style.height = `${Math.min(readable, this.rows.length) * ROW_HEIGHT}px`;
    this.canvas.style.height = `${this.scroller.clientHeight}px`;
    const hidden = readable - Math.floor(this.scroller.clientHeight / ROW_HEIGHT);
    const above = this.zoomed.parent ? this.zoomed.depth : trunk;
    if (reveal) this.scroller.scrollTop = Math.min(hidden, above - 3) * ROW_HEIGHT;
  }

  /** @param {FlameFrame | undefined} frame */
  hover(frame) {
    if (frame === this.hovered) return;
    this.hovered = frame;
    this.draw();
  }

  draw() {
    const { pen, height } = freshCanvas(this.canvas);
    const top = this.scroller.scrollTop;
    const lightness = Number(themed("frame-lightness"));
    const [ink, found] = [themed("frame-ink"), themed("found")];
    pen.font = `12px ${themed("mono")}`;
    const letterWidth = pen.measureText("m").width;
    const focused = this.scroller.matches(":focus-visible") ? this.cursor : null;
    const firstRow = Math.floor(top / ROW_HEIGHT);
    const inSight = this.rows.slice(firstRow, firstRow + Math.ceil(height / ROW_HEIGHT) + 1).flat();
    for (const { frame, x, width } of inSight) {
      const y = frame.depth * ROW_HEIGHT - top;
      const matched = Boolean(this.matches && frame.parent && this.matches[frame.name]);
      const faded = !matched && (this.matches || frame.depth < this.zoomed.depth);
      pen.globalAlpha = faded ? 0.55 : 1;
      pen.fillStyle = matched ? found : frameColour(frame, this.signed, lightness);
      pen.fillRect(x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
      pen.globalAlpha = faded ? 0.8 : 1;
      pen.fillStyle = ink;
      this.drawLabel(pen, { frame, x, width }, y + ROW_HEIGHT / 2, letterWidth);
      if (frame === this.hovered || frame === focused) {
        pen.globalAlpha = 1;
        pen.strokeStyle = themed("ink");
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

  /** @param {{x: number, y: number}} point */
  boxAt({ x, y }) {
    const row = this.rows[Math.floor((y + this.scroller.scrollTop) / ROW_HEIGHT)] || [];
    return row.find((box) => x >= box.x && x < box.x + box.width);
  }

  /** Puts the cursor's frame into words, for the keyboard and for screen readers. */
  announce() {
    const [heaviest] = this.tree.linesOf(this.cursor);
    byId("flame-cursor").replaceChildren(
      element("code", "", frameName(this.cursor)),
      sizeText(this.cursor.bytes, this.signed),
      element("span", "faint", heaviest ? sourceOf(heaviest[0]) : ""),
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
    if (frame.depth <= this.zoomed.depth) this.cursor = row[0].frame;
    else if (row.some((box) => box.frame === frame)) this.cursor = frame;
    const y = this.cursor.depth * ROW_HEIGHT;
    const lowest = y + ROW_HEIGHT - this.scroller.clientHeight;
    this.scroller.scrollTop = Math.min(y, Math.max(lowest, this.scroller.scrollTop));
    this.announce();
    this.draw();
  }
}
