"""A service whose render() touches every page first. What becomes of them is its argument."""
import sys
import time

cache = {}


def render(request):
    return [f"{request} {row:>200}" for row in range(1000)]


def remember(request):
    for part in range(500):
        cache[request % LIMIT * 500 + part] = f"{request} {part:>200}"


def remember_pairs(request):
    cache[request] = [(request, None) for _ in range(1000)]


def render_rows():
    return [{"row": f"{row:>200}"} for row in range(70)]


def remember_rows(request):
    """It takes the dicts that render_rows() has just dropped."""
    for part in range(12):
        render_rows()
        render_rows()
        cache[request, part] = [{"user": f"{request} {row:>20}"} for row in range(60)]


def leave_holes(request):
    """A pool serves one size, and each size has its turn."""
    if request % 12 == 0:
        cache[request] = [bytes(80 + request // 12 * 16) for _ in range(8000)][::24]


KEEPERS = {"pairs": remember_pairs, "rows": remember_rows, "holes": leave_holes}
KIND = sys.argv[1]
LIMIT = 10 if KIND == "bounded" else 1 << 30
for request in range(300):
    render(request)
    KEEPERS.get(KIND, remember)(request)
    time.sleep(0.001)
