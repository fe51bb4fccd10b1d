"""`record -a --keep` left running. Each part takes the soak's length, and gives rows of targets."""
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from statistics import median
from typing import Iterator, NamedTuple

from measure import scratch_directory
from processes import Failure, Session, output_of, resident
from tables import Verdict, print_table, size
from tools import RSSBLAME, total
from workloads import BUILD, MIB, PAGE

SOAK_SECONDS = 3600
KEEP = 64 * MIB
KEEP_OPTIONS = ("--keep", str(KEEP))
PROCESSES = 1_000_000
LEAKED_PAGES = 64 * MIB // PAGE
LEAK_SITE = "leak_slowly"
PERIODS = 10
WARM_PERIODS = 2
CPU_WARM_UP = 5  # seconds
BPF_MAP_TYPE_RINGBUF = 27


class Activity(NamedTuple):
    pid: int
    turns: int
    resident: int


class Period(NamedTuple):
    usual_memory: float
    most_memory: int
    most_stored: int
    new_files: int


def start_recorder(folder: Path, *options: str) -> Session:
    """Into `out`. The benchmark is the first process of its PID namespace, and -a sees no other."""
    recorder = Session([RSSBLAME, "record", "-a", *options, "-o", "out"], folder)
    while "rssblame: recording" not in recorder.log():
        recorder.check_running()
        time.sleep(0.05)
    return recorder


def stop_recorder(recorder: Session) -> None:
    recorder.check_running()
    os.kill(recorder.process.pid, signal.SIGINT)
    recorder.finish()


@contextmanager
def running_load(seconds: float, **rates: float) -> Iterator[subprocess.Popen]:
    command = [BUILD / "tests/bench/soak", str(seconds), *(f"{a}={r}" for a, r in rates.items())]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    yield process
    process.communicate()
    if process.returncode:
        raise Failure("the soak's load failed")


