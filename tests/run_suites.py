"""Runs each argument as a shell command, and counts the tests that they report.

The commands after an argument --together run at the same time, and each prints when it is done.
"""
import io
import re
import subprocess
import sys
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from typing import Iterator, TextIO

CMOCKA_RESULT = re.compile(r"\[ +(OK|FAILED|SKIPPED) +\] (.*)")
UNITTEST_TOTAL = re.compile(r"Ran (\d+) tests? in ")
UNITTEST_VERDICT = re.compile(r"(?:OK|FAILED) \((.*)\)$")
FUZZER_TOTAL = re.compile(r"stat::number_of_executed_units:")
# The summary repeats this much of each failure, as a CI log may show only its end.
REPEATED_LINES = 25


class Tally:
    """The results in one command's output, from cmocka, unittest or libFuzzer."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.failures: list[str] = []
        self.latest: deque[str] = deque(maxlen=REPEATED_LINES)
        # cmocka repeats its failures after the last test; only a running test has a result.
        self.running = False

    def fail(self, count: int = 1) -> None:
        self.counts["failed"] += count
        self.failures += self.latest
        self.latest.clear()

    def read(self, line: str) -> None:
        self.latest.append(line.rstrip())
        if line.startswith("[ RUN      ]"):
            self.running = True
            self.latest.clear()
        elif (result := CMOCKA_RESULT.search(line)) and self.running:
            self.running = False
            if result[1] == "OK":
                self.counts["passed"] += 1
            else:
                self.fail()
        elif total := UNITTEST_TOTAL.match(line):
            self.counts["passed"] += int(total[1])
        elif verdict := UNITTEST_VERDICT.match(line):
            for count in re.findall(r"(?:failures|errors|skipped)=(\d+)", verdict[1]):
                self.fail(int(count))
                self.counts["passed"] -= min(int(count), self.counts["passed"])

    def end(self, status: int) -> None:
        # A crash, or a leak found at exit, fails a suite that reported no failure.
        if status and not self.counts["failed"]:
            self.latest.append(f"exit status {status}")
            self.fail()
        elif not status and any(map(FUZZER_TOTAL.match, self.latest)):
            self.counts["passed"] += 1


def run_suite(command: str, out: TextIO) -> Tally:
    tally = Tally()
    began = time.monotonic()
    print(f"==== {command}", file=out, flush=True)
    with subprocess.Popen(command, shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace") as process:
        for line in process.stdout or ():
            print(line, end="", file=out, flush=True)
            tally.read(line)
    tally.end(process.returncode)
    print(f"==== {time.monotonic() - began:.0f} s", file=out, flush=True)
    return tally


def run_suite_buffered(command: str) -> Tally:
    out = io.StringIO()
    tally = run_suite(command, out)
    print(out.getvalue(), end="", flush=True)
    return tally


def summary(tallies: dict[str, Tally]) -> Iterator[str]:
    for command, tally in tallies.items():
        if tally.counts["failed"]:
            yield f"FAILED {command}"
            yield from (f"    {line}" for line in tally.failures)
    counts = sum((tally.counts for tally in tallies.values()), Counter())
    yield f"{counts['passed']} passed, {counts['failed']} failed"


def main() -> int:
    commands = sys.argv[1:]
    split = commands.index("--together") if "--together" in commands else len(commands)
    tallies = {command: run_suite(command, sys.stdout) for command in commands[:split]}
    if together := commands[split + 1:]:
        print("==== running at the same time:", *together, sep="\n", flush=True)
        with ThreadPoolExecutor(len(together)) as pool:
            tallies.update(zip(together, pool.map(run_suite_buffered, together)))
    print(*summary(tallies), sep="\n")
    return any(tally.counts["failed"] for tally in tallies.values())


if __name__ == "__main__":
    sys.exit(main())
