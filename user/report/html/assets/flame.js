/* Hover, zoom and search for the SVG flame graph, which is a whole picture without them. */
import { matcherOf } from "./search.js";

/** A frame narrower than this, in pixels, has no room for its name. */
const NARROWEST_NAMED = 24;
/** Places are percentages with a few decimals, so edges that meet can differ by this much. */
const ROUNDING = 1e-4;

/** @param {string} id */
function part(id) {
  return /** @type {Element} */ (document.getElementById(id));
}

const boxes = Array.from(part("frames").children, (shape) => {
  const [x, y, width] = ["x", "y", "width"].map((name) =>
    parseFloat(shape.getAttribute(name) || ""),
  );
  const [title, , label] = Array.from(shape.children, (child) => child.textContent || "");
  return { shape, x, y, width, title, name: label };
}).sort((a, b) => a.y - b.y || a.x - b.x);
const boxOfShape = new Map(boxes.map((box) => [box.shape, box]));
const searchBox = /** @type {HTMLInputElement} */ (part("search"));
const hint = "Click a frame to zoom.";
let zoomed = boxes[0];

/** @typedef {typeof zoomed} SvgBox */

/**
 * @param {SvgBox} outer
 * @param {SvgBox} inner
 */
function encloses(outer, inner) {
  return (
    outer.y <= inner.y &&
    inner.x > outer.x - ROUNDING &&
    inner.x + inner.width < outer.x + outer.width + ROUNDING
  );
}

/** @param {SvgBox} target */
function zoomInto(target) {
  zoomed = target;
  for (const box of boxes) {
    const inside = encloses(target, box);
    const above = !inside && encloses(box, target);
    const width = above ? 100 : (100 * box.width) / target.width;
    box.shape.classList.toggle("above", above);
    box.shape.classList.toggle("outside", !inside && !above);
    box.shape.classList.toggle("narrow", (width * innerWidth) / 100 < NARROWEST_NAMED);
    box.shape.setAttribute("x", `${inside ? (100 * (box.x - target.x)) / target.width : 0}%`);
    box.shape.setAttribute("width", `${width}%`);
  }
  part("reset").textContent = target === boxes[0] ? "" : "Zoom out";
}

function search() {
  const matches = matcherOf(searchBox.value);
  const found = new Set(boxes.slice(1).filter((box) => searchBox.value && matches(box.name)));
  for (const box of boxes) box.shape.classList.toggle("found", found.has(box));
  let [share, covered] = [0, 0];
  for (const { x, width } of [...found].sort((a, b) => a.x - b.x)) {
    share += Math.max(0, x + width - Math.max(x, covered));
    covered = Math.max(covered, x + width);
  }
  part("matched").textContent = searchBox.value ? `${share.toFixed(1)}% matched` : "";
}

/** @param {Event} event */
function boxUnder(event) {
  return boxOfShape.get(/** @type {Element} */ (/** @type {Node} */ (event.target).parentNode));
}

document.addEventListener("mouseover", (event) => {
  const box = boxUnder(event);
  part("details").textContent = box ? box.title : hint;
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== searchBox) {
    event.preventDefault();
    searchBox.focus();
  } else if (event.key === "Escape") {
    if (!searchBox.value) zoomInto(boxes[0]);
    searchBox.value = "";
    search();
  }
});
part("frames").addEventListener("click", (event) => zoomInto(boxUnder(event) || zoomed));
part("reset").addEventListener("click", () => zoomInto(boxes[0]));
searchBox.addEventListener("input", search);
addEventListener("resize", () => zoomInto(zoomed));
document.documentElement.setAttribute("width", "100%");
part("search-field").classList.remove("outside");
part("details").textContent = hint;
zoomInto(zoomed);
