"""Starts a command, steps its workload through the gates, and reads its figures from /proc."""
import os
import re
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

from workloads import Command

GATES = ("start", "middle", "end")


class Failure(Exception):
    """A command did not do its job."""


def family(pid: int) -> list[int]:
    """A process and its descendants."""
    members = [pid]
    with suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                members += family(int(child))
    return members


def kilobytes(text: str, field: str) -> int:
    """The sum of the `field: N kB` lines, in bytes."""
    return 1024 * sum(map(int, re.findall(rf"^{field}:\s+(\d+) kB", text, re.M)))


def resident(pid: int) -> int:
    return kilobytes(Path(f"/proc/{pid}/smaps_rollup").read_text(), "Rss")


def memory_beyond_rings(pid: int, field: str, ring_bytes: dict[int, int]) -> int:
    """VmRSS or VmHWM, less the buffers shared with the kernel. 0 for a process that is gone."""
    try:
        mappings = Path(f"/proc/{pid}/smaps").read_text()
        status = Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return 0
    rings = re.findall(r"anon_inode:(?:bpf-map|\[perf_event])\n.*?VmFlags", mappings, re.S)
    # The peak goes on counting rings that have been unmapped.
    ring_bytes[pid] = max(ring_bytes.get(pid, 0), kilobytes("\n".join(rings), "Rss"))
    return max(0, kilobytes(status, field) - ring_bytes[pid])


def cpu_seconds(pid: int) -> float:
    """With its threads that have ended, and the children that it has waited for."""
    children = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    clock = ~pid << 3 | 2  # as clock_getcpuclockid() makes it
    return time.clock_gettime(clock) + sum(map(int, children)) / os.sysconf("SC_CLK_TCK")


class Session:
    """A running command. Its output goes to a file in `directory`, where the gates are too."""

    def __init__(self, command: Command, directory: Path = Path()) -> None:
        self.command = command
        self.directory = directory.resolve()
        for gate in GATES:
            os.mkfifo(self.directory / gate)
        self.workload_pid = 0
        self.ring_bytes: dict[int, int] = {}
        self.ended = threading.Event()
        self.cpu = self.seconds = 0.0
        self.started = time.monotonic()
        with open(self.directory / "log", "wb") as log:
            self.process = subprocess.Popen(command, cwd=directory, stdin=subprocess.DEVNULL,
                                            stdout=log, stderr=log)
        threading.Thread(target=self._reap, daemon=True).start()

    def _reap(self) -> None:
        _, status, usage = os.wait4(self.process.pid, 0)
        self.seconds = time.monotonic() - self.started
        self.cpu = usage.ru_utime + usage.ru_stime
        self.process.returncode = os.waitstatus_to_exitcode(status)
        # Nobody is left to wait at a gate that no workload will reach.
        self.readers = [open(os.open(self.directory / gate, os.O_RDONLY | os.O_NONBLOCK))
                        for gate in GATES]
        self.ended.set()

    def log(self) -> str:
        return (self.directory / "log").read_text(errors="replace")

    def _failure(self) -> Failure:
        return Failure(f"{' '.join(self.command)} ended with status {self.process.returncode}:\n"
                       + self.log()[-1000:])

    def check_running(self) -> None:
        if self.ended.is_set():
            raise self._failure()

    def _find_reader(self, gate: Path) -> int:
        while self.process.returncode is None:
            for pid in family(self.process.pid):
                with suppress(OSError):
                    if any(fd.readlink() == gate for fd in Path(f"/proc/{pid}/fd").iterdir()):
                        return pid
            time.sleep(0.001)
        raise self._failure()

    @contextmanager
    def held_at(self, gate: str) -> Iterator[float]:
        """Keeps the workload at a gate, and gives the time at which it got there."""
        with open(self.directory / gate, "wb"):
            arrival = time.monotonic()
            self.workload_pid = self._find_reader(self.directory / gate)
            yield arrival

    def release(self, gate: str) -> float:
        """Lets the workload through a gate, and gives the time."""
        with self.held_at(gate):
            return time.monotonic()

    def tool_pids(self) -> set[int]:
        return set(family(self.process.pid)) - set(family(self.workload_pid))

    def tool_memory(self, field: str) -> int:
        return sum(memory_beyond_rings(pid, field, self.ring_bytes) for pid in self.tool_pids())

    def _tool_cpu(self) -> float:
        while True:
            with suppress(OSError):  # a helper has just ended
                return sum(map(cpu_seconds, self.tool_pids()))
            self.check_running()

    def tool_cpu_share(self, duration: float) -> float:
        """Waits that long, and gives the share of one core that the tool took."""
        before = self._tool_cpu()
        time.sleep(duration)
        return (self._tool_cpu() - before) / duration

    def finish(self) -> int:
        """Waits for a good end, and gives the tool's peak memory while it was finishing."""
        peak = 0
        while not self.ended.wait(0.05):
            peak = max(peak, self.tool_memory("VmHWM"))
        for reader in self.readers:
            reader.close()
        if self.process.returncode:
            raise self._failure()
        return peak


def output_of(command: Command, timeout: float | None = None) -> str:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                            errors="replace", timeout=timeout)
    if result.returncode:
        raise Failure(f"{' '.join(command)} failed:\n{result.stderr[-1000:]}")
    return result.stdout
