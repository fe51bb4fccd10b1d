"""Holds the report on each stored case to what was planted in it. --tally prints the score."""
import json
import os
import subprocess
import sys
import unittest
from collections import Counter
from pathlib import Path
from typing import Iterator, NamedTuple

from cases import CASES, HEALTHY, HOSTS, LEAKS, RATES, Case, Plant

TOOL = os.environ.get("RSSBLAME", Path(__file__).resolve().parents[2] / "build/rssblame")
MIB = 1 << 20


class Check(NamedTuple):
    topic: str
    passed: bool
    seen: str


def ask(command: str, case: Case) -> dict:
    return json.loads(subprocess.check_output([TOOL, command, case.trace, "--format", "json"]))


def check_leak(plant: Plant, finding: dict) -> Iterator[Check]:
    if plant.mib_per_second:
        low, high = RATES[plant.shape]
        rate = finding["bytes_per_second"] / MIB
        yield Check("rates right", low <= rate / plant.mib_per_second <= high,
                    f"{plant.command}: {rate:.3g} MiB/s for {plant.mib_per_second:.3g}")
    yield Check("causes right", finding["copy_on_write"] == (plant.shape == "copies"), str(finding))
    if plant.function:
        yield Check("sites right", plant.function in finding["site"],
                    f"{plant.command}: {finding['site']} for {plant.function}")


def check(case: Case) -> Iterator[Check]:
    report, processes = ask("report", case), ask("info", case)["processes"]
    alarms = list(report["rising"])
    for plant in case.plants:
        # Process 1 started the plants, so its command line has theirs in it.
        pids = {process["pid"] for process in processes
                if (plant.child or plant.command) in process["command"]} - {1}
        trends = [entry["trend"] for entry in report["services"] if pids & set(entry["pids"])]
        fits = len(trends) == 1 and trends[0] in (LEAKS | HEALTHY)[plant.shape]
        seen = f"{plant.command}: {trends} for {plant.shape}"
        yield Check("shapes right", fits, seen)
        if plant.shape in LEAKS:
            finding = next((entry for entry in alarms if pids & set(entry["pids"])), None)
            yield Check("leaks found", finding is not None, seen)
            if finding:
                alarms.remove(finding)
                yield from check_leak(plant, finding)
    yield Check("traces with no false alarm", not alarms, str(alarms))


def print_tally(title: str, cases: list[Case]) -> None:
    checks = [(case.name, result) for case in cases for result in check(case)]
    counts = Counter(result.topic for _, result in checks)
    passes = Counter(result.topic for _, result in checks if result.passed)
    print(title)
    for topic in sorted(counts):
        print(f"  {passes[topic]:2} of {counts[topic]:2} {topic}")
    for name, result in checks:
        if not result.passed:
            print(f"  not among the {result.topic}: {name}, {result.seen}")


class Trends(unittest.TestCase):
    def judge(self, case: Case) -> None:
        self.assertEqual([result for result in check(case) if not result.passed], [])


for each in CASES + HOSTS:
    setattr(Trends, f"test_{each.name.replace('-', '_')}", lambda self, case=each: self.judge(case))

if __name__ == "__main__":
    if sys.argv[1:] == ["--tally"]:
        print_tally("Used for tuning", [case for case in CASES + HOSTS if not case.held_out])
        print_tally("Held out", [case for case in CASES if case.held_out])
    else:
        unittest.main()
