"""Prints all that Python can tell about its allocator."""
import ctypes
import os
import sys
import tracemalloc


def look():
    name = ctypes.pythonapi._PyMem_GetCurrentAllocatorName
    name.restype = ctypes.c_char_p
    before = sys.getallocatedblocks()
    kept = [str(i) for i in range(100000)]
    print(name(), round(sys.getallocatedblocks() - before, -3), len(kept), flush=True)
    sys._debugmallocstats()
    ctypes.pythonapi._PyObject_DebugMallocStats(ctypes.c_void_p.in_dll(ctypes.CDLL(None), "stderr"))


look()
tracemalloc.start()
look()
print(round(tracemalloc.get_traced_memory()[1], -6))
tracemalloc.stop()
if os.fork():
    os.wait()
look()
