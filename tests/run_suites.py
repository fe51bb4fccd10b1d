"""Runs shell commands side by side, in the order given, and counts the tests that they report."""
import argparse
import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Iterator

CMOCKA_START = re.compile(r"\[ RUN +\] (.*)")
CMOCKA_RESULT = re.compile(r"\[ +(OK|FAILED|SKIPPED) +\] (.*)")
UNITTEST_TOTAL = re.compile(r"Ran (\d+) tests? in ")
UNITTEST_VERDICT = re.compile(r"(?:OK|FAILED) \((.*)\)$")
FUZZER_TOTAL = re.compile(r"stat::number_of_executed_units:")
GUEST_KERNEL = re.compile(r"Linux (\S+) guest: exit status")
# The summary repeats this much of each failure, as a CI log may show only its end.
REPEATED_LINES = 25
# Between SIGTERM and SIGKILL, for a guest to show its console and remove its disk.
GRACE_SECONDS = 5


class Tally:
    """The results in one command's output, from cmocka, unittest or libFuzzer."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.lines: list[str] = []
        self.failures: list[str] = []
        self.latest: deque[str] = deque(maxlen=REPEATED_LINES)
        # cmocka repeats its failures after the last test; only a running test has a result.
        self.running = ""
        self.began = 0.0

    def fail(self, count: int = 1) -> None:
        self.counts["failed"] += count
        self.failures += self.latest
        self.latest.clear()

    def note(self, line: str) -> None:
        self.lines.append(line)
        self.latest.append(line)

    def read(self, line: str) -> None:
        if start := CMOCKA_START.match(line):
            self.running, self.began = start[1], time.monotonic()
            self.latest.clear()
        self.note(line)
        if (result := CMOCKA_RESULT.search(line)) and self.running:
            self.running = ""
            self.lines[-1] += f" ({time.monotonic() - self.began:.1f} s)"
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
            self.note(f"exit status {status}")
            self.fail()
        elif not status and any(map(FUZZER_TOTAL.match, self.latest)):
            self.counts["passed"] += 1

    def expire(self, limit: float) -> None:
        # unittest names a test as it starts, so there the last line tells.
        test = self.running or next(filter(None, reversed(self.lines)), "no test yet")
        self.note(f"out of time after {limit:g} s, in: {test}")
        self.fail()


class Suite:
    """One command, in a process group of its own."""

    def __init__(self, command: str) -> None:
        self.command = " ".join(command.split())
        self.tally = Tally()
        self.group = 0
        self.seconds = 0.0

    def signal(self, number: int) -> None:
        if group := self.group:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, number)

    def read(self, output: int) -> None:
        with open(output, errors="replace") as lines:
            for line in lines:
                self.tally.read(line.rstrip())

    def run(self, limit: float) -> "Suite":
        began = time.monotonic()
        output, inlet = os.pipe()
        reader = threading.Thread(target=self.read, args=[output], daemon=True)
        process = subprocess.Popen(self.command, shell=True, stdin=subprocess.DEVNULL, stdout=inlet,
                                   stderr=inlet, start_new_session=True)
        self.group = process.pid
        os.close(inlet)
        reader.start()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(limit)
        status = process.returncode
        self.signal(signal.SIGTERM)
        reader.join(GRACE_SECONDS)
        self.signal(signal.SIGKILL)
        self.group = 0
        process.wait()
        reader.join(GRACE_SECONDS)
        if status is None:
            self.tally.expire(limit)
        else:
            self.tally.end(status)
        self.seconds = time.monotonic() - began
        return self

    def heading(self) -> str:
        counts = self.tally.counts
        return (f"{'FAILED' if counts['failed'] else 'ok':6} {self.seconds:4.0f} s "
                f"{counts.total():4} tests  {self.command}")


def summary(suites: list[Suite]) -> Iterator[str]:
    for suite in sorted(suites, key=lambda suite: bool(suite.tally.counts["failed"])):
        yield suite.heading()
        yield from (f"    {line}" for line in suite.tally.failures)
    kernels = sorted({guest[1] for suite in suites for line in suite.tally.lines
                      if (guest := GUEST_KERNEL.match(line))})
    yield f"Kernels: {os.uname().release} here; {' and '.join(kernels) or 'none'} in guests"
    counts = sum((suite.tally.counts for suite in suites), Counter())
    yield f"{counts['passed']} passed, {counts['failed']} failed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, required=True, help="suites at a time")
    parser.add_argument("--limit", type=float, required=True, help="seconds for each suite")
    parser.add_argument("suites", type=Suite, nargs="*", metavar="COMMAND")
    options = parser.parse_args()
    # Under sudo, the recorder would run commands as, and give its files to, whoever typed that.
    for name in [name for name in os.environ if name.startswith("SUDO_")]:
        del os.environ[name]
    for number in signal.SIGHUP, signal.SIGTERM:
        signal.signal(number, signal.default_int_handler)

    print(f"Running {len(options.suites)} suites, {options.jobs} at a time", flush=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        try:
            for done in as_completed([pool.submit(suite.run, options.limit)
                                      for suite in options.suites]):
                suite = done.result()
                print(f"==== {suite.command}", *suite.tally.lines, sep="\n", flush=True)
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            for suite in options.suites:
                suite.signal(signal.SIGTERM)
            return 130
    print("==== summary", *summary(options.suites), sep="\n")
    return any(suite.tally.counts["failed"] for suite in options.suites)


if __name__ == "__main__":
    sys.exit(main())
