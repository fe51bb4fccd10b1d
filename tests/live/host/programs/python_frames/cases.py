"""cases.py CASE: reaches probe() in many ways."""
import asyncio
import contextlib
import ctypes
import gc
import os
import signal
import sys
import threading
import types

import probe as probes
from probe import probe, probe_without_gil


def descend(depth):
    return descend(depth - 1) if depth else probe()


class Cache:
    def __init__(self):
        self.value = probe()

    @property
    def size(self):
        return probe()

    def __getitem__(self, key):
        return [probe() for _ in range(2)]

    def __del__(self):
        probe()


def größe_测试_𠮷():
    def nested():
        return (
            1,
            probe(),
        )
    return nested()


def numbers():
    yield probe()
    yield from (probe() for _ in range(2))


@contextlib.contextmanager
def guarded():
    try:
        yield probe()
    except KeyError:
        probe()


def calls():
    signal.signal(signal.SIGUSR1, probe)
    # Often enough for the interpreter to specialise each call.
    for _ in range(40):
        cache = Cache()
        cache.size, cache[0], größe_测试_𠮷(), sum(numbers()), descend(40)
        sorted([1], key=lambda _: probe())
        with guarded():
            raise KeyError
    signal.raise_signal(signal.SIGUSR1)


def far_lines():
    """Steps of every size in the table of lines, also backwards."""
    body = "".join("\n" * gap + "        x = (probe(),\n" + "\n" * gap + "            probe()"
                   + ", x" * gap + ")\n" for gap in (0, 1, 2, 3, 70, 127, 128, 300, 600))
    exec(compile(f"def far(x):\n    for _ in (1, 2):\n{body}far(0)", "far.py", "exec"), globals())


def generated():
    """Each is freed before the next, which differs in one thing only, takes its address."""
    def run(name="made", file="made.py", before=0, inside=0):
        source = "\n" * before + f"def {name}():\n" + "\n" * inside + f"    probe()\n{name}()"
        scope = {"probe": probe}
        exec(compile(source, file, "exec"), scope)
        scope.clear()

    def template():
        probe()

    for i in range(100, 200):
        run(name=f"handler_{i}_for_a_request_with_a_long_name")
    for i in range(100, 200):
        run(file=f"/srv/jobs/{i}/a/long/way/down/to/the/module/of/this/job.py")
    for i in range(30):
        run(before=i)
    for i in range(30):
        run(inside=i)
    field = "co_qualname" if sys.version_info >= (3, 11) else "co_name"
    for i in range(100, 200):
        types.FunctionType(template.__code__.replace(**{field: f"copy_{i}"}), globals())()


def threads():
    def work(depth):
        for _ in range(20):
            descend(depth % 3)
            probe_without_gil()

    sys.setswitchinterval(0.0005)
    workers = [threading.Thread(target=work, args=(i,)) for i in range(6)]
    for worker in workers:
        worker.start()
    while any(worker.is_alive() for worker in workers):
        pass


def tasks():
    async def stream():
        yield probe()

    async def handle():
        await asyncio.sleep(0)
        async for _ in stream():
            await asyncio.to_thread(probe)

    async def serve():
        await asyncio.gather(*(handle() for _ in range(3)))

    asyncio.run(serve())


def greenlets():
    import greenlet

    def inner():
        probe()
        outer_one.switch()
        sorted([1], key=probe)

    def outer():
        other = greenlet.greenlet(inner)
        sorted([1], key=lambda _: other.switch())
        probe()
        other.switch()

    outer_one = greenlet.greenlet(outer)
    sorted([1], key=lambda _: outer_one.switch())
    probe()


def forks():
    """Each worker makes other code at the same address."""
    gc.collect()
    for i in range(4):
        if not os.fork():
            exec(compile(f"def worker_{i}(): probe()\nworker_{i}()", "w.py", "exec"), globals())
            os._exit(0)
        os.wait()


def through_c():
    library = ctypes.CDLL(sys.argv[2])
    callback = ctypes.CFUNCTYPE(ctypes.c_int)

    def second():
        return probe()

    def first():
        return library.inner_in_c(callback(second))

    library.outer_in_c(callback(first))
    library.in_own_thread(callback(second))


def too_deep():
    descend(600)


def hostile():
    """A name that is no string is not read, and a function's table may be too long."""
    def secret():
        probes.region[0] = 1

    code = secret.__code__ = secret.__code__.replace(co_filename="".join(["some", "file"]))
    words = (ctypes.c_size_t * 24).from_address(id(code))
    at, stand_in = list(words).index(id(code.co_filename)), b"\x64" * 64 + b"PASSWORD" * 100
    was, words[at] = words[at], id(stand_in)
    secret()
    words[at] = was
    exec(compile("def long(x):\n" + "    x = x\n" * 40000 + "    probes.region[4096] = 1\nlong(0)",
                 "long\udcff.py", "exec"), globals())


def waits():
    """Is deep in a call, and has a thread, when the recorder comes."""
    def wait_and_probe():
        go.wait()
        descend(3)

    go = threading.Event()
    thread = threading.Thread(target=wait_and_probe)
    thread.start()
    print("ready", file=sys.stderr, flush=True)
    sys.stdin.readline()
    go.set()
    thread.join()
    calls()


for case in sys.argv[1].split(","):
    globals()[case]()
