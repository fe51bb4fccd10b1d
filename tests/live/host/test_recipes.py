"""Runs the examples of the manual and of --help as they are written there.

Each line of output that a page shows has to appear, apart from its figures. The figures that a
recipe is about are checked on the trace that it leaves.
"""
import csv
import ctypes
import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
TOOL = Path(os.environ.get("RSSBLAME", ROOT / "build/rssblame")).resolve()
PAGE, KIB, MIB, GIB = 4096, 1 << 10, 1 << 20, 1 << 30
PR_SET_THP_DISABLE = 41

# What differs from run to run and from machine to machine, and what stands for it.
VARIABLE = [
    (r"(?m)^(Growing|Fragmented):.*(\n  \S.*)+", lambda sentence: " ".join(sentence[0].split())),
    (r"\n  \(anon", " (anon"),
    (r"(?<=\d),(?=\d{3}\b)|, as far as two censuses tell", ""),
    (r"(?s)(RSS, at its peak).*?\n\n", r"\1\n"),
    (r" via (\S*memset|libc\.so)\S*", ""),
    (r"\b0x[0-9a-f]+|\b[0-9a-f]{16}\b", "ADDRESS"),
    (r" over [\d.]+ \w+|(?<= page)s", ""),
    (r"(?<![\w:.])\d+(\.\d+)?( ([KMG]iB|B|us|ms|s)\b)?", "N"),
    (r"[ \t]+", " "),
]

# The program of the examples that show no output. It has the marks that they name, and stays for
# as many seconds as it is told.
APP = """
import ctypes, mmap, sys, time
kept = []
for name in b"warm", b"loaded", b"done":
    kept.append(b"x" * 100_000)
    mmap.mmap(-1, 4096).madvise(mmap.MADV_DONTNEED)
    time.sleep(0.1)
    ctypes.CDLL(None).madvise(name, ctypes.c_size_t(0), 0x72737362)
print("ready", flush=True)
time.sleep(float(sys.argv[1]) if sys.argv[1:] else 0)
"""
# The examples' times are those of a service.
SHORTER = {"-d 1m": "-d 1s", "--from 10s": "--from 0.2s", "--at 30s": "--at 0.2s",
           "end-5s": "end-0.1s"}


def shapes(output):
    for pattern, replacement in VARIABLE:
        output = re.sub(pattern, replacement, output)
    return [line.strip() for line in output.splitlines() if line.strip() not in ("", "...")]


def examples(page, heading):
    """The (command, output) pairs of the section whose heading starts so."""
    sections = re.split(r"^## ", (ROOT / "docs" / page).read_text(), flags=re.M)
    (section,) = [text for text in sections if text.startswith(heading)]
    session = "".join(re.findall(r"^```console\n(.*?)^```", section, re.M | re.S))
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.M)


def plain_examples(page):
    """The commands of the blocks that show no output."""
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
    return "".join(blocks).splitlines()


