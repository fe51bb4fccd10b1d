import functools
import gc
import os
import random
import sys
import threading
import time

kept = []


def churn(tick):
    rows = [{"id": i, "name": str(i) * 20} for i in range(2000)]
    rows.append(rows)
    # By itself, Python would leave these cycles for longer than the recording lasts.
    if tick % 20 == 0:
        gc.collect()


def leak(tick):
    churn(tick)
    kept.extend(b"x" * (950 + tick % 2) for _ in range(100))


def teeth(tick):
    if tick % 50 == 0:
        kept.clear()
    kept.append(b"x" * (300_000 + tick % 2))


@functools.lru_cache(maxsize=3000)
def render(key):
    return str(key).ljust(6000)


def lru_cache(tick):
    for _ in range(50):
        render(random.randrange(6000))


def threads(tick):
    if tick % 5 == 0:
        threading.Thread(target=time.sleep, args=[1000], daemon=True).start()


def processes(tick):
    if tick % 15 == 0 and os.fork() == 0:
        kept.append(b"x" * (1_000_000 + tick))
        time.sleep(1000)


def look_up(rows):
    return sum(len(row) for row in rows)


def prefork(tick):
    """Reading an object writes its reference count, so each worker copies what it reads."""
    if tick == 0:
        kept.extend(str(i).ljust(350) for i in range(200_000))
        if os.fork():
            os.fork()
    look_up(kept[tick * 500:(tick + 1) * 500])


start = time.monotonic()
for tick in range(20 * int(sys.argv[2])):
    globals()[sys.argv[1]](tick)
    time.sleep(max(0, start + (tick + 1) / 20 - time.monotonic()))
