"""A service whose render() touches every page first. What becomes of them is its argument."""
import sys
import time

cache = {}


def render(request):
    return [f"{request} {row:>200}" for row in range(1000)]


def remember(request):
    for part in range(200):
        cache[request % LIMIT * 200 + part] = f"{request} {part:>200}"


def remember_pairs(request):
    cache[request] = [(request, None) for _ in range(1000)]


KIND = sys.argv[1]
LIMIT = 20 if KIND == "bounded" else 1 << 30
if KIND == "holes":
    pins = [row for page in [render(request) for request in range(250)] for row in page[::100]]
for request in range(300):
    render(request)
    if KIND != "holes":
        remember_pairs(request) if KIND == "pairs" else remember(request)
    time.sleep(0.001)
