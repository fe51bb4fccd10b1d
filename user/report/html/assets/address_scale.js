/*
 * Addresses up the picture. Unmapped gaps shrink to a sliver, and a region's height follows the
 * most that it ever held, so that a terabyte reservation leaves room for the rest.
 */
import { report } from "./report.js";

/** The share of the height that all gaps together may take. */
const GAPS_SHARE = 0.05;
/** The share that goes to mere size, so that untouched regions show. */
const SIZE_SHARE = 0.15;

export class AddressScale {
  /**
   * @param {number[]} regions
   * @param {Float64Array} peaks The most pages of each region.
   */
  constructor(regions, peaks) {
    const { start, pages } = report.regions;
    const edges = new Set(regions.flatMap((r) => [start[r], start[r] + pages[r]]));
    this.edges = Float64Array.from(edges).sort();
    const residency = this.spread(regions, (r) => peaks[r] ** 0.85);
    const size = this.spread(regions, (r) => Math.sqrt(Math.min(pages[r], 2 ** 18)));
    const gap = Math.min(0.008, GAPS_SHARE / size.filter((weight) => !weight).length);
    this.heights = new Float64Array(this.edges.length);
    size.forEach((weight, i) => {
      const step = weight ? SIZE_SHARE * weight + (1 - SIZE_SHARE) * residency[i] : gap;
      this.heights[i + 1] = this.heights[i] + step;
    });
  }

  /**
   * Spreads each region's weight over the intervals between edges that it covers. Where regions of
   * different times overlap, the heaviest counts. The result adds up to 1.
   * @param {number[]} regions
   * @param {(region: number) => number} weightOf
   */
  spread(regions, weightOf) {
    const { start, pages } = report.regions;
    const weights = new Float64Array(Math.max(0, this.edges.length - 1));
    for (const region of regions) {
      const density = weightOf(region) / pages[region];
      const end = start[region] + pages[region];
      for (let i = this.intervalOf(start[region]); this.edges[i] < end; i++) {
        weights[i] = Math.max(weights[i], density * (this.edges[i + 1] - this.edges[i]));
      }
    }
    const sum = weights.reduce((a, b) => a + b, 0);
    return weights.map((weight) => weight / (sum || 1));
  }

  /** @param {number} page */
  intervalOf(page) {
    let [low, high] = [0, this.edges.length - 2];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.edges[middle] <= page) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /**
   * From 0 for the lowest address to 1 for the highest.
   * @param {number} page
   */
  heightOf(page) {
    const i = this.intervalOf(page);
    const within = (page - this.edges[i]) / (this.edges[i + 1] - this.edges[i]);
    const height = this.heights[i] + within * (this.heights[i + 1] - this.heights[i]);
    return height / this.heights[this.heights.length - 1];
  }
}
