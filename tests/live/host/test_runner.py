"""tests/run_suites.py counts what suites report, and ends those that hang."""
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

RUNNER = Path(__file__).resolve().parents[2] / "run_suites.py"
PASSES = "echo '[ RUN      ] one'; echo '[       OK ] one'"


class Runner(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_suites(self, *suites, limit=120):
        done = subprocess.run(
            [sys.executable, RUNNER, "--jobs=2", f"--limit={limit}", *suites], cwd=self.folder,
            env={**os.environ, "SUDO_UID": "1000"}, capture_output=True, text=True)
        self.output = done.stdout
        return done.returncode, done.stdout.splitlines()[-1]

    def test_suites_run_side_by_side_and_without_sudo(self):
        os.mkfifo(self.folder / "meeting")
        self.assertEqual(self.run_suites(f"cat meeting; {PASSES}",
                                         f"echo >meeting; {PASSES}; ! printenv SUDO_UID"),
                         (0, "2 passed, 0 failed"))

    def test_a_skip_and_a_crash_are_failures(self):
        skips = PASSES.replace("     OK", "SKIPPED")
        self.assertEqual(self.run_suites(skips, f"{PASSES}; kill -SEGV $$"),
                         (1, "1 passed, 2 failed"))

    def test_the_guests_kernels_are_named(self):
        self.run_suites(*(f"echo 'Linux {name} guest: exit status 0'" for name in ("6.8", "6.1")))
        self.assertIn("; 6.1 and 6.8 in guests\n", self.output)

    def test_a_suite_that_hangs_is_named_and_killed_with_its_children(self):
        hangs = "trap '' TERM; echo '[ RUN      ] stuck'; flock held sleep 1000 & wait"
        self.assertEqual(self.run_suites(hangs, limit=10), (1, "0 passed, 1 failed"))
        self.assertIn("out of time after 10 s, in: stuck", self.output)
        self.assertTrue((self.folder / "held").exists())
        subprocess.run(["flock", "--wait=120", self.folder / "held", "true"], check=True)


if __name__ == "__main__":
    unittest.main()
