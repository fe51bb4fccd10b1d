"""One run of one workload under one tool."""
import math
import mmap
import os
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from processes import Session, cpu_seconds, output_of, resident
from tools import Tool
from workloads import GIB, Workload, load

REPORT_LIMIT = 5  # seconds


@dataclass
class Run:
    seconds: float = 0  # between the workload's gates
    whole_seconds: float = 0  # from the tool's start to its exit
    cpu: float = 0  # of the tool and the workload
    resident: int = 0  # the workload's, from the kernel
    memory: int = 0
    output: int = 0
    # Only from a run that was analysed, and only where the tool has them.
    report_seconds: float | None = None  # infinite past REPORT_LIMIT
    found: int | None = None  # the tool's figure for the workload's memory
    error: float | None = None
    lost: int | None = None
    sampler: int = 0  # the heap sampler's part of `resident`


@contextmanager
def scratch_directory() -> Iterator[None]:
    previous = os.getcwd()
    with tempfile.TemporaryDirectory(prefix="rssblame-bench-") as directory:
        os.chdir(directory)
        try:
            yield
        finally:
            os.chdir(previous)


def warm_free_memory() -> None:
    """A hypervisor takes free pages back, and whichever run met those would seem slow."""
    mmap.mmap(-1, GIB, mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()


def time_bystander(workload: Workload, count: int) -> float:
    os.mkdir("bystander")
    session = Session(workload.command(count), Path("bystander"))
    start = session.release("start")
    with session.held_at("end") as end:
        pass
    session.finish()
    return end - start


def time_report(tool: Tool) -> float | None:
    command = tool.report()
    if not command:
        return None
    start = time.monotonic()
    try:
        output_of(command, REPORT_LIMIT)
    except subprocess.TimeoutExpired:
        return math.inf
    return time.monotonic() - start


def record(workload: Workload, count: int, tool: Tool, analyse: bool = True) -> Run:
    """Leaves the tool's output in the working directory."""
    run = Run()
    session = Session(tool.wrap(workload.command(count) if workload.traced else load("loop")(1)))
    with session.held_at("start"):
        paused = time.monotonic()
        warm_free_memory()
        start = time.monotonic()
    with session.held_at("end") as end:
        run.seconds = end - start if workload.traced else time_bystander(workload, count)
        run.resident = resident(session.workload_pid)
        tool.note_end()
        run.memory = session.tool_memory("VmHWM")
    run.memory = max(run.memory, session.finish())
    run.whole_seconds, run.cpu = session.seconds - (start - paused), session.cpu
    run.output = sum(path.stat().st_size for path in Path().glob("out*"))
    if analyse:
        findings = tool.findings(session.workload_pid)
        run.found, run.lost, run.sampler = findings.resident, findings.lost, findings.sampler
        run.report_seconds = time_report(tool)
        if findings.resident is not None and workload.one_process:
            run.error = findings.resident / run.resident - 1
    return run


def measure(workload: Workload, count: int, tool: Tool, analyse: bool = True) -> Run:
    with scratch_directory():
        return record(workload, count, tool, analyse)


def cpu_ratio(workload: Workload, count: int, tool: Tool, base: Tool) -> float:
    """Both run at once and take turns on one CPU, so a change in its speed meets them alike."""
    with ExitStack() as directories:
        sessions = []
        for each in tool, base:
            directories.enter_context(scratch_directory())
            sessions.append(Session(each.wrap(workload.command(count))))
        with ExitStack() as gates:
            for session in sessions:
                gates.enter_context(session.held_at("start"))
                os.sched_setaffinity(session.workload_pid, {max(os.sched_getaffinity(0))})
            warm_free_memory()
            before = [cpu_seconds(session.workload_pid) for session in sessions]
        with ExitStack() as gates:
            for session in sessions:
                gates.enter_context(session.held_at("end"))
            after = [cpu_seconds(session.workload_pid) for session in sessions]
        for session in sessions:
            session.finish()
    return (after[0] - before[0]) / (after[1] - before[1])
