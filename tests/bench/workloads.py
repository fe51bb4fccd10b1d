"""What the benchmark runs. Each program reads the FIFO `start`, works, and reads `end`."""
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("BUILD", HERE.parent.parent / "build")).resolve()
PAGE = 4096
MIB = 1 << 20
GIB = 1 << 30
MEAN_BLOCK = 520  # of `loads blocks`, over each 64 in a row
MEMRAY = shutil.which(os.environ.get("MEMRAY", "memray"))
# memray works only in its own interpreter, so all tools get that one.
PYTHON = (MEMRAY and shutil.which("python3", path=Path(MEMRAY).resolve().parent)
          or "/usr/bin/python3")

Command = list[str]


@dataclass(frozen=True)
class Workload:
    name: str
    title: str  # {} is the count
    count: int  # at scale 1
    command: Callable[[int], Command]
    scales: bool = True
    one_process: bool = True
    traced: bool = True

    def count_at(self, scale: float) -> int:
        return max(2, round(self.count * (scale if self.scales else min(scale, 1))))


def load(name: str) -> Callable[[int], Command]:
    return lambda count: [str(BUILD / "tests/bench/loads"), name, str(count)]


def python(count: int) -> Command:
    return [PYTHON, str(HERE / "programs/dictionary.py"), str(count)]


def sqlite(count: int) -> Command:
    Path("fill.sql").write_text(f"""
.read start
CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT, body BLOB);
INSERT INTO t SELECT value, hex(randomblob(8)), randomblob(200) FROM generate_series(1, {count});
CREATE INDEX by_name ON t(name);
.read end
""")
    return ["/usr/bin/sqlite3", "-bail", "-init", "fill.sql", ":memory:", ".exit"]


def cpp_map(count: int) -> Command:
    return [str(BUILD / "tests/bench/map"), str(count)]


def script(name: str) -> Callable[[int], Command]:
    return lambda count: ["/bin/sh", str(HERE / "programs" / name), str(count)]


WORKLOADS = {workload.name: workload for workload in [
    Workload("loop", "Fault-bound loop, 24 calls deep ({:,} pages)", 131072, load("loop")),
    Workload("threads", "The loop on two threads ({:,} pages)", 131072, load("threads")),
    Workload("scattered", "Scattered faults from 4,096 stacks ({:,} pages)", 131072,
             load("scattered")),
    Workload("storm", "Small mmap and munmap calls ({:,} pairs)", 50000, load("storm")),
    # vm.max_map_count allows few more.
    Workload("regions", "Many regions ({:,})", 60000, load("regions"), scales=False),
    Workload("python", "Python building a dict ({:,} entries)", 600000, python),
    Workload("sqlite", "sqlite3 in memory ({:,} rows)", 300000, sqlite),
    Workload("build", "Parallel C build ({:,} files)", 10, script("build"), one_process=False),
    Workload("bystander", "Untraced bystander ({:,} syscalls)", 2000000, load("syscalls"),
             traced=False),
]}

HEAP_WORKLOADS = {workload.name: workload for workload in [
    *(WORKLOADS[name] for name in ("sqlite", "python", "build")),
    Workload("map", "C++ map of strings ({:,} inserts and erases)", 3000000, cpp_map),
    Workload("buffers", "1 MiB buffers, untouched ({:,} mallocs and frees)", 100000,
             load("buffers")),
    Workload("blocks", "Small blocks that stay ({:,})", 65536, load("blocks")),
    Workload("recipes", "make running `true` ({:,} recipes)", 1000, script("recipes"),
             one_process=False),
]}
