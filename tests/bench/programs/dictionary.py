"""Builds a dict of argv[1] entries between the benchmark's two gates."""
import sys
from pathlib import Path

Path("start").read_bytes()
table = {f"key{i}": (i, str(i)) for i in range(int(sys.argv[1]))}
Path("end").read_bytes()
