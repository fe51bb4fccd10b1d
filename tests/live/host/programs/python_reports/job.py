"""Keeps 8 MiB at a time. The tests find a line by the comment at its end."""
import asyncio
import ctypes
import dataclasses
import sys
import threading
import time

import helper  # import

SIZE = 8 << 20
KEPT = []


@dataclasses.dataclass
class Row:
    text: bytes = dataclasses.field(default_factory=helper.make)


class Cache:
    def remember(self):
        KEPT.append(helper.make())  # remember


def rows():
    KEPT.append([Row() for _ in range(1)])  # rows


def extend():
    ctypes.CDLL("./native.so").grow(SIZE)  # extend


async def task():
    await asyncio.sleep(0)
    Cache().remember()


def crash():
    ctypes.CDLL("./native.so").go_wrong()  # crash


def leak():
    for _ in range(6000):
        KEPT.append(b"x" * (SIZE // 128))  # leak
        time.sleep(0.02)


def work():
    thread = threading.Thread(target=rows)
    thread.start()
    thread.join()
    asyncio.run(task())
    extend()


globals()[sys.argv[1]]()
