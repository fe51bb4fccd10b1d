"""The instants that the HTML page has figures for, and the ones that it opens at."""
import unittest

from selenium.webdriver.support.select import Select

from harness import MIB, trace
from test_page import PageTest

PAGE = 4096

# Each tooltip of the timeline, from left to right: its heading, and the range that it gives.
READ_TOOLTIPS = """
const canvas = document.querySelector("#timeline");
const { left, top, width } = canvas.getBoundingClientRect();
const seen = new Map();
for (let x = 0; x < width; x += 0.5) {
  canvas.dispatchEvent(new PointerEvent("pointermove", { clientX: left + x, clientY: top + 50 }));
  const tooltip = document.querySelector("#tooltip");
  const range = Array.from(tooltip.querySelectorAll(".faint data"), (size) => Number(size.value));
  seen.set(tooltip.querySelector("span").textContent, range);
}
return [...seen];
"""


class Processes(PageTest):
    def test_every_listed_process_opens_at_its_own_peak(self) -> None:
        self.open_report(trace("build"))
        pids = [int(process["pid"]) for process in self.embedded()["processes"]]
        self.assertEqual(sorted(pids), list(range(101, 601)))
        readings = self.read(*({"process": index} for index in range(0, 500, 7)))
        self.assertEqual([reading.total for reading in readings],
                         [(pid - 100) * PAGE for pid in pids[::7]])
        Select(self.find("#process")).select_by_visible_text("cc 103 (12 KiB)")
        self.assertEqual(self.sites(), {"parse": 3 * PAGE})
        self.assert_equals_command()

    def test_a_process_has_no_memory_before_its_start(self) -> None:
        self.open_report(trace("build"), fragment="#process=200")
        self.assertEqual([when for when, _ in self.browser.execute_script(READ_TOOLTIPS)],
                         ["3 s", "3.002 s · peak", "3.003 s · end", "3.005 s · exit"])
        self.point_at("#timeline", 0.05, 0.5).click().perform()
        self.assertEqual(self.bytes_in("#answer"), 0)

    def test_snapshots_are_even_and_each_interval_has_its_true_range(self) -> None:
        self.open_report(trace("build"))
        ranges = dict(self.browser.execute_script(READ_TOOLTIPS))
        # Near the ends, the named moments take the pointer.
        self.assertEqual([ranges[f"{(job + 1) / 100:g} s"] for job in range(100, 490)],
                         [[0, job * PAGE] for job in range(100, 490)])

    def test_100000_processes_are_grouped_by_program(self) -> None:
        self.open_report(trace("swarm"), "--metric", "faulted")
        self.assertLess(len(self.text("#report")), 8_000_000)
        self.assertIn("99500 short-lived ones are grouped by program", self.text("#notes"))
        self.assertEqual(self.bytes_in("#answer"), 100_000 * PAGE)
        Select(self.find("#process")).select_by_visible_text("odd ×49,750 (4 KiB)")
        self.assertEqual(self.bytes_in("#answer"), 49_750 * PAGE)
        self.click("#metric", "resident")
        self.assertEqual(self.bytes_in("#answer"), PAGE)

    def test_a_grouped_process_gains_and_loses_under_one_name(self) -> None:
        self.open_report(trace("renamed_jobs"), "--at", "exit", fragment="#search=worker")
        self.assertEqual(self.bytes_in("#found"), PAGE)

    def test_a_process_may_change_its_name_all_the_time(self) -> None:
        self.open_report(trace("renaming_server"), "--at", "exit", fragment="#search=idle")
        self.assertEqual(self.bytes_in("#found"), 100_000 * PAGE)


class AddressSpace(PageTest):
    def setUp(self) -> None:
        super().setUp()
        self.open_report(trace("remapping"))

    def test_virtual_opens_at_the_peak_of_the_address_space(self) -> None:
        self.click("#metric", "virtual")
        self.assertEqual(self.bytes_in("#answer"), 10 * MIB)
        self.assert_equals_command()
        self.click("#metric", "resident")
        self.assertEqual(self.bytes_in("#answer"), MIB)
        self.click("#moments", "@gone")
        self.click("#metric", "virtual")
        self.assertEqual(self.bytes_in("#answer"), 0)

    def test_a_call_site_fills_a_region_once(self) -> None:
        self.assertEqual(self.texts("#region summary"), ["north app.c:1", "copy app.c:31.0 MiB"])

    def test_a_regions_details_are_those_of_the_chosen_instant(self) -> None:
        self.open_report(trace("remapping"), fragment="#region=0")
        self.assertIn("1.0 MiB of 1.0 MiB resident (100.0%)", self.text("#region"))
        self.click("#moments", "@gone")
        self.assertIn("Not mapped at 4 ms", self.text("#region"))
        self.assertNotIn("resident", self.text("#region"))


if __name__ == "__main__":
    unittest.main()
