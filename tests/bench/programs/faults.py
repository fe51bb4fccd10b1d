"""Touches argv[1] pages, argv[2] Python frames deep, between the benchmark's two gates."""
import mmap
import sys
from pathlib import Path


def descend(depth):
    if depth > 1:
        return descend(depth - 1)
    for offset in range(0, len(memory), mmap.PAGESIZE):
        memory[offset] = 1


memory = mmap.mmap(-1, int(sys.argv[1]) * mmap.PAGESIZE, mmap.MAP_PRIVATE)
memory.madvise(mmap.MADV_NOHUGEPAGE)
Path("start").read_bytes()
descend(int(sys.argv[2]) - 1)
Path("end").read_bytes()
