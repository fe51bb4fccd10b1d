"""report --base, held to the two reports that it subtracts."""
import itertools
import json
import random
import unittest
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from harness import FLAMEGRAPH, STORED, report, run, summed, trace

METRICS = ["resident", "footprint", "proportional", "real", "growth", "retained", "faulted",
           "released", "copied", "virtual"]
GROUPINGS = ["touch", "map", "region", "thread", "process", "service"]


def answer(path: Path, *options: str) -> Any:
    return json.loads(report(path, "json", *options))


def traces() -> list[Path]:
    return sorted(STORED.glob("*.rssb")) + [trace(name) for name in ["story", "leak", "host"]]


class Comparisons(unittest.TestCase):
    def test_the_rows_add_up_to_both_totals_whatever_is_compared(self) -> None:
        chance = random.Random(1)
        for metric, by in itertools.product(METRICS, GROUPINGS):
            old, new = chance.sample(traces(), 2)
            options = ["--metric", metric, "--by", by, *chance.choice(
                [[], ["--kind", "anon"], ["--ignore", "_dl_"], ["--focus", "main"]])]
            with self.subTest(old=old, new=new, options=options):
                before, after = (answer(path, *options)["total_bytes"] for path in (old, new))
                options += ["--base", str(old)]
                both = answer(new, *options, "--diff")
                self.assertEqual([both[key] for key in ("before", "after", "total_bytes")],
                                 [before, after, after - before])
                self.assertEqual([sum(row[key] for row in both["stacks"])
                                  for key in ("before", "after")], [before, after])
                lines = report(new, "folded", *options).splitlines()
                self.assertEqual(sum(int(line.split()[-1]) for line in lines), after - before)

    def test_a_trace_equals_itself_and_keeps_its_call_sites(self) -> None:
        def sites(path: Path, *options: str) -> Any:
            rows = answer(path, "--by", "holder", "--at", "end", *options)["stacks"]
            return summed((row["frames"][row["call_site"]]["name"], row.get("after", row["bytes"]))
                          for row in rows)

        for path in traces():
            with self.subTest(path):
                self.assertEqual(report(path, "folded", "--base", str(path)), b"")
                self.assertIn(b"Nothing changed", report(path, "text", "--base", str(path)))
                self.assertEqual(sites(path, "--base", str(path), "--diff"), sites(path))

    def test_flamegraph_pl_draws_the_two_columns(self) -> None:
        lines = report(trace("leak"), "folded", "--base", str(trace("story")), "--diff")
        self.assertRegex(run("perl", FLAMEGRAPH, stdin=lines), rb"%; \+\d")

    def test_hostile_names_stay_text_on_either_side(self) -> None:
        for old, new in itertools.permutations([trace("hostile"), trace("story")]):
            for form, by in itertools.product(["text", "folded", "svg"], GROUPINGS):
                output = report(new, form, "--base", str(old), "--by", by)
                self.assertNotRegex(output.decode(), "[\0-\x08\x0b-\x1f\x7f-\x9f\u202e]")
                if form == "svg":
                    self.assertFalse(ElementTree.fromstring(output).findall(".//{*}img"))

    def test_100000_stacks_are_within_the_work_limit(self) -> None:
        wide = trace("wide")
        self.assertIn(b"Nothing changed", report(wide, "text", "--base", str(wide)))


if __name__ == "__main__":
    unittest.main()
