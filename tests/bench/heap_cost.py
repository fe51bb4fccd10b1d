"""What the heap sampler costs. Each part takes the scale and the rounds, and gives targets."""
import os
import time
from ctypes.util import find_library
from pathlib import Path
from statistics import median
from typing import Iterator

from measure import cpu_ratio, measure, record, scratch_directory
from processes import Failure, Session, output_of
from rounds import SLOW_TOOL_ROUNDS, SLOW_TOOLS, run_rounds
from tables import Rounds, Verdict, print_table, size, slowdowns, spread
from tools import RSSBLAME, TOOLS, Preloaded, Rssblame, Tool, total
from workloads import BUILD, GIB, HEAP_WORKLOADS, MEAN_BLOCK, MIB, Command, Workload

LIMITED = ("sqlite", "map")
LIMIT = 1.05
PROFILING = "MALLOC_CONF=prof:true,lg_prof_sample:17"  # 128 KiB, as the sampler's default
SAMPLER = str(BUILD / "librssblame.so")
CALLGRIND = ["env", "PYTHONHASHSEED=0", "valgrind", "--tool=callgrind", "--callgrind-out-file=out"]
OURS = {"--no-heap": Rssblame("--no-heap"), "rssblame": TOOLS["rssblame"]}
BASES = {"rssblame": "--no-heap", "heaptrack": "untraced", "jemalloc's profiler": "jemalloc"}


def library(name: str) -> str:
    found = find_library(name)
    if not found:
        raise Failure(f"lib{name} is missing. Install it, or leave out this part of --heap.")
    return found


def profiling_jemalloc() -> str:
    jemalloc = library("jemalloc")
    # Fails if it was built without the profiler.
    output_of(Preloaded([jemalloc], f"{PROFILING},abort_conf:true").wrap(["true"]))
    return jemalloc


def compared_tools() -> dict[str, Tool]:
    jemalloc = profiling_jemalloc()
    return {**OURS, "untraced": TOOLS["untraced"], "heaptrack": TOOLS["heaptrack"],
            "jemalloc": Preloaded([jemalloc]),
            "jemalloc's profiler": Preloaded([jemalloc], PROFILING)}


def sized(scale: float, *names: str) -> Iterator[tuple[Workload, int]]:
    return ((HEAP_WORKLOADS[name], HEAP_WORKLOADS[name].count_at(scale)) for name in names)


def limit_verdicts(measure_name: str, workload: Workload, ratio: float) -> Iterator[Verdict]:
    if workload.name in LIMITED:
        yield Verdict(f"Heap sampler's {measure_name}, {workload.name}",
                      f"at most {LIMIT - 1:.0%} more", f"{ratio - 1:+.1%}", ratio <= LIMIT)


def medians(rounds: Rounds, field: str) -> list[float]:
    return [median(getattr(run, field) for run in rounds[tool]) for tool in OURS]


def wall(scale: float, round_count: int) -> Iterator[Verdict]:
    """It judges no time: the noise is twice the limit."""
    rows, lost = [], 0
    for workload, count in sized(scale, "sqlite", "map", "python", "buffers"):
        rounds = run_rounds(workload, count, compared_tools(), round_count)
        lost += sum(run.lost or 0 for run in rounds["rssblame"])
        rows.append([workload.title.format(count),
                     ", ".join(map("{:.3f} s".format, medians(rounds, "seconds"))),
                     *(spread(slowdowns(rounds, tool, base), "x") for tool, base in BASES.items()),
                     ", ".join(map(size, medians(rounds, "output"))),
                     size(max(run.sampler for run in rounds["rssblame"]))])
    print_table("Heap profilers: wall time",
                ["Workload", "--no-heap, default", *map(" over ".join, BASES.items()),
                 "Trace: --no-heap, default", "Sampler's RSS"], rows)
    yield Verdict("Lost events and stacks, with the heap sampler", "none", f"{lost:,}", lost == 0)


def cpu(scale: float, round_count: int) -> Iterator[Verdict]:
    tools, rows = compared_tools(), []
    for workload, count in sized(scale, "sqlite", "map", "python", "buffers"):
        ratios = {name: [cpu_ratio(workload, count, tools[name], tools[base])
                         for index in range(round_count)
                         if name not in SLOW_TOOLS or index < SLOW_TOOL_ROUNDS]
                  for name, base in BASES.items()}
        rows.append([workload.title.format(count),
                     *(spread(values, "x", digits=3) for values in ratios.values())])
        yield from limit_verdicts("CPU time", workload, median(ratios["rssblame"]))
    print_table("Heap profilers: the workload's CPU time, in the kernel too",
                ["Workload", *map(" over ".join, BASES.items())], rows)


