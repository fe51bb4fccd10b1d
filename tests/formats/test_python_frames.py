"""Python's frames in the page, the SVG and pprof."""
import json
import unittest

from browser import BrowserTest
from harness import FLAMEGRAPH, MIB, TOOL, folded, report, report_file, run, trace
from test_hostile_names import MARKUP

EVAL = "_PyEval_EvalFrameDefault"


class Outputs(unittest.TestCase):
    def test_pprof_has_lines_and_no_mapping_for_scripts(self) -> None:
        profile = report_file(trace("python"), "pprof")
        raw = run("go", "tool", "pprof", "-raw", profile).decode()
        self.assertRegex(raw, r"0x0 (M=\d+ )?remember /srv/etl.py:7\b")
        self.assertIn(EVAL, raw)
        self.assertNotIn("[python]", raw)
        top = run("go", "tool", "pprof", "-top", "-unit=B", profile).decode()
        self.assertRegex(top, rf" {2 * MIB}B .* {3 * MIB}B .* remember\n")
        self.assertRegex(top, rf" {MIB}B .* <module> \(a/__init__.py\)\n")

    def test_hostile_names_stay_text(self) -> None:
        commands = [["report", "--format", form] for form in ["text", "folded", "json", "svg"]]
        for name, *options in commands + [["history", "--stacks"], ["maps", "--owners"]]:
            text = run(TOOL, name, trace("python"), *options).decode("utf-8", "strict")
            self.assertNotRegex(text, "[\0-\x08\x0b-\x1f]|(?m:^<img)")
        self.assertEqual({len(frames) for frames in folded(trace("python"))}, {7, 8})
        picture = run("perl", FLAMEGRAPH, stdin=report(trace("python"), "folded"))
        self.assertIn(f"all ({6 * MIB:,} samples, 100%)", picture.decode(errors="replace"))
        rows = json.loads(report(trace("python"), "json"))["stacks"]
        self.assertIn(MARKUP, [row["frames"][row["call_site"]]["name"] for row in rows])


class InBrowser(BrowserTest):
    def test_the_svg_merges_what_looks_alike(self) -> None:
        self.open(report_file(trace("python"), "svg"))
        titles = [title.split(": ")[:2] for title in self.texts("#frames title")]
        sizes = {name: figures.split(",")[0] for name, figures in titles}
        self.assertEqual(len(sizes), len(titles))
        self.assertEqual(sizes["remember (/srv/etl.py) (line 7)"], "3.0 MiB")
        self.assertEqual(sizes["<module> (/srv/b/__init__.py) (line 1)"], "1.0 MiB")
        self.assertIn("<module> (a/__init__.py)", self.texts("#frames text"))
        self.assertIn("grow (grow.c:3)", sizes)
        self.assertNotIn(EVAL, self.text("#frames"))
        self.assertEqual(self.texts("img"), [])
        self.open(report_file(trace("python"), "svg", "--native"))
        self.assertIn(EVAL, self.text("#frames"))

    def test_the_page_has_a_row_for_each_line(self) -> None:
        self.open(report_file(trace("python"), "html"))
        for part in "etl.py:7", "etl.py:8", "a/__init__.py:1", "b/__init__.py:1", MARKUP:
            self.assertIn(part, self.text("#sites"))
        self.assertIn("remember (etl.py)", self.text("#flame"))
        self.assertNotIn(EVAL, self.text("#flame"))
        self.assertEqual(self.texts("img"), [])
        self.open(report_file(trace("python"), "html", "--native"))
        self.assertIn(EVAL, self.text("#flame"))
        self.assertIn(" --native ", self.text("#command"))


if __name__ == "__main__":
    unittest.main()
