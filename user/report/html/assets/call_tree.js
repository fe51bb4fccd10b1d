/*
 * The flame graph's tree. Frames of one name are merged, as in the folded format. A frame's
 * children are found only when they are asked for, so the cost follows what is drawn.
 */
import { excusedBy, report } from "./report.js";

export class Frame {
  /**
   * @param {Frame | null} parent
   * @param {number} node The first that is merged here.
   */
  constructor(parent, node) {
    this.parent = parent;
    this.name = report.frames.name[report.nodes.frame[node]];
    this.flags = report.frames.flags[report.nodes.frame[node]];
    this.text = parent ? report.names[this.name] : "all";
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.bytes = 0;
    /** Adds growth and shrinkage as if both were positive, and gives the width. */
    this.grossBytes = 0;
    /** Whether none of its stacks is a culprit's. */
    this.blameless = Boolean(parent);
    /** @type {{node: number, source: number}[]} Each has the weight of the node `source`. */
    this.parts = [];
    /** @type {Frame[] | null} */
    this.children = null;
  }

  /** @returns {Frame[]} From the root down to this frame. */
  path() {
    return this.parent ? [...this.parent.path(), this] : [this];
  }
}

export class CallTree {
  /**
   * @param {Float64Array} byNode For each node, the bytes of the stacks that end there.
   * @param {boolean} inverted
   */
  constructor(byNode, inverted) {
    const { parent, length } = report.nodes;
    this.byNode = byNode;
    this.inverted = inverted;
    /** A node's bytes, which include those of the nodes below it unless the tree is inverted. */
    this.net = byNode.slice();
    this.gross = this.net.map(Math.abs);
    this.firstChild = new Int32Array(length);
    this.nextSibling = new Int32Array(length);
    for (let node = length - 1; node > 0; node--) {
      if (!this.gross[node]) continue;
      const above = inverted ? 0 : parent[node];
      this.net[above] += this.net[node];
      this.gross[above] += this.gross[node];
      this.nextSibling[node] = this.firstChild[above];
      this.firstChild[above] = node;
    }
    this.root = new Frame(null, 0);
    this.root.parts = [{ node: 0, source: 0 }];
    this.root.bytes = this.net[0];
    this.root.grossBytes = this.gross[0];
  }

  /**
   * A frame's children, the widest first.
   * @param {Frame} frame
   */
  childrenOf(frame) {
    if (frame.children) return frame.children;
    /** @type {Map<number, Frame>} */
    const byName = new Map();
    const add = (/** @type {number} */ node, /** @type {number} */ source) => {
      const name = report.frames.name[report.nodes.frame[node]];
      const child = byName.get(name) || new Frame(frame, node);
      byName.set(name, child);
      child.parts.push({ node, source });
      child.bytes += this.net[source];
      child.grossBytes += this.gross[source];
      if (!excusedBy[source]) child.blameless = false;
    };
    for (const { node, source } of frame.parts) {
      for (let child = this.firstChild[node]; child; child = this.nextSibling[child]) {
        add(child, child);
      }
      if (this.inverted && report.nodes.parent[node]) add(report.nodes.parent[node], source);
    }
    frame.children = [...byName.values()];
    return frame.children.sort((a, b) => b.grossBytes - a.grossBytes || a.name - b.name);
  }

  /**
   * Follows names from the root, as far as they lead.
   * @param {number[]} names
   */
  find(names) {
    let frame = this.root;
    for (const name of names) {
      const child = this.childrenOf(frame).find((candidate) => candidate.name === name);
      if (!child) break;
      frame = child;
    }
    return frame;
  }

  /**
   * A frame's bytes for each row of `report.frames` within it, the largest first.
   * @param {Frame} frame
   */
  linesOf(frame) {
    /** @type {Map<number, number>} */
    const bytes = new Map();
    for (const { node, source } of frame.parts) {
      const line = report.nodes.frame[node];
      bytes.set(line, (bytes.get(line) || 0) + this.net[source]);
    }
    return [...bytes].sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  }
}
