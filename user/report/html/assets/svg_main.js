/* The SVG's controls. They redraw the picture that formats/svg.c wrote, from all of its stacks. */
import { CallTree } from "./call_tree.js";
import { attachKeys, byId, svgElement } from "./dom.js";
import { frameClass, frameShape, layOut, READABLE_FRAME, ROW_HEIGHT } from "./flame_graph.js";
import { formatShare, formatSize } from "./format.js";
import { report, sourceAfterName } from "./report.js";
import { searchStacks } from "./search.js";

const byNode = new Float64Array(report.nodes.length);
report.entries.node.forEach((node, row) => (byNode[node] += report.entries.size[row]));
const netted = byId("frames").dataset.netted === "true";
const tree = new CallTree(byNode, false, netted);
const signed = byId("frames").dataset.signed === "true";
const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
let zoomed = tree.root;

/** @param {typeof zoomed} frame */
function titleOf(frame) {
  const source = sourceAfterName(tree.linesOf(frame)[0][0]);
  const share = netted ? "" : `${((100 * frame.weight) / tree.root.weight || 0).toFixed(2)}%, `;
  const size = formatSize(frame.bytes, signed);
  return `${frame.text}${source && ` (${source})`}: ${size}, ${share}${frame.bytes} bytes`;
}

/** @param {{bytes: number, grossBytes: number}} search */
function matchedText({ bytes, grossBytes }) {
  return netted ? formatSize(bytes, true) : formatShare(grossBytes, tree.root.grossBytes);
}

function zoomAndSearch(target = zoomed) {
  zoomed = target;
  const layout = layOut(tree, zoomed, innerWidth);
  const search = searchBox.value ? searchStacks(searchBox.value, byNode) : null;
  const height = Number(byId("frames").getAttribute("y")) + (layout.rows.length + 1) * ROW_HEIGHT;
  byId("frames").replaceChildren();
  for (const box of layout.rows.flat()) {
    const { frame } = box;
    const className = frameClass(frame, zoomed, { signed, search });
    const shape = byId("frames").appendChild(frameShape(box, innerWidth, className));
    shape.addEventListener("click", () => zoomAndSearch(frame));
    shape.addEventListener("mouseover", () => (byId("details").textContent = titleOf(frame)));
    shape.prepend(svgElement("title", {}, titleOf(frame)));
    if (box.width >= READABLE_FRAME) shape.append(svgElement("text", { x: 4, y: 13 }, frame.label));
  }
  document.documentElement.setAttribute("height", String(height));
  byId("thinned").textContent = layout.note;
  byId("reset").textContent = zoomed.parent ? "Zoom out" : "";
  byId("matched").textContent = search && `${matchedText(search)} matched`;
}

function goBack() {
  const target = searchBox.value ? zoomed : tree.root;
  searchBox.value = "";
  zoomAndSearch(target);
}

attachKeys(document.documentElement, { "/": () => searchBox.focus(), Escape: goBack });
attachKeys(searchBox, { Escape: goBack });
byId("reset").addEventListener("click", () => zoomAndSearch(tree.root));
searchBox.addEventListener("input", () => zoomAndSearch());
addEventListener("resize", () => zoomAndSearch());
document.documentElement.setAttribute("width", "100%");
byId("controls").removeAttribute("display");
byId("details").textContent = "Click a frame to zoom.";
zoomAndSearch();
