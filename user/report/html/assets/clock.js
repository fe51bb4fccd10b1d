/* Times as time_text() gives them: by the clock in a long trace, or else since its start. */
import { formatDuration } from "./format.js";
import { report } from "./report.js";

const DAY_SECONDS = 86400;
/** The steps, in seconds, that divide a clock's face. */
const CLOCK_STEPS = [1, 2, 5, 10, 15, 30].flatMap((step) => [step, 60 * step]);
CLOCK_STEPS.push(...[1, 2, 3, 6, 12].map((hours) => 3600 * hours));

/**
 * The least of 1, 2 or 5 times a power of ten that reaches a value.
 * @param {number} value
 */
export function roundStep(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((factor) => factor * power >= value) || 10);
}

/**
 * The clock's reading at the start of the trace, as it was set at some time.
 * @param {import("./report.js").Clock} clock
 * @param {number} time
 */
function startSecond({ settings }, time) {
  return settings.reduce((best, next) => (next.from <= time ? next : best)).seconds;
}

/**
 * "2026-03-01 03:12:40.250"
 * @param {import("./report.js").Clock} clock
 * @param {number} time
 */
function clockText(clock, time) {
  const milliseconds = Math.floor((clock.nanoseconds + time) / 1e6);
  return new Date(1000 * startSecond(clock, time) + milliseconds).toISOString().replace("T", " ");
}

/** @param {number} time In nanoseconds since the start. */
export function formatTime(time) {
  const { clock } = report;
  return clock ? clockText(clock, time).slice(clock.hasDate ? 0 : 11, 19) : formatDuration(time);
}

/** @param {number} snapshot */
export function snapshotTime(snapshot) {
  return formatTime(report.snapshots.time[snapshot]);
}

/**
 * Round times for an axis, at least `gap` apart.
 * @param {number} start
 * @param {number} end
 * @param {number} gap
 */
export function timeTicks(start, end, gap) {
  const { clock } = report;
  let [step, phase] = [roundStep(Math.max(clock ? 1e6 : 1e4, gap)), 0];
  if (clock && gap > 5e8) {
    const days = DAY_SECONDS * Math.ceil(gap / 1e9 / DAY_SECONDS);
    step = 1e9 * Math.min(days, ...CLOCK_STEPS.filter((seconds) => 1e9 * seconds >= gap));
  }
  if (clock) phase = 1e9 * (startSecond(clock, start) % DAY_SECONDS) + clock.nanoseconds;
  const from = clock && clock.hasDate && step >= 6e10 ? 5 : 11;
  const to = step < 1e9 ? 23 : step < 6e10 ? 19 : 16;
  const ticks = [];
  for (let time = Math.ceil((start + phase) / step) * step - phase; time <= end; time += step) {
    const text = clock ? clockText(clock, time).slice(from, to) : formatDuration(time);
    ticks.push({ time, text });
  }
  return ticks;
}
