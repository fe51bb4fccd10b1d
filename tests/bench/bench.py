"""Measures rssblame beside other tools, and prints Markdown tables. It needs root."""
import argparse
import os
import platform
import re
import shutil
import sys
from pathlib import Path
from typing import Callable, Iterable

from figures import FIGURES
from heap_cost import around, cpu, instructions, memory, wall
from heap_estimate import estimate
from measure import scratch_directory
from processes import Failure, kilobytes, output_of
from rounds import SLOW_TOOL_ROUNDS, SLOW_TOOLS, run_rounds
from soak import SOAK_PARTS, SOAK_SECONDS
from tables import print_bystander, print_verdicts, print_workload, size
from targets import verdicts
from tools import TOOLS
from workloads import MEMRAY, PYTHON, WORKLOADS

HEAP_PARTS = {part.__name__: part for part in (wall, cpu, instructions, memory, around, estimate)}
EXAMPLES = """
Choosing workloads, figures, --heap or --soak leaves out all the others. Examples:
  make bench BENCH='--workloads loop --tools rssblame,perf-fp --rounds 3'
  make bench BENCH='--figures startup,idle'
  make bench BENCH=--heap
  make bench BENCH='--heap cpu,memory'
  make bench BENCH='--scale 0.1 --rounds 1'
  make bench-soak SOAK_SECONDS=600
  make bench-soak SOAK=cpu

memray comes from PATH, or from the variable MEMRAY. The Python beside it then runs the workloads:
  make bench MEMRAY=venv/bin/memray \\
    BENCH='--workloads python --tools rssblame,memray,memray-python --figures python_fault'
"""


def names_from(choices: Iterable[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = text.split(",")
        for name in set(names) - set(choices):
            raise argparse.ArgumentTypeError(f"{name} is not one of {', '.join(choices)}")
        return names
    return parse


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog=EXAMPLES,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    for option, choices in ("--workloads", WORKLOADS), ("--tools", TOOLS), ("--figures", FIGURES):
        parser.add_argument(option, type=names_from(choices), metavar="NAME,...",
                            help=", ".join(choices))
    for option, what, parts in [("--heap", "the heap sampler", HEAP_PARTS),
                                ("--soak", "record --keep", SOAK_PARTS)]:
        parser.add_argument(option, type=names_from(parts), metavar="NAME,...", nargs="?",
                            const=list(parts),
                            help=f"{what}: all of {', '.join(parts)}, or those named")
    parser.add_argument("--soak-seconds", type=float, metavar="N",
                        help=f"default: {SOAK_SECONDS} times the scale")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    arguments = parser.parse_args()
    if arguments.soak_seconds is None:
        arguments.soak_seconds = SOAK_SECONDS * arguments.scale
    if arguments.rounds < 1 or not arguments.scale > 0 or not arguments.soak_seconds > 0:
        parser.error("--rounds, --scale and --soak-seconds must be above 0")
    if not any([arguments.workloads, arguments.figures, arguments.heap, arguments.soak]):
        arguments.workloads, arguments.figures = list(WORKLOADS), list(FIGURES)
        arguments.heap, arguments.soak = list(HEAP_PARTS), list(SOAK_PARTS)
    # Debian 12 has no package of memray, so only those who ask for it need it.
    tools = arguments.tools or [name for name in TOOLS if MEMRAY or not name.startswith("memray")]
    arguments.tools = list(dict.fromkeys(["untraced", *tools]))
    return arguments


def enter_pid_namespace() -> None:
    """In it no recorder sees other processes, and all that was started ends with the benchmark."""
    if os.geteuid():
        sys.exit("bench: this needs root. Run it again with sudo.")
    if os.getpid() != 1:
        os.execvp("unshare", ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
                              sys.executable, "-B", *sys.argv])


def describe_machine(arguments: argparse.Namespace) -> None:
    model = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    memory = kilobytes(Path("/proc/meminfo").read_text(), "MemTotal")
    print(f"{len(model)} CPUs ({model[0]}), {size(memory)}, Linux {platform.release()}. "
          f"Scale {arguments.scale:g}; medians of {arguments.rounds} interleaved rounds, "
          f"at most {SLOW_TOOL_ROUNDS} of them for {', '.join(SLOW_TOOLS)}. "
          f"Peak memory leaves out ring buffers. {output_of([PYTHON, '-V']).strip()}"
          f"{'' if MEMRAY else '; memray is missing, and left out'}.")


def run_all(arguments: argparse.Namespace) -> None:
    results = {}
    for name in arguments.workloads or []:
        workload = WORKLOADS[name]
        count = workload.count_at(arguments.scale)
        tools = {tool: TOOLS[tool] for tool in arguments.tools if TOOLS[tool].suits(workload)}
        results[name] = run_rounds(workload, count, tools, arguments.rounds)
        if workload.traced:
            print_workload(workload.title.format(count), results[name])
        else:
            print_bystander(workload.title.format(count), results[name], count)
    rows = list(verdicts(results, arguments.scale))
    for name in arguments.figures or []:
        with scratch_directory():
            rows += FIGURES[name](arguments.scale)
    for name in arguments.heap or []:
        with scratch_directory():
            rows += HEAP_PARTS[name](arguments.scale, arguments.rounds)
    for name in arguments.soak or []:
        rows += SOAK_PARTS[name](arguments.soak_seconds)
    if rows:
        print_verdicts(rows)


def main() -> None:
    arguments = parse_arguments()
    enter_pid_namespace()
    os.environ["DEBUGINFOD_URLS"] = ""
    for tool in arguments.tools if arguments.workloads else []:
        if not shutil.which(TOOLS[tool].program):
            sys.exit(f"bench: {TOOLS[tool].program} is missing. Install it, or use --tools.")
    describe_machine(arguments)
    try:
        run_all(arguments)
    except Failure as failure:
        sys.exit(f"bench: {failure}")


if __name__ == "__main__":
    main()
