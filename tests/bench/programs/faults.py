"""faults.py DEPTH same|different: prints the seconds of a fault so deep, in its fastest batch."""
import mmap
import sys
import time

PAGES = 128
BATCHES = 400
FILE = "/srv/app/venv/lib/python3/site-packages/framework/module{}.py"
LAYER = """
class Layer{}:
    def process_request(inner):
        return inner[-1](inner[:-1])
layers.append(Layer{}.process_request)
"""


def touch(_):
    fastest = 1.0
    for _ in range(BATCHES):
        with mmap.mmap(-1, PAGES * mmap.PAGESIZE, mmap.MAP_PRIVATE) as memory:
            start = time.perf_counter()
            for offset in range(0, len(memory), mmap.PAGESIZE):
                memory[offset] = 1
            fastest = min(fastest, time.perf_counter() - start)
    print(fastest / PAGES)


layers = []
callers = int(sys.argv[1]) - 2
for number in range(callers if sys.argv[2] == "different" else 1):
    exec(compile(LAYER.format(number, number), FILE.format(number), "exec"))
layers = [touch, *(layers * callers)[:callers]]
layers[-1](layers[:-1])