class Examples(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        for name in ("docs", "include"):
            (self.folder / name).symlink_to(ROOT / name)
        (self.folder / "bin").mkdir()
        (self.folder / "bin/rssblame").symlink_to(TOOL)
        (self.folder / "bin/python3").symlink_to(sys.executable)

    def shell(self, command):
        script = f'PATH="$PWD/bin:$PATH"; sudo() {{ "$@"; }}; ulimit -c 0; {command}'
        done = subprocess.run(["bash", "-o", "pipefail", "-c", script], cwd=self.folder,
                              capture_output=True, text=True, timeout=300)
        self.assertEqual(done.returncode, 0, f"{command}\n{done.stderr}")
        return done.stdout

    def follow(self, page, heading, first=0):
        steps = examples(page, heading)[first:]
        self.assertTrue(steps)
        for command, shown in steps:
            output = self.shell(command)
            remaining = iter(shapes(output))
            for line in shapes(shown):
                self.assertTrue(line in remaining, f"no '{line}' from `{command}`:\n{output}")

    def run_all(self, commands, pid):
        self.assertTrue(commands)
        for command in commands:
            for shown, quick in {"1234": str(pid), **SHORTER}.items():
                command = command.replace(shown, quick)
            with self.subTest(command):
                self.shell(command)

    def record_app(self):
        """Leaves the files that the examples name, and returns the PID."""
        (self.folder / "app.py").write_text(APP)
        page = (ROOT / "docs/budgets.md").read_text()
        (self.folder / "known.supp").write_text(re.search(r"```\n(#[^`]*})\n```", page)[1])
        self.shell("sudo rssblame record -- python3 app.py && cp rssblame.rssb app.rssb")
        return json.loads(self.shell("rssblame info --format json"))["processes"][0]["pid"]

    def bytes_of(self, function, options):
        lines = self.shell(f"rssblame report --format folded {options}").splitlines()
        stacks = [line.rsplit(" ", 1) for line in lines]
        return sum(int(size) for frames, size in stacks if function in frames.split(";"))

    def test_recipe_1_names_the_leak_and_not_who_touched_its_pages(self):
        self.follow("recipes.md", "1.")
        self.assertAlmostEqual(self.bytes_of("write_receipt", "--metric live --at end"),
                               200_000 * 200, delta=10 * MIB)

    def test_recipe_2_tells_fragmentation_from_a_leak(self):
        self.follow("recipes.md", "2.")
        self.assertAlmostEqual(self.bytes_of("[free in heap]", "--by holder --at end"),
                               96 * 1024 * 1008, delta=10 * MIB)

    def test_recipe_3_retained_names_the_leaker_and_faulted_the_churn(self):
        self.follow("recipes.md", "3.")
        retained, faulted = (f"--metric {name} --from @warm --to @loaded --kind anon"
                             for name in ("retained", "faulted"))
        self.assertAlmostEqual(self.bytes_of("remember_session", retained), 16 * MIB,
                               delta=2 * PAGE)
        self.assertEqual(self.bytes_of("render_page", retained), 0)
        self.assertEqual(self.bytes_of("render_page", faulted), 8 * 16 * MIB)

    def test_recipe_4_virtual_names_who_reserved(self):
        self.follow("recipes.md", "4.")
        self.assertEqual(self.bytes_of("reserve_heap", "--metric virtual"), 512 * GIB)
        self.assertEqual(self.bytes_of("reserve_heap", "--by map"), MIB)

    def test_recipe_5_virt_and_data_rise_before_rss(self):
        self.follow("recipes.md", "5.")
        rows = csv.DictReader(self.shell("rssblame timeline --format csv").splitlines())
        at = {row["mark"]: row for row in rows}

        def rise(size, start, end):
            return int(at[end][f"{size}_bytes"]) - int(at[start][f"{size}_bytes"])

        for size in ("virt", "data"):
            self.assertAlmostEqual(rise(size, "idle", "allocated"), 5 * MIB, delta=256 * KIB)
            self.assertEqual(rise(size, "allocated", "filled"), 0)
        self.assertLess(rise("anon", "idle", "allocated"), 8 * PAGE)
        self.assertAlmostEqual(rise("anon", "allocated", "filled"), 2 * MIB, delta=2 * PAGE)

    def test_recipe_6_freed_blocks_stay_until_malloc_trim(self):
        self.follow("recipes.md", "6.")
        self.assertEqual(self.bytes_of("main", "--metric released --from @loaded --to @freed"), 0)
        self.assertAlmostEqual(self.bytes_of("compact_heap", "--metric released"),
                               252 * 64 * KIB, delta=8 * PAGE)

    def test_recipe_7_a_suppression_hides_cached_thread_stacks(self):
        self.follow("recipes.md", "7.")
        options = "--by map --at @joined"
        self.assertGreaterEqual(self.bytes_of("pthread_create", options), 256 * 12 * KIB)
        options += " --suppress docs/examples/workers.supp"
        self.assertEqual(self.bytes_of("pthread_create", options), 0)

    def test_recipe_8_copied_shows_the_rewritten_quarter(self):
        self.follow("recipes.md", "8.")
        self.assertAlmostEqual(self.bytes_of("expire_entries", "--metric copied"), 16 * MIB,
                               delta=4 * PAGE)
        # Where libc is loaded decides which call first faults on each 64 KiB of its code.
        self.assertAlmostEqual(self.bytes_of("build_table", "--metric proportional --kind anon"),
                               64 * MIB, delta=4 * PAGE)

    def test_recipe_9_a_raw_mmap_is_named(self):
        self.follow("recipes.md", "9.")
        self.assertEqual(self.bytes_of("codec_decode_frame", "--by map"), 100 * 256 * KIB)

    def test_recipe_10_gives_both_leaks_and_no_other_finding(self):
        """Its recording takes minutes. test_services.py makes a fresh one."""
        (self.folder / "rssblame.rssb").symlink_to(ROOT / "tests/trends/traces/small-host.rssb")
        self.follow("recipes.md", "10.", first=1)
        screen = "\n".join(self.shell("rssblame report").splitlines()[:24])
        self.assertEqual(re.findall(r"^(\w+): (.*?) \[", screen, re.M),
                         [("Rising", "redis-server"), ("Rising", "ruby mailer.rb")])

    def test_recipe_11_names_the_type_and_who_asks_for_it(self):
        self.follow("recipes.md", "11.")

    def test_maps_examples(self):
        self.follow("history.md", "maps")

    def test_history_and_crash_examples(self):
        self.follow("history.md", "history")
        self.follow("history.md", "Crashes")

    def test_the_example_that_opens_the_report_page(self):
        self.follow("report.md", "# report")

    def test_the_gate_in_ci(self):
        self.follow("budgets.md", "A gate in CI")

    def test_examples_without_output(self):
        commands = plain_examples("budgets.md") + plain_examples("formats.md")
        self.run_all(commands, self.record_app())

    def test_examples_in_the_help_of_the_commands_that_read_a_trace(self):
        pid = self.record_app()
        for command in "report", "maps", "history", "timeline", "info":
            examples = self.shell(f"rssblame {command} --help").split("Examples:\n")[1]
            self.run_all(examples.splitlines(), pid)

    def test_examples_in_the_man_page(self):
        section = (ROOT / "docs/rssblame.1").read_text().split(".SH EXAMPLES")[1]
        blocks = re.findall(r"^\.nf\n(.*?)^\.fi", section.replace("\\-", "-"), re.M | re.S)
        (self.folder / "app.py").write_text(APP)
        with subprocess.Popen([sys.executable, self.folder / "app.py", "300"],
                              stdout=subprocess.PIPE) as service:
            try:
                service.stdout.readline()
                self.run_all("".join(blocks).splitlines(), service.pid)
            finally:
                service.kill()
        self.assertIn("retained", (self.folder / "leaks.html").read_text())


if __name__ == "__main__":
    # A recorder hears every `rssblame mark` in its PID namespace.
    if os.getpid() != 1:
        os.execvp("unshare", ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
                              sys.executable, *sys.argv])
    os.environ["RSSBLAME_HEAP_SEED"] = "1"
    # The figures are for small pages, whatever the machine's setting. Children inherit this.
    ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    unittest.main()