def instructions_of(workload: Workload, count: int, tool: Preloaded) -> int:
    with scratch_directory():
        session = Session(tool.wrap([*CALLGRIND, *workload.command(count)]))
        session.release("start")
        session.release("end")
        session.finish()
        return total(r"^summary: (\d+)", Path("out").read_text())


def instructions(scale: float, _: int) -> Iterator[Verdict]:
    """Nothing is put into Valgrind, so the program carries the sampler, and nobody listens."""
    jemalloc, rows = [profiling_jemalloc()], []
    allocators = {"glibc": [], "jemalloc": jemalloc, "tcmalloc": [library("tcmalloc_minimal")],
                  "mimalloc": [library("mimalloc")]}
    for workload, count in sized(scale / 20, "sqlite", "map", "python"):
        bases = {name: instructions_of(workload, count, Preloaded(libraries))
                 for name, libraries in allocators.items()}
        ratios = [instructions_of(workload, count, Preloaded([SAMPLER, *libraries])) / bases[name]
                  for name, libraries in allocators.items()]
        ratios.append(instructions_of(workload, count, Preloaded(jemalloc, PROFILING))
                      / bases["jemalloc"])
        rows.append([workload.title.format(count), *(f"{ratio - 1:+.1%}" for ratio in ratios)])
        yield from limit_verdicts("user instructions over glibc", workload, ratios[0])
    print_table("Heap profilers: added user instructions",
                ["Workload", *(f"Sampler over {name}" for name in allocators),
                 "jemalloc's profiler"], rows)


def memory(scale: float, _: int) -> Iterator[Verdict]:
    """Its table grows in steps, and these sizes meet the first five."""
    for heap in 16 * MIB, GIB // 2, 2 * GIB, 4 * GIB, 5 * GIB:
        count = max(1, round(heap * min(scale, 1) / MEAN_BLOCK))
        run = measure(HEAP_WORKLOADS["blocks"], count, TOOLS["rssblame"])
        yield Verdict(f"Heap sampler's RSS, with {size(count * MEAN_BLOCK)} in small blocks",
                      "under 1 MiB", size(run.sampler), 0 < run.sampler < MIB)


def time_of(command: Command) -> float:
    start = time.monotonic()
    output_of(command)
    return time.monotonic() - start


def row_of(what: str, times: list[list[float]]) -> list[str]:
    """`times` has a pair for each round."""
    return [what, *(f"{median(column):.3f} s" for column in zip(*times)),
            spread([sampled / plain for plain, sampled in times], "x")]


def report_rows(workload: Workload, count: int, round_count: int) -> Iterator[list[str]]:
    traces = [Path(f"{name.strip('-')}.rssb").resolve() for name in OURS]
    for tool, trace in zip(OURS.values(), traces):
        with scratch_directory():
            record(workload, count, tool, analyse=False)
            os.replace("out.rssb", trace)
    for form in "text", "html":
        yield row_of(f"Report as {form}, {workload.name}",
                     [[time_of([RSSBLAME, "report", str(trace), "--format", form])
                       for trace in traces] for _ in range(round_count)])


def around(scale: float, round_count: int) -> Iterator[Verdict]:
    """The costs outside malloc: the recorder's start and finish, execs, and reports."""
    times = [[time_of(tool.wrap(["true"])) for tool in OURS.values()]
             for _ in range(3 * round_count)]
    rows = [row_of("`rssblame record -- true`, start to exit", times)]
    for workload, count in sized(scale, "build", "recipes"):
        rounds = run_rounds(workload, count, OURS, round_count)
        rows.append(row_of(workload.title.format(count),
                           [[run.seconds for run in pair] for pair in zip(*rounds.values())]))
    for workload, count in sized(scale, "sqlite", "build", "buffers"):
        rows += report_rows(workload, count, round_count)
    print_table("The heap sampler outside malloc",
                ["What", "--no-heap", "Default", "Ratio (range)"], rows)
    return iter(())
