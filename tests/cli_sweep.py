"""cuprum sweep, with its ranks on loopback."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

from command import COMMAND, Command

# Open MPI's settings for a small machine, where root runs the tests. It keeps memory until exit.
MPI = {f"OMPI_{name}": value for name, value in [("ALLOW_RUN_AS_ROOT", "1"), ("ALLOW_RUN_AS_ROOT_CONFIRM", "1"), ("MCA_rmaps_base_oversubscribe", "1"), ("MCA_btl", "self,vader"), ("MCA_pml", "ob1"), ("MCA_oob_tcp_if_include", "lo")]}
MPI |= {"LSAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "report_bugs=0:atexit_sleep_ms=0"}
QUICK = ("--transport=tcp", "-n5")


def children_of(parents: set[int]) -> set[int]:
    found: set[int] = set()
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # it may have ended
            if int((path / "stat").read_bytes().rpartition(b")")[2].split()[1]) in parents:
                found.add(int(path.name))
    return found


@unittest.skipUnless(shutil.which("mpirun") and Path(COMMAND + "-sweep").exists(), "needs MPI")
class Sweep(Command):
    def launch(self, ranks: int, *arguments: object, **variables: str) -> subprocess.Popen[str]:
        words = ["mpirun", "-n", ranks, COMMAND, "sweep", "--interface=lo", *arguments]
        launcher = subprocess.Popen(list(map(str, words)), env={**os.environ, **MPI, **variables}, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.addCleanup(lambda: (launcher.terminate(), launcher.communicate()))
        return launcher

    def sweep(self, ranks: int, *arguments: object, **variables: str) -> subprocess.CompletedProcess[str]:
        launcher = self.launch(ranks, *arguments, **variables)
        output, errors = launcher.communicate(timeout=200)
        return subprocess.CompletedProcess(launcher.args, launcher.returncode, output, errors)

    def test_four_ranks_test_every_pair_in_rounds_that_use_no_rank_twice(self) -> None:
        run = self.sweep(4, "--save", self.folder / "all.json", "--save", self.folder / "all.html", "send_bw", *QUICK, "--use_cuda={local}", CUPRUM_SIM_DEVICES="4")
        self.assertEqual(run.returncode, 0, run.stderr)
        self.assertRegex(run.stdout, r"(?s)^SIMULATED.*send_bw, device memory, 64 KiB: GB/s.*\n   3( +[\d.]+){3} +-  \S+:3\n")
        saved = json.loads((self.folder / "all.json").read_text())
        paths = [(row["from"], row["to"]) for row in saved["results"]]
        self.assertEqual(sorted(paths), list(itertools.permutations(saved["ranks"], 2)))
        self.assertEqual({len({*paths[i], *paths[i + 1]}) for i in range(0, 12, 2)}, {4})
        self.assertIn("Between pairs", (self.folder / "all.html").read_text())

    def test_a_rank_that_fails_is_named_and_the_rest_go_on(self) -> None:
        run = self.sweep(3, "--json", "--save", self.folder / "all.json", "send_lat", *QUICK, "--use_cuda={local}", CUPRUM_SIM_DEVICES="2")
        found = json.loads(run.stdout)
        self.assertEqual((run.returncode, len(found["results"]), len(found["failures"])), (1, 2, 4))
        self.assertTrue(all("there is no GPU 2" in each for each in found["failures"]), found["failures"])
        self.assertIn(":2 is slow: to 2 and from 2 of its 2 peers", run.stderr)
        self.assertRegex(self.run_command("sweep", "--show", self.folder / "all.json").stdout, r"\n   2 +failed +failed +- ")

    def test_an_interrupted_sweep_keeps_what_it_measured(self) -> None:
        for whom in ("launcher", "one rank"):
            path = self.folder / f"{whom}.json"
            launcher = self.launch(3, "--save", path, "--slow=1", "send_bw", "--transport=tcp", "-D1")
            tests: set[int] = set()
            while len(tests) < 4 and launcher.poll() is None:  # until both sides of the second turn have started
                tests |= children_of(children_of({launcher.pid}))
                time.sleep(0.05)
            os.kill(launcher.pid if whom == "launcher" else max(children_of({launcher.pid})), signal.SIGINT)
            output, errors = launcher.communicate(timeout=100)
            saved = json.loads(path.read_text())
            self.assertIn(len(saved["results"]), range(1, 6))
            self.assertEqual((launcher.returncode, saved["complete"], saved["warnings"], len(saved["failures"])), (1, False, [], 1), saved)
            self.assertIn("FAILED: the run was interrupted", errors)
            self.assertRegex(output, r"\n   1 +\S+ +- +[\d.]+ ")
            self.assertNotIn("failed", output)

    def test_slow_ranks_and_links_are_named(self) -> None:
        rows = [{"test": "write_bw", "from": a, "to": b, "bytes": 2, "gb_per_s": 10 if a == "b" or a + b == "de" else 40} for a, b in itertools.permutations("abcde", 2)]
        (self.folder / "made up.json").write_text(json.dumps({"format": "cuprum results", "version": 1, "ranks": list("abcde"), "results": rows}))
        self.assertEqual(self.json("sweep", "--show", self.folder / "made up.json")["warnings"], ["b is slow: to 4 and from 0 of its 4 peers", "the link d > e is slow: it reaches 25% of the good ones"])

    def test_results_that_have_no_ranks_are_shown_as_a_table(self) -> None:
        self.ok("bench", 0, "--size=1K", "-i1", "--save", self.folder / "bench.json")
        self.assertRegex(self.ok("sweep", "--show", self.folder / "bench.json"), r"host > gpu0 +pinned +1 KiB +\d")

    def test_output_that_is_lost_is_a_failure(self) -> None:
        (self.folder / "none.json").write_text(json.dumps({"format": "cuprum results", "version": 1, "results": []}))
        for words in (["sweep", "--json", "--show", str(self.folder / "none.json")], ["sweep", "--help"], ["bench", "--list"]):
            with open("/dev/full", "w") as full:
                run = subprocess.run([COMMAND, *words], stdout=full, stderr=subprocess.PIPE, text=True, timeout=100)
            self.assertEqual((run.returncode, "cannot write the results" in run.stderr), (1, True), words)

    def test_mistakes_are_refused(self) -> None:
        self.fails(2, "name a test", "sweep")
        self.fails(2, "can't take --run_infinitely", "sweep", "write_bw", "--run_infinitely")
        self.assertIn("needs two ranks", self.sweep(1, "write_bw").stderr)


if __name__ == "__main__":
    unittest.main()