def ring_size(recorder: Session) -> int:
    """Its RSS has only the window that it has mapped."""
    for descriptor in Path(f"/proc/{recorder.process.pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            text = descriptor.read_text()
            if total(r"^map_type:\s+(\d+)", text) == BPF_MAP_TYPE_RINGBUF:
                return total(r"^max_entries:\s+(\d+)", text)
    raise Failure("the recorder has no ring")


def file_sizes(folder: Path) -> dict[str, int]:
    sizes = {}
    for parent, _, names in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            with suppress(FileNotFoundError):
                sizes[path] = os.path.getsize(path)
    return sizes


def watch(recorder: Session, until: float) -> Period:
    """It keeps no samples beyond a period, or the benchmark would be a leak in the trace too."""
    folder, ring = recorder.directory / "out", ring_size(recorder)
    memory, stored, old, seen = [], 0, set(file_sizes(folder)), set()
    while not memory or time.monotonic() < until:
        time.sleep(0.2)
        recorder.check_running()
        # What they share with the kernel counts once.
        memory.append(recorder.tool_memory("VmRSS") + max(recorder.ring_bytes.values(), default=0)
                      + ring)
        # One listing could add a file that went to one that came. This much was there between two.
        first, second = file_sizes(folder), file_sizes(folder)
        stored = max(stored, sum(min(first[path], second.get(path, 0)) for path in first))
        seen.update(first)
    return Period(median(memory), max(memory), stored, len(seen - old))


def bound_verdicts(periods: list[Period]) -> Iterator[Verdict]:
    # Peaks, since helpers come and go.
    peaks = [period.most_memory for period in periods]
    middle = (WARM_PERIODS + PERIODS) // 2
    early, late = max(peaks[WARM_PERIODS:middle]), max(peaks[middle:])
    yield Verdict("Soak: recorder's peak RSS in each half after warm-up", "flat (within 2 MiB)",
                  f"{size(early)}, then {size(late)}", late - early <= 2 * MIB)
    yield Verdict("Soak: recorder's peak RSS, with helpers and the whole ring", "under 150 MiB",
                  size(max(peaks)), max(peaks) < 150 * MIB)
    stored = max(period.most_stored for period in periods)
    yield Verdict("Soak: the directory", f"never over {size(KEEP)}", size(stored),
                  0 < stored <= KEEP)


def trace_verdicts(trace: str, activities: dict[str, Activity]) -> Iterator[Verdict]:
    def folded(pid: int, *options: str) -> str:
        return output_of([RSSBLAME, "report", trace, "--format=folded", "--at=@done",
                          f"--pid={pid}", *options])

    found = {name: total(r" (\d+)$", folded(each.pid)) for name, each in activities.items()}
    print_table("The load at the soak's end", ["Activity", "Turns", "RSS in /proc", "In the trace"],
                [[name, f"{each.turns:,}", f"{each.resident:,}", f"{found[name]:,}"]
                 for name, each in activities.items()])
    error = sum(abs(found[name] - each.resident) for name, each in activities.items())
    yield Verdict(f"Soak: totals after {activities['processes'].turns:,} short processes",
                  "equal to /proc's", f"off by {size(error)}", error == 0)

    info = json.loads(output_of([RSSBLAME, "info", trace, "--format=json"]))
    lost = info["lost_events"], info["lost_stacks"]
    yield Verdict("Soak: lost events and stacks", "none", "{:,} and {:,}".format(*lost),
                  not any(lost))

    sites = re.findall(r"(\S+) \(\S+:\d+\)", output_of([RSSBLAME, "report", trace])) or ["none"]
    yield Verdict("Soak: the default report's first call site", f"`{LEAK_SITE}`", f"`{sites[0]}`",
                  sites[0] == LEAK_SITE)
    leak = activities["leak"]
    held = total(rf";{LEAK_SITE} (\d+)$", folded(leak.pid, "--kind=anon"))
    yield Verdict("Soak: the leak's bytes under that function", f"{leak.turns * PAGE:,}",
                  f"{held:,}", held == leak.turns * PAGE)


def load(seconds: float) -> list[Verdict]:
    """A run that fails leaves its recording, since the next would take as long again."""
    folder = Path(tempfile.mkdtemp(prefix="rssblame-soak-"))
    print(f"\nThe soak records into {folder}/out, which stays if a target is missed.", flush=True)
    recorder = start_recorder(folder, *KEEP_OPTIONS)
    with scratch_directory():
        with running_load(seconds, processes=PROCESSES / seconds, threads=200, plugins=20, jit=200,
                          leak=LEAKED_PAGES / seconds) as process:
            start = time.monotonic()
            periods = [watch(recorder, start + seconds * (index + 1) / PERIODS)
                       for index in range(PERIODS)]
            ends = [line.split() for line in process.stdout or []]
            time.sleep(1)  # for the last faults on their way to standing still
            activities = {name: Activity(int(pid), int(turns), resident(int(pid)))
                          for name, pid, turns in ends}
            output_of([RSSBLAME, "mark", "done"])
            # Before the load ends, as a service outlives the question about it.
            stop_recorder(recorder)
    print_table(f"The recorder in a soak of {seconds:g} s",
                ["Until", "Median RSS", "Most RSS", "Most in the directory", "New files"],
                [[f"{seconds * (index + 1) / PERIODS:g} s", *map(size, period[:3]),
                  str(period.new_files)] for index, period in enumerate(periods)])
    verdicts = list(bound_verdicts(periods))
    try:
        verdicts.extend(trace_verdicts(str(folder / "out"), activities))
    except Failure as failure:
        print(f"\n{failure}")
        verdicts.append(Verdict("Soak: reading the directory", "works", "fails", False))
    if all(verdict.holds for verdict in verdicts):
        shutil.rmtree(folder)
    return verdicts


def cpu_share(seconds: float, rates: dict[str, float], *options: str) -> float:
    with scratch_directory():
        recorder = start_recorder(Path(), *options)
        with running_load(CPU_WARM_UP + seconds, **rates) if rates else nullcontext():
            time.sleep(CPU_WARM_UP)
            share = recorder.tool_cpu_share(seconds)
        stop_recorder(recorder)
    return share


def cpu(seconds: float) -> Iterator[Verdict]:
    """Each of the four runs takes a twentieth of the length."""
    for what, rates, limit in [("20 threads and 5 processes a second",
                                {"threads": 20, "processes": 5}, 0.01),
                               ("an idle machine", {}, 0.005)]:
        kept, plain = (cpu_share(seconds / 20, rates, *options) for options in (KEEP_OPTIONS, ()))
        yield Verdict(f"CPU of `record -a --keep` for {what}", f"under {limit:.1%} of a core",
                      f"{kept:.2%}; {plain:.2%} without `--keep`", kept < limit)


SOAK_PARTS = {part.__name__: part for part in (load, cpu)}
