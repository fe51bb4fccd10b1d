/* The HTML's flame graph: a box that scrolls, with a cursor for the keyboard and a tooltip. */
import { CallTree } from "./call_tree.js";
import { attachKeys, attachTooltip, byId, element, pointerIn, svgElement } from "./dom.js";
import { frameClass, frameShape, layOut, READABLE_FRAME, ROW_HEIGHT } from "./flame_graph.js";
import { formatCount, formatPlural, formatShare, formatSize, shortened } from "./format.js";
import { FRAME_INLINED, FRAME_LABEL, report, sourceAfterName, sourceOf } from "./report.js";
import { sizeText } from "./sortable_table.js";
import { showsServices } from "./view.js";

const FEWEST_ROWS = 10;
const LETTER_WIDTH = 7.25;
const LINES_IN_TOOLTIP = 4;
const ONLY_TOUCHED = "It touched these pages first. Who holds them now is not known.";

export class FlamePanel {
  /** @param {import("./view.js").Update} update */
  constructor(update) {
    this.scroller = byId("flame-scroller");
    this.picture = byId("flame");
    this.tree = new CallTree(new Float64Array(report.nodes.length), false, false);
    this.layout = layOut(this.tree, this.tree.root, 1);
    /** @type {Parameters<typeof frameClass>[2]} */
    this.figures = { signed: false, search: null };
    /** The frame that the keyboard is on. */
    this.cursor = this.tree.root;
    /** @type {import("./call_tree.js").Frame | undefined} */
    this.hovered = undefined;

    const zoomTo = (frame = this.layout.zoomed) => {
      const [, ...names] = frame.path().map(({ name }) => name);
      update({ zoom: names.join(".") });
    };
    this.scroller.addEventListener("scroll", () => this.draw());
    this.picture.addEventListener("click", (e) => zoomTo(this.hover(pointerIn(this.picture, e))));
    this.picture.addEventListener("pointerleave", () => this.hover({ x: -1, y: -1 }));
    attachTooltip(this.picture, (point) => this.describe(this.hover(point)));
    attachKeys(this.scroller, {
      ArrowUp: () => this.move(-1, 0),
      ArrowDown: () => this.move(1, 0),
      ArrowLeft: () => this.move(0, -1),
      ArrowRight: () => this.move(0, 1),
      Enter: () => zoomTo(this.cursor),
    });
  }

  /**
   * @param {import("./view.js").View} view
   * @param {import("./figures.js").Figures} figures
   */
  render(view, figures) {
    if (figures.byNode !== this.tree.byNode || this.tree.inverted !== Boolean(view.inverted)) {
      this.tree = new CallTree(figures.byNode, Boolean(view.inverted), figures.netted);
    }
    const zoomed = this.tree.find(view.zoom ? view.zoom.split(".").map(Number) : []);
    const moved = zoomed !== this.layout.zoomed;
    if (moved) this.cursor = zoomed;
    this.figures = figures;
    this.layout = layOut(this.tree, zoomed, this.scroller.clientWidth);
    byId("flame-thinned").textContent = this.layout.note;
    byId("flame-key").dataset.signed = String(figures.signed);
    byId("blameless-key").hidden = !this.layout.rows.some((row) =>
      row.some(({ frame }) => frame.blameless && !(frame.flags & FRAME_LABEL)),
    );
    this.fit(moved);
    // The trunk of the largest service must not push the names of all out of sight.
    if (moved && !zoomed.parent && showsServices(view)) this.scroller.scrollTop = 0;
    this.announce();
    this.draw();
  }

  /**
   * Sizes the box to the rows that can be read.
   * @param {boolean} reveal Also scrolls past the trunk, as far as it hides those rows.
   */
  fit(reveal) {
    const { rows, zoomed, fullWidth } = this.layout;
    const rowsWider = (/** @type {number} */ width) =>
      rows.filter((row) => row.some((box) => box.width > width)).length;
    const readable = Math.max(FEWEST_ROWS, rowsWider(READABLE_FRAME) + 1);
    byId("flame-extent").style.height = `${rows.length * ROW_HEIGHT}px`;
    this.scroller.style.height = `${Math.min(readable, rows.length) * ROW_HEIGHT}px`;
    const hidden = readable - Math.floor(this.scroller.clientHeight / ROW_HEIGHT);
    const above = zoomed.parent ? zoomed.depth : rowsWider(0.6 * fullWidth);
    if (reveal) this.scroller.scrollTop = Math.min(hidden, above - 3) * ROW_HEIGHT;
  }

