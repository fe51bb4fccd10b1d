"""Keeps sessions, prints its PID and pymalloc's own figure, and with an argument leaks on."""
import os
import re
import sys
import tempfile
import time


class Session:
    def __init__(self, number):
        self.token = b"correct horse battery staple %0200d" % number


class Point:
    __slots__ = "x", "y"


def open_session():
    sessions.append(Session(len(sessions)))


def allocated():
    with tempfile.TemporaryFile("w+") as statistics:
        errors = os.dup(2)
        os.dup2(statistics.fileno(), 2)
        sys._debugmallocstats()
        os.dup2(errors, 2)
        statistics.seek(0)
        found = re.search(r"bytes in allocated blocks *= *([\d,]+)", statistics.read())
    return found[1].replace(",", "") if found else 0


sessions = []
for _ in range(200_000):
    open_session()
points = [Point() for _ in range(60_000)][::2]
buffers = [bytes(5000) + b"x" for _ in range(1000)]
allocated()
print(os.getpid(), allocated(), flush=True)
while sys.argv[1:]:
    for _ in range(10):
        open_session()
    time.sleep(0.001)
time.sleep(1000)
