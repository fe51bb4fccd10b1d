"""How near the heap sampler's estimate of live bytes comes to the truth."""
import json
from statistics import mean
from typing import Iterator

from measure import measure, scratch_directory
from processes import Session, output_of
from tables import Verdict, size
from tools import RSSBLAME, TOOLS
from workloads import HEAP_WORKLOADS, MEAN_BLOCK, Workload

SEEDS = 200
REAL_SEEDS = 20
ERROR_LIMIT = 0.02
COVERAGE = 0.95


def live(workload: Workload, count: int, seed: int, instant: str) -> dict[str, int]:
    recorder = TOOLS["rssblame"]
    with scratch_directory():
        session = Session(["env", f"RSSBLAME_HEAP_SEED={seed}",
                           *recorder.wrap(workload.command(count))])
        session.release("start")
        with session.held_at("end"):
            recorder.note_end()
        session.finish()
        return json.loads(output_of([RSSBLAME, "report", "out.rssb", "--metric", "live",
                                     "--at", instant, "--format", "json"]))


def estimates(workload: Workload, count: int, seeds: float, instant: str) -> list[dict[str, int]]:
    return [live(workload, count, 1 + seed, instant) for seed in range(max(2, round(seeds)))]


def error_verdict(what: str, reports: list[dict[str, int]], truth: int) -> Verdict:
    error = mean(report["total_bytes"] for report in reports) / truth - 1
    return Verdict(f"Live bytes against {what}, mean of {len(reports)} seeds",
                   f"within {ERROR_LIMIT:.0%}", f"{error:+.2%} of {size(truth)}",
                   abs(error) <= ERROR_LIMIT)


def estimate(scale: float, _: int) -> Iterator[Verdict]:
    """The scale changes the number of seeds. A smaller heap would only have a wider interval."""
    blocks, sqlite = HEAP_WORKLOADS["blocks"], HEAP_WORKLOADS["sqlite"]
    truth = blocks.count * MEAN_BLOCK
    reports = estimates(blocks, blocks.count, SEEDS * scale, "@done")
    yield error_verdict("the truth", reports, truth)

    covered = mean(report["low"] <= truth <= report["high"] for report in reports)
    width = mean(report["high"] - report["low"] for report in reports) / 2 / truth
    margin = 2 * (COVERAGE * (1 - COVERAGE) / len(reports)) ** 0.5  # two standard errors
    yield Verdict(f"Runs whose interval (±{width:.0%}) covers the truth",
                  f"{COVERAGE:.0%} (within {margin:.1%})", f"{covered:.1%}",
                  abs(covered - COVERAGE) <= margin)

    peak = measure(sqlite, sqlite.count, TOOLS["heaptrack"]).found or 0
    yield error_verdict("heaptrack's peak in sqlite3",
                        estimates(sqlite, sqlite.count, REAL_SEEDS * scale, "peak"), peak)