  /**
   * Outlines the frame at a point, and returns it.
   * @param {import("./dom.js").Point} point
   */
  hover({ x, y }) {
    const row = this.layout.rows[Math.floor(y / ROW_HEIGHT)] || [];
    const box = row.find((each) => x >= each.x && x < each.x + each.width);
    const before = this.hovered;
    this.hovered = box && box.frame;
    if (this.hovered !== before) this.draw();
    return this.hovered;
  }

  /** Draws the rows in sight. Thousands of elements are slow, so nameless frames share paths. */
  draw() {
    const { rows, zoomed, fullWidth } = this.layout;
    const { scrollTop, clientHeight } = this.scroller;
    const inSight = rows.slice(scrollTop / ROW_HEIGHT, (scrollTop + clientHeight) / ROW_HEIGHT + 1);
    /** @type {Map<string, string>} */
    const paths = new Map();
    this.picture.replaceChildren();
    for (const box of inSight.flat()) {
      const { frame, x, width } = box;
      const name = frameClass(frame, zoomed, this.figures);
      const outline = frame === this.hovered ? "hovered" : frame === this.cursor ? "cursor" : "";
      if (outline || width >= READABLE_FRAME) {
        const shape = this.picture.appendChild(frameShape(box, fullWidth, `${name} ${outline}`));
        if (width >= READABLE_FRAME) shape.append(...this.labelsOf(box));
      } else {
        const [top, right] = [frame.depth * ROW_HEIGHT, x + (width > 3 ? width - 1 : width)];
        paths.set(name, `${paths.get(name) || ""}M${x},${top}v${ROW_HEIGHT - 1}H${right}V${top}`);
      }
    }
    paths.forEach((d, name) => this.picture.append(svgElement("path", { class: name, d })));
  }

  /**
   * The name, and the size if there is room for both.
   * @param {import("./flame_graph.js").Box} box
   */
  labelsOf({ frame, width }) {
    const letters = Math.floor((width - 8) / LETTER_WIDTH);
    const size = formatSize(frame.bytes, this.figures.signed);
    const name = svgElement("text", { x: 4, y: 13 }, shortened(frame.label, letters));
    if (frame.label.length + size.length + 2 > letters) return [name];
    return [name, svgElement("text", { x: width - 5, y: 13, class: "size" }, size)];
  }

  /** @param {import("./call_tree.js").Frame | undefined} frame */
  describe(frame) {
    if (!frame) return [];
    const { signed } = this.figures;
    const lines = this.tree.linesOf(frame);
    const known = lines.filter(([line]) => report.names[report.frames.file[line]]);
    const module = report.names[report.frames.module[lines[0][0]]];
    const size = element("b", "", formatSize(frame.bytes, signed));
    const share = this.tree.netted ? "" : ` · ${formatShare(frame.weight, this.tree.root.weight)}`;
    const [gain, loss] = [1, -1].map((sign) => (frame.bytes + sign * frame.grossBytes) / 2);
    const more = known.splice(LINES_IN_TOOLTIP).length;
    return [
      element("div", "name", frame.text),
      element("div", "", size, `${share} · ${formatCount(frame.bytes)} bytes`),
      gain && loss ? element("div", "", sizeText(gain, true), " and ", sizeText(loss, true)) : "",
      ...known.map(([line, bytes]) =>
        element("div", "pair", element("code", "", sourceOf(line)), sizeText(bytes, signed)),
      ),
      more ? element("div", "faint", `and ${formatPlural(more, "more line")}`) : "",
      frame.blameless && !(frame.flags & FRAME_LABEL) ? element("div", "", ONLY_TOUCHED) : "",
      element("div", "faint", frame.flags & FRAME_INLINED ? "inlined, " : "", module),
    ];
  }

  /** Puts the cursor's frame into words, for the keyboard and for screen readers. */
  announce() {
    byId("flame-cursor").replaceChildren(
      element("code", "", this.cursor.text),
      sizeText(this.cursor.bytes, this.figures.signed),
      element("span", "faint", sourceAfterName(this.tree.linesOf(this.cursor)[0][0])),
    );
  }

  /**
   * Moves the cursor to its parent or its widest child, or along its row.
   * @param {number} down
   * @param {number} across
   */
  move(down, across) {
    const row = (this.layout.rows[this.cursor.depth + down] || []).map((box) => box.frame);
    const from = down < 0 ? this.cursor.parent : this.cursor;
    const index = row.findIndex((frame) => (down > 0 ? frame.parent : frame) === from);
    this.cursor = row[index + across] || this.cursor;
    const y = this.cursor.depth * ROW_HEIGHT;
    const lowest = y + ROW_HEIGHT - this.scroller.clientHeight;
    this.scroller.scrollTop = Math.min(y, Math.max(lowest, this.scroller.scrollTop));
    this.announce();
    this.draw();
  }
}
