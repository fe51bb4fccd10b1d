"""A recorder with `--listen`, held to the kernel's figures and scraped by Prometheus."""
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from urllib.parse import quote

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "formats"))
from harness import MIB, TOOL, run  # noqa: E402
from scraping import (ask, await_value, descendants, figure, get, leave_the_network,  # noqa: E402
                      pprof_top, prometheus_folder, series_of, sums_by)

NAME = 'a"b\\c \ufffd'


def status_of(pid, file="status"):
    text = Path(f"/proc/{pid}/{file}").read_text(errors="replace")
    return dict(re.findall(r"^(\w+):\s*?(\S.*)?$", text, re.M))


def rss_of(pid):
    return int(status_of(pid, "smaps_rollup")["Rss"].split()[0]) * 1024


class Listen(unittest.TestCase):
    @classmethod
    def spawn(cls, *command):
        """Gives the process, and the address that it logs."""
        log = cls.folder / f"{Path(command[0]).name}.log"
        with log.open("w") as file:
            process = subprocess.Popen(command, cwd=cls.folder, stderr=file)
        cls.addClassCleanup(process.wait)
        cls.addClassCleanup(process.kill)
        return process, lambda: re.search(r"127\.0\.0\.1:[1-9]\d*", log.read_text())

    @classmethod
    def setUpClass(cls):
        leave_the_network()
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        run("cc", "-g", HERE / "programs/scraped.c", "-o", cls.folder / "scraped")
        cls.target, _ = cls.spawn("./scraped", "private-word")
        cls.recorder, logged = cls.spawn(TOOL, "record", "-p", str(cls.target.pid), "--keep", "64M",
                                         "-o", "kept", "--listen", ":0")
        cls.address = await_value(logged)[0]
        get(cls.address, "/metrics")
        (cls.folder / "go").touch()
        await_value(lambda: cls.sites()["planted_leak"] >= 4 * MIB)

    @classmethod
    def sites(cls):
        return sums_by("site", series_of(get(cls.address, "/metrics")), comm=NAME)

    def test_both_endpoints_have_the_kernels_total(self):
        await_value(lambda: self.sites().total() == rss_of(self.target.pid))
        leaves = pprof_top(self.address, f"?pid={self.target.pid}")
        self.assertEqual(leaves.total(), rss_of(self.target.pid))
        self.assertEqual(leaves["planted_leak"], 4 * MIB)
        self.assertGreater(figure(self.address, "events_total"), 0)
        self.assertAlmostEqual(figure(self.address, "recorder_resident_bytes"),
                               rss_of(self.recorder.pid), delta=16 * MIB)

    def test_prometheus_scrapes_it(self):
        job = {"job_name": "rssblame", "scrape_interval": "1s",
               "static_configs": [{"targets": [self.address]}]}
        (self.folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        _, logged = self.spawn(prometheus_folder() / "prometheus", "--config.file=prometheus.yml",
                               "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
        prometheus = await_value(logged)[0]
        await_value(lambda: ask(prometheus, "/-/ready")[0] == 200)

        def sums(selector):
            query = quote(f"sum by (comm) (rssblame_resident_bytes{selector})")
            found = json.loads(get(prometheus, f"/api/v1/query?query={query}"))["data"]["result"]
            return {each["metric"]["comm"]: int(each["value"][1]) for each in found}

        await_value(lambda: sums("") == {NAME: rss_of(self.target.pid)})
        self.assertEqual(sums('{site="planted_leak",kind="anon"}'), {NAME: 4 * MIB})

    def test_what_answers_has_no_privileges(self):
        (server,) = (pid for pid in descendants(self.recorder.pid)
                     if status_of(pid)["Name"] == "rssblame-serve" and not descendants(pid))
        status = status_of(server)
        self.assertEqual(set(status["Uid"].split() + status["Gid"].split()), {"65534"})
        self.assertEqual([status[name] for name in ("Groups", "CapPrm", "NoNewPrivs", "Seccomp")],
                         ["", "0" * 16, "1", "2"])
        for link in Path(f"/proc/{server}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                self.assertRegex(os.readlink(link), r"^/dev/null|^socket:|eventpoll")
        self.assertNotEqual(os.getsid(server), os.getsid(self.recorder.pid))

    def test_a_restart_gets_the_port_back(self):
        options = "record", "-p", str(self.target.pid), "--keep", "64M", "-o", "second", "--listen"
        taken = subprocess.run([TOOL, *options, self.address], cwd=self.folder, capture_output=True)
        self.assertEqual(taken.returncode, 125)
        self.assertIn(b"in use", taken.stderr)
        address = ":0"
        for _ in range(2):
            recorder, logged = self.spawn("env", TOOL, *options, address)
            address = await_value(logged)[0]
            get(address, "/metrics")
            recorder.send_signal(signal.SIGTERM)
            self.assertEqual(recorder.wait(60), 0)


if __name__ == "__main__":
    unittest.main()
