"""Touches one shared page, and prints the stack that Python itself gives for that moment."""
import ctypes
import itertools
import json
import mmap
import os
import sys
import traceback

# So far apart that a fault never finds the page of another thread beside its own.
STRIDE = 32 * 4096


def reset():
    global region, base, pages
    region = mmap.mmap(-1, 4096 * STRIDE)
    base = ctypes.addressof(ctypes.c_char.from_buffer(region))
    pages = itertools.count(0, STRIDE)


def tell():
    caller = sys._getframe(1)
    codes = [frame.f_code for frame, _ in traceback.walk_stack(caller)]
    stack = [(getattr(code, "co_qualname", code.co_name), entry.filename, entry.lineno)
             for code, entry in zip(reversed(codes), traceback.extract_stack(caller))]
    os.write(1, json.dumps(stack).encode() + b"\n")
    return next(pages)


def probe(*_):
    region[tell()] = 1
    return 0


def probe_without_gil():
    ctypes.memset(base + tell(), 1, 1)


reset()
os.register_at_fork(after_in_child=reset)
