"""The figures of rssblame alone. Each function takes the scale, and gives rows of the targets."""
import os
import signal
import subprocess
import time
from pathlib import Path
from statistics import median
from typing import Iterator

from measure import measure, record, scratch_directory
from processes import Failure, Session, family, output_of
from tables import Verdict, print_table, seconds, size, spread
from targets import memory_verdict
from tools import RSSBLAME, TOOLS
from workloads import BUILD, GIB, HERE, MIB, PAGE, PYTHON, WORKLOADS, load

RECORDER = TOOLS["rssblame"]
FAULT_ROUNDS = 7


def time_to_recording(*target: str) -> float:
    start = time.monotonic()
    with subprocess.Popen([RSSBLAME, "record", "-o", "out.rssb", *target],
                          stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as recorder:
        said = ""
        for line in recorder.stderr or []:
            if line.startswith("rssblame: recording"):
                elapsed = time.monotonic() - start
                recorder.communicate()
                return elapsed
            said += line
    raise Failure(f"rssblame did not start to record:\n{said}")


def startup(scale: float) -> Iterator[Verdict]:
    alone = median(time_to_recording("--", "true") for _ in range(5))
    yield Verdict("From start to `recording`", "at most 0.5 s", seconds(alone), alone <= 0.5)

    count = max(1, round(1000 * scale))
    crowd = Session(load("sleepers")(count))
    crowd.release("start")
    with crowd.held_at("end"):
        sleepers = family(crowd.workload_pid)[1:]
        while not all(Path(f"/proc/{pid}/comm").read_text() == "sleep\n" for pid in sleepers):
            time.sleep(0.1)
        # The benchmark is the first process of its PID namespace, and -a sees no other.
        crowded = median(time_to_recording("-a", "-d", "100ms") for _ in range(3))
        for pid in sleepers:
            os.kill(pid, signal.SIGKILL)
    crowd.finish()
    yield Verdict(f"The same for `-a` with {count:,} processes", "at most 3 s", seconds(crowded),
                  crowded <= 3)


def idle(scale: float) -> Iterator[Verdict]:
    duration = max(1, 5 * min(scale, 1))
    session = Session(RECORDER.wrap(load("loop")(16384)))
    session.release("start")
    with session.held_at("end"):
        time.sleep(2)
        share = session.tool_cpu_share(duration)
    session.finish()
    yield Verdict("Recorder's CPU while the target idles", "under 0.5%", f"{share:.2%}",
                  share < 0.005)


def churn(scale: float) -> Iterator[Verdict]:
    count = max(10, round(100_000 * scale))
    session = Session(RECORDER.wrap(load("processes")(count)))
    session.release("start")
    memory = []
    for gate in ("middle", "end"):
        with session.held_at(gate):
            time.sleep(1)
            memory.append(session.tool_memory("VmRSS"))
    session.finish()
    yield Verdict(f"Recorder's memory over {count:,} short-lived processes",
                  "flat (within 2 MiB)",
                  f"{size(memory[0])} after a tenth, {size(memory[1])} after all",
                  memory[1] - memory[0] <= 2 * MIB)


def large(scale: float) -> Iterator[Verdict]:
    touched = round(4 * GIB * min(scale, 1))
    run = record(WORKLOADS["loop"], touched // PAGE, RECORDER)
    report = run.report_seconds or 0
    yield Verdict(f"Report on {size(touched)} touched in order", "at most 0.5 s", seconds(report),
                  report <= 0.5)
    yield memory_verdict("large loop", [run])


def replay_of(name: str, scale: float) -> tuple[int, float, int]:
    """The changes in a trace of that workload, and the seconds and bytes that its replay takes."""
    with scratch_directory():
        record(WORKLOADS[name], WORKLOADS[name].count_at(scale), RECORDER, analyse=False)
        words = output_of([str(BUILD / "tests/bench/replay"), "out.rssb"]).split()
    return int(words[0]), float(words[1]), int(words[2])


def replay(scale: float) -> Iterator[Verdict]:
    short, long = replay_of("storm", scale), replay_of("storm", 10 * scale)
    replays = {"storm": long, "scattered": replay_of("scattered", scale)}
    for name, (changes, elapsed, _) in replays.items():
        rate = changes / elapsed / 1e6
        yield Verdict(f"Replay, {name}", "at least 5 million changes a second",
                      f"{rate:.1f} million", rate >= 5)
    yield Verdict("Replay's memory for a storm ten times as long", "flat (within 2 MiB)",
                  f"{size(short[2])}, then {size(long[2])}", long[2] - short[2] <= 2 * MIB)


def growth(scale: float) -> Iterator[Verdict]:
    rows, lost, steepest = [], 0, 0.0
    for workload in WORKLOADS.values():
        if not workload.traced:
            continue
        count = workload.count_at(10 * scale)
        small, big = (measure(workload, max(2, n), RECORDER) for n in (count // 10, count))
        bases = [measure(workload, max(2, n), TOOLS["untraced"]) for n in (count // 10, count)]
        work = max(10, bases[1].seconds / bases[0].seconds)
        steepest = max(steepest, big.seconds / small.seconds / work, big.memory / small.memory / 10)
        lost += big.lost or 0
        rows.append([workload.title.format(count),
                     ", ".join(f"{run.seconds / base.seconds:.2f}x"
                               for run, base in zip((small, big), bases)),
                     *(", ".join(form(getattr(run, field)) for run in (small, big))
                       for field, form in [("memory", size), ("output", size),
                                           ("report_seconds", seconds)]),
                     f"{big.lost:,}"])
    print_table("rssblame at a tenth of each size, and at that size (one run each)",
                ["Workload", "Ratio", "Peak memory", "Output", "Report", "Lost"], rows)
    yield Verdict("Time and memory at ten times the size", "no faster than the work (within 25%)",
                  f"{steepest:.2f} of the work's growth at most", steepest <= 1.25)
    yield Verdict("Lost at ten times the size", "none", f"{lost:,}", lost == 0)


def python_fault(_scale: float) -> Iterator[Verdict]:
    """Against a copy of the interpreter whose version the recorder cannot tell."""
    home = output_of([PYTHON, "-c", "import sys; print(sys.base_prefix)"]).strip()
    image = Path(PYTHON).read_bytes()
    for name in b"Py_Version", b"Py_NewRef", b"PyCMethod_New":
        image = image.replace(name + b"\0", name[:-1] + b"_\0")

    def fault_time(python: str, functions: str) -> float:
        return float(output_of(RECORDER.wrap(["env", f"PYTHONHOME={home}", python,
                                              str(HERE / "programs/faults.py"), "40", functions])))

    with scratch_directory():
        Path("unknown").write_bytes(image)
        Path("unknown").chmod(0o755)
        for functions, what in ("same", "one function"), ("different", "different files"):
            added = [(fault_time(PYTHON, functions) - fault_time("./unknown", functions)) * 1e6
                     for _ in range(FAULT_ROUNDS)]
            yield Verdict(f"Added to a fault by 40 Python frames of {what}", "at most 1 µs",
                          spread(added, " µs"), median(added) <= 1)


FIGURES = {figure.__name__: figure
           for figure in (startup, idle, churn, large, replay, growth, python_fault)}
