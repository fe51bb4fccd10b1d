"""Runs each argument as a shell command, and counts the tests that they report."""
import re
import subprocess
import sys
import time
from collections import Counter
from typing import Iterator

CMOCKA_RESULT = re.compile(r"\[ +(OK|FAILED|SKIPPED) +\] (.*)")
CMOCKA_OUTCOMES = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}
UNITTEST_TOTAL = re.compile(r"Ran (\d+) tests? in ")
UNITTEST_VERDICT = re.compile(r"(?:OK|FAILED) \((.*)\)$")
UNITTEST_OUTCOMES = {"failures": "failed", "errors": "failed", "skipped": "skipped"}
NODE_TOTAL = re.compile(r"[#ℹ] (pass|fail|skipped) (\d+)$")
NODE_OUTCOMES = {"pass": "passed", "fail": "failed", "skipped": "skipped"}


class Tally:
    """The results in one command's output, from cmocka, unittest or Node's test runner."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.failures: list[str] = []
        # cmocka repeats its failures after the last test; only a running test has a result.
        self.running = False

    def read(self, line: str) -> None:
        if line.startswith("[ RUN      ]"):
            self.running = True
        elif (result := CMOCKA_RESULT.search(line)) and self.running:
            self.running = False
            self.counts[CMOCKA_OUTCOMES[result[1]]] += 1
            if result[1] == "FAILED":
                self.failures.append(result[2])
        elif total := UNITTEST_TOTAL.match(line):
            self.counts["passed"] += int(total[1])
        elif verdict := UNITTEST_VERDICT.match(line):
            for word, count in re.findall(r"(failures|errors|skipped)=(\d+)", verdict[1]):
                self.counts[UNITTEST_OUTCOMES[word]] += int(count)
                self.counts["passed"] -= min(int(count), self.counts["passed"])
        elif total := NODE_TOTAL.match(line):
            self.counts[NODE_OUTCOMES[total[1]]] += int(total[2])


def run_suite(command: str) -> Tally:
    tally = Tally()
    began = time.monotonic()
    print(f"==== {command}", flush=True)
    with subprocess.Popen(command, shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace") as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            tally.read(line)
    # A crash, or a leak found at exit, fails a suite that reported no failure.
    if process.returncode and not tally.counts["failed"]:
        tally.counts["failed"] += 1
        tally.failures.append(f"exit status {process.returncode}")
    print(f"==== {time.monotonic() - began:.0f} s", flush=True)
    return tally


def summary(tallies: dict[str, Tally]) -> Iterator[str]:
    for command, tally in tallies.items():
        if tally.counts["failed"]:
            yield f"FAILED {command}"
            yield from (f"    {name}" for name in tally.failures)
    counts = sum((tally.counts for tally in tallies.values()), Counter())
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    yield f"{counts['passed']} passed, {counts['failed']} failed{skipped}"


def main() -> int:
    tallies = {command: run_suite(command) for command in sys.argv[1:]}
    print(*summary(tallies), sep="\n")
    return any(tally.counts["failed"] for tally in tallies.values())


if __name__ == "__main__":
    sys.exit(main())
