"""The HTML page with swap and with shared pages: what it counts by itself, and how it says so."""
import re
import unittest

from harness import MIB, report, summed, trace
from test_page import PageTest
from test_page_snapshots import READ_TOOLTIPS

# Whether a line or a layer of some colour shows on a canvas.
HAS_COLOUR = """
const [canvas, name] = [document.querySelector(arguments[0]), arguments[1]];
const copy = new OffscreenCanvas(canvas.width, canvas.height);
const pen = copy.getContext("2d", { willReadFrequently: true });
pen.drawImage(canvas, 0, 0);
const drawn = new Uint32Array(pen.getImageData(0, 0, canvas.width, canvas.height).data.buffer);
pen.fillStyle = getComputedStyle(document.documentElement).getPropertyValue(name);
pen.fillRect(0, 0, 1, 1);
return drawn.includes(new Uint32Array(pen.getImageData(0, 0, 1, 1).data.buffer)[0]);
"""


class MeasureTest(PageTest):
    MEASURE = ()

    def is_drawn(self, canvas: str, colour: str) -> bool:
        return self.browser.execute_script(HAS_COLOUR, canvas, colour)

    def assert_says_what_text_says(self, selector: str, name: str) -> None:
        text = " ".join(report(trace(name), "text").decode().split())
        for sentence in re.split(r"(?<=\.)\s+(?=[A-Z])", self.find(selector).text):
            self.assertIn(" ".join(sentence.split()), text)


class Swap(MeasureTest):
    def test_the_footprint_leads_at_its_own_peak(self) -> None:
        self.open_report(trace("swapping"))
        self.assertEqual(self.text("#answer"), "10.0 MiB of footprint at peak (502 ms)")
        self.assertIn("in swap", self.text("#caution"))
        self.assertEqual(self.text("#timeline-heading"), "Footprint over time")
        self.assertEqual(self.texts("#legend .pair"),
                         ["Footprint10.0 MiB", "leak6.0 MiB", "load4.0 MiB", "in swap5.0 MiB",
                          "RSS5.0 MiB"])
        self.assertTrue(self.is_drawn("#timeline", "--swap"))
        self.assertEqual(self.texts("#processes th")[::7], ["Footprint", "Peak footprint"])
        self.assertIn("5.0 MiB of 16.0 MiB resident (31.2%), and 5.0 MiB in swap",
                      self.text("#region"))
        self.assertEqual(self.texts("#region summary")[1:],
                         ["leak app.c:26.0 MiB", "load app.c:14.0 MiB"])
        self.assert_equals_command()
        self.click("#moments", "@warm")
        self.assertEqual(self.text("#answer"), "4.0 MiB of footprint at @warm (1 ms)")

    def test_what_went_to_swap_has_grown_and_is_retained(self) -> None:
        self.open_report(trace("swapping"), "--from", "@warm")
        views = [{"metric": "growth"}, {"metric": "retained"}]
        self.assertEqual([reading.sites for reading in self.read(*views)],
                         [[["leak", 6 * MIB]]] * 2)
        self.assertEqual(self.texts("#legend .pair")[:2],
                         ["Footprint at 604 ms10.0 MiB", "Change since 1 ms+6.0 MiB"])
        self.assertEqual(self.texts(".side-lines .pair"), ["in swap+5.0 MiB", "RSS+1.0 MiB"])
        self.assert_equals_command(*views)

    def test_resident_leaves_swap_out_of_every_view(self) -> None:
        self.open_report(trace("swapping"), "--metric", "resident")
        self.assertEqual(self.text("#answer"), "5.0 MiB resident at peak (2 ms)")
        self.assertEqual(self.texts("#legend .pair"), ["RSS5.0 MiB", "load4.0 MiB", "leak1.0 MiB"])
        self.assertFalse(self.is_drawn("#timeline", "--swap"))
        self.click("#metric", "growth")
        self.assertEqual(self.bytes_in("#answer"), 5 * MIB)
        self.assertIn("--measure resident", self.text("#command"))

    def test_the_lines_go_where_a_filter_makes_them_unknown(self) -> None:
        self.open_report(trace("swapping"), "--focus", "load")
        self.assertEqual(self.texts("#legend .pair"), ["Selection4.0 MiB", "load4.0 MiB"])


class Sharing(MeasureTest):
    def setUp(self) -> None:
        super().setUp()
        self.open_report(trace("prefork"))

    def test_each_page_counts_once_and_the_copies_are_blamed(self) -> None:
        self.assertEqual(self.text("#answer"), "24.0 MiB of real memory at peak (652 ms)")
        self.assertIn("a shared page once", self.text("#caution"))
        self.assertEqual(self.texts(".side-lines .pair"), ["sum of RSS36.0 MiB"])
        self.assertRegex(self.text("#remarks p"),
                         r"^Copy-on-write: 12\.0 MiB .* serve \(app\.c:2\)")
        self.assert_says_what_text_says("#remarks p", "prefork")
        self.assertEqual(sorted(self.sites().values()), [12 * MIB] * 2)
        self.assertEqual(self.texts("#sites .blameless"), [])

    def test_a_fork_adds_nothing_and_a_copy_does(self) -> None:
        self.open_report(trace("prefork"), "--from", "50ms", "--to", "@forked")
        self.assertEqual((self.bytes_in("#answer"), self.sites()), (0, {}))
        self.open_report(trace("prefork"), "--from", "@forked", "--by", "touch")
        self.assertEqual(self.sites(), {"serve": 12 * MIB})
        self.assert_equals_command()

    def test_a_process_has_its_part_and_says_so(self) -> None:
        self.assertEqual(self.texts("#processes tbody td:first-child"), ["8.0 MiB"] * 3)
        pids = [process["pid"] for process in self.embedded()["processes"]]
        done = next(moment["snapshot"] for moment in self.embedded()["moments"]
                    if moment["name"] == "@done")
        [reading] = self.read({"process": pids.index("101"), "at": done, "by": "touch"})
        self.assertEqual(summed(reading.sites), {"serve": 6 * MIB, "load": 2 * MIB})
        self.assertIn("only its part", self.text("#caution"))
        self.assertIn("as if no other process shared", self.text("#command-lead"))
        self.assertEqual(self.texts(".side-lines .pair"), ["RSS12.0 MiB"])

    def test_short_jobs_have_their_parts_at_their_own_peaks_and_leave_no_false_spike(self) -> None:
        self.open_report(trace("forks"), "--metric", "proportional")
        pids = [process["pid"] for process in self.embedded()["processes"]]
        # The second job that stays shares its first 1,000 pages with one more.
        [reading] = self.read({"process": pids.index("2100")})
        self.assertAlmostEqual(reading.total, (1000 / 3 + 1000 / 2 + 1) * 4096, delta=1000)
        self.read({})
        ranges = dict(self.browser.execute_script(READ_TOOLTIPS)).values()
        self.assertEqual(max(size for sizes in ranges for size in sizes), self.bytes_in("#answer"))

    def test_resident_is_the_sum_of_rss(self) -> None:
        self.open_report(trace("prefork"), "--metric", "resident", "--at", "@done")
        self.assertEqual(self.bytes_in("#answer"), 36 * MIB)
        self.assertIn("a sum over 3 processes", self.text("#caution"))
        self.assertEqual(self.texts(".side-lines"), [])


if __name__ == "__main__":
    unittest.main()
