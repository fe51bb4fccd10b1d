"""Interleaved runs of one workload under several tools."""
from measure import measure
from tables import Rounds
from tools import TOOLS, Tool
from workloads import Workload

SLOW_TOOLS = ("perf-dwarf", "bpftrace", "heaptrack")
SLOW_TOOL_ROUNDS = 3


def run_rounds(workload: Workload, count: int, tools: dict[str, Tool], round_count: int) -> Rounds:
    """Each round starts with another tool. The others' slow reports are made in the first only."""
    names = list(tools)
    rounds: Rounds = {name: [] for name in names}
    measure(workload, count, TOOLS["untraced"])  # warms the caches
    for index in range(round_count):
        first = index % len(names)
        for name in names[first:] + names[:first]:
            if name in SLOW_TOOLS and index >= SLOW_TOOL_ROUNDS:
                continue
            analyse = name == "rssblame" or (index == 0 and workload.traced)
            rounds[name].append(measure(workload, count, tools[name], analyse))
    return rounds
