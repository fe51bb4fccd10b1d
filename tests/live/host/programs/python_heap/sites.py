"""Each keep_ function holds megabytes in its own way. With `truth`, tracemalloc says how many."""
import json
import os
import sys
import threading
import tracemalloc

from mark import mark

COUNT = 20000


class Point:
    def __init__(self, x):
        self.x = x


def keep_strings():
    return [f"{i:>{50 + i % 300}}" for i in range(COUNT)]


def keep_zeroes():
    return [bytes(200) for _ in range(COUNT)]


def keep_largest_small():
    return [bytes(512 - sys.getsizeof(b"")) for _ in range(COUNT // 2)]


def keep_large():
    return [bytes(513 - sys.getsizeof(b"") + i % 500) for i in range(COUNT // 4)]


def keep_shrunk():
    """Each begins as a block of malloc's, and stays one."""
    source, sink = os.pipe()
    return [os.read(source, 4096) for _ in range(COUNT) if os.write(sink, b"x" * 200)]


def keep_grown():
    """A few grow out of pymalloc."""
    kept = [bytearray(b"x") for _ in range(COUNT // 2)]
    for i, item in enumerate(kept):
        for _ in range(4 if i % 8 else 12):
            item += b"y" * 60
    return kept


def keep_instances():
    return [Point(None) for _ in range(COUNT * 2)]


def keep_in_thread(kept):
    kept.append([f"{i:>200}" for i in range(COUNT // 2)])


def keep_nothing():
    for _ in range(4):
        len([f"{i:>200}" for i in range(COUNT)])


def print_truth():
    sizes = {}
    starts = sorted((item.__code__.co_firstlineno, name) for name, item in globals().items()
                    if hasattr(item, "__code__") and item.__module__ == __name__)
    for row in tracemalloc.take_snapshot().statistics("traceback"):
        lines = [frame.lineno for frame in row.traceback
                 if frame.filename == __file__ and frame.lineno >= starts[0][0]]
        for name in {max(start for start in starts if start[0] <= line)[1] for line in lines}:
            sizes[name] = sizes.get(name, 0) + row.size
    print(json.dumps({name: size for name, size in sizes.items() if name.startswith("keep_")}))


def main():
    if "truth" in sys.argv:
        tracemalloc.start(4)
    kept = [keep() for keep in (keep_strings, keep_zeroes, keep_largest_small, keep_large,
                                keep_shrunk, keep_grown, keep_instances, keep_nothing)]
    threads = [threading.Thread(target=keep_in_thread, args=(kept,)) for _ in range(2)]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, threads))
    print_truth() if "truth" in sys.argv else mark()


main()
