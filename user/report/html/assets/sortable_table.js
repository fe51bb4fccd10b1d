/* A table that sorts by any column and shows its rows a page at a time. */
import { button, byId, element } from "./dom.js";
import { formatCount, formatSize } from "./format.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} className "number" aligns right and sorts the largest first.
 * @property {(row: Row) => number | string} [key] Absent where the column does not sort.
 * @property {(row: Row) => import("./dom.js").Content[]} cell
 */

const FIRST_ROWS = 12;

/**
 * A size that gives the exact bytes on hover.
 * @param {number} bytes
 * @param {boolean} [signed]
 */
export function sizeText(bytes, signed = false) {
  const trend = bytes > 0 ? "grew" : "shrank";
  const text = element("data", signed && bytes ? trend : "", formatSize(bytes, signed));
  text.setAttribute("value", String(bytes));
  text.title = `${formatCount(bytes)} bytes`;
  return text;
}

/** @template Row */
export class SortableTable {
  /**
   * @param {string} id
   * @param {(order: number) => void} onSort
   * @param {(row: Row) => void} onChoose
   */
  constructor(id, onSort, onChoose) {
    this.table = byId(id);
    this.onSort = onSort;
    this.onChoose = onChoose;
    this.limit = FIRST_ROWS;
  }

  /**
   * @param {Column<Row>[]} columns
   * @param {Row[]} rows In their natural order, which `order` 0 keeps.
   * @param {number} order The column to sort by, from 1; negative for descending.
   * @param {(shown: Row[]) => void} [prepare] Works out what only the rows on show need.
   */
  render(columns, rows, order, prepare) {
    const column = columns[Math.abs(order) - 1];
    const key = column && column.key;
    const sorted = key ? sortedBy(rows, key, Math.sign(order)) : rows;
    const shown = sorted.slice(0, this.limit);
    const focused = Array.from(this.table.querySelectorAll("button, tbody tr")).indexOf(
      /** @type {Element} */ (document.activeElement),
    );
    if (prepare) prepare(shown);
    const more = button(
      "quiet",
      `Show more (${formatCount(rows.length - shown.length)} left)`,
      () => {
        this.limit *= 4;
        this.render(columns, rows, order, prepare);
      },
    );
    const foot = element("td", "", rows.length ? more : "Nothing to show in this view.");
    foot.setAttribute("colspan", String(columns.length));
    this.table.replaceChildren(
      element(
        "thead",
        "",
        element("tr", "", ...columns.map((c, i) => this.heading(c, i + 1, order))),
      ),
      element("tbody", "", ...shown.map((row) => this.row(columns, row))),
    );
    if (!rows.length || shown.length < rows.length) {
      this.table.append(element("tfoot", "", element("tr", "", foot)));
    }
    const successor = this.table.querySelectorAll("button, tbody tr")[focused];
    if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
  }

  /**
   * @param {Column<Row>} column
   * @param {number} position
   * @param {number} order
   */
  heading(column, position, order) {
    if (!column.key) return element("th", column.className, column.title);
    const active = Math.abs(order) === position;
    const firstOrder = column.className === "number" ? -position : position;
    const sort = button("", column.title, () => this.onSort(active ? -order : firstOrder));
    const heading = element("th", column.className, sort);
    if (active) heading.setAttribute("aria-sort", order < 0 ? "descending" : "ascending");
    return heading;
  }

  /**
   * @param {Column<Row>[]} columns
   * @param {Row} row
   */
  row(columns, row) {
    const line = element(
      "tr",
      "",
      ...columns.map((c) => element("td", c.className, ...c.cell(row))),
    );
    line.tabIndex = 0;
    line.addEventListener("click", () => this.onChoose(row));
    line.addEventListener("keydown", (event) => event.key === "Enter" && this.onChoose(row));
    return line;
  }
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => number | string} key
 * @param {number} direction
 */
function sortedBy(rows, key, direction) {
  return rows
    .map((row) => ({ row, value: key(row) }))
    .sort((a, b) => direction * (a.value < b.value ? -1 : Number(a.value > b.value)))
    .map(({ row }) => row);
}
