/*
 * The flame graph's tree. Frames of one name are merged, as in the folded format. A frame's
 * children are found only when they are asked for, so the cost follows what is drawn.
 */
import { PAGE_BYTES, report } from "./report.js";

/**
 * A sum of pages. `gross` adds growth and shrinkage as if both were positive, and gives widths.
 * @typedef {{net: Float64Array, gross: Float64Array}} Weights
 */

export class Frame {
  /**
   * @param {Frame | null} parent
   * @param {number} name
   */
  constructor(parent, name) {
    this.parent = parent;
    this.name = name;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.bytes = 0;
    this.width = 0;
    /** The widths of all that lies to its left. */
    this.left = 0;
    /** @type {number[]} The nodes merged here. */
    this.nodes = [];
    /** @type {number[]} For each of them, the node that carries its weight. */
    this.sources = [];
    /** @type {Frame[] | null} */
    this.children = null;
  }

  /** @returns {number[]} The names from below the root down to this frame. */
  path() {
    return this.parent ? [...this.parent.path(), this.name] : [];
  }
}

export class CallTree {
  /**
   * @param {Float64Array} pages For each node, the pages of the stacks that end there.
   * @param {boolean} inverted
   */
  constructor(pages, inverted) {
    const { parent, length } = report.nodes;
    this.inverted = inverted;
    /** @type {Weights} */
    this.own = { net: pages, gross: pages.map(Math.abs) };
    /** @type {Weights} */
    this.whole = { net: pages.slice(), gross: this.own.gross.slice() };
    this.firstChild = new Int32Array(length);
    this.nextSibling = new Int32Array(length);
    for (let node = length - 1; node > 0; node--) {
      if (!this.whole.gross[node]) continue;
      this.whole.net[parent[node]] += this.whole.net[node];
      this.whole.gross[parent[node]] += this.whole.gross[node];
      this.nextSibling[node] = this.firstChild[parent[node]];
      this.firstChild[parent[node]] = node;
    }
    this.weights = inverted ? this.own : this.whole;
    this.root = new Frame(null, 0);
    this.root.bytes = this.whole.net[0] * PAGE_BYTES;
    this.root.width = this.whole.gross[0] * PAGE_BYTES;
    this.root.nodes = [0];
  }

  /**
   * Calls `visit` for each node that lies one row below a frame.
   * @param {Frame} frame
   * @param {(node: number, source: number) => void} visit
   */
  visitBelow(frame, visit) {
    if (!this.inverted) {
      for (const node of frame.nodes) {
        for (let child = this.firstChild[node]; child; child = this.nextSibling[child]) {
          visit(child, child);
        }
      }
    } else if (frame === this.root) {
      this.own.gross.forEach((gross, node) => gross && visit(node, node));
    } else {
      const { parent } = report.nodes;
      frame.nodes.forEach((node, i) => parent[node] && visit(parent[node], frame.sources[i]));
    }
  }

  /**
   * A frame's children, the widest first.
   * @param {Frame} frame
   */
  childrenOf(frame) {
    if (frame.children) return frame.children;
    /** @type {Map<number, Frame>} */
    const byName = new Map();
    this.visitBelow(frame, (node, source) => {
      const name = report.frames.name[report.nodes.frame[node]];
      const child = byName.get(name) || new Frame(frame, name);
      byName.set(name, child);
      child.nodes.push(node);
      child.sources.push(source);
      child.bytes += this.weights.net[source] * PAGE_BYTES;
      child.width += this.weights.gross[source] * PAGE_BYTES;
    });
    frame.children = [...byName.values()].sort((a, b) => b.width - a.width || a.name - b.name);
    let left = frame.left;
    for (const child of frame.children) {
      child.left = left;
      left += child.width;
    }
    return frame.children;
  }

  /**
   * Follows names from the root, as far as they lead.
   * @param {number[]} path
   */
  find(path) {
    let frame = this.root;
    for (const name of path) {
      const child = this.childrenOf(frame).find((candidate) => candidate.name === name);
      if (!child) break;
      frame = child;
    }
    return frame;
  }

  /**
   * A frame's bytes for each source line within it, the largest first.
   * @param {Frame} frame
   */
  linesOf(frame) {
    /** @type {Map<number, number>} */
    const bytes = new Map();
    frame.sources.forEach((source, i) => {
      const line = report.nodes.frame[frame.nodes[i]];
      bytes.set(line, (bytes.get(line) || 0) + this.weights.net[source] * PAGE_BYTES);
    });
    return [...bytes].sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  }
}
