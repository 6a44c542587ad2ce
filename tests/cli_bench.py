"""cuprum bench, measuring."""

import json
import os
import pty
import signal
import subprocess
import unittest
from typing import Any

from command import COMMAND, Command
from machine import SHORT_COPIES, link, two_sockets

QUICK = ("--size", "4099", "-i", "1")
ON_ONE_GPU = [0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27, 32, 34, 35, 36]


class Measuring(Command):
    def rows(self, *arguments: object, **variables: str) -> list[dict[str, Any]]:
        return self.json("bench", *arguments, **variables)["results"]

    def paths(self, test: str) -> list[str]:
        return [f"{row['from']}>{row['to']}" for row in self.rows(test, *QUICK, CUPRUM_SIM_DEVICES="4")]

    def test_one_gpu_runs_nvbandwidths_tests_and_is_marked_as_simulated(self) -> None:
        names = [line.split()[1] for line in self.ok("bench", "--list").splitlines()]
        self.assertEqual([names[i] for i in (0, 9, 19, 27, 32, 34)], ["host_to_device_memcpy_ce", "all_to_host_bidirectional_memcpy_ce", "device_to_host_bidirectional_memcpy_sm", "host_to_all_bidirectional_memcpy_sm", "host_device_latency_sm", "device_local_copy"])
        found = self.json("bench", *QUICK)
        self.assertEqual((found["simulated"], found["complete"], found["version"], found["skipped"]), (True, True, 1, ["the tests between GPUs need two"]))
        self.assertEqual(list(dict.fromkeys(row["test"] for row in found["results"])), [names[i] for i in ON_ONE_GPU])
        self.assertTrue(self.ok("bench", "0", *QUICK).startswith("SIMULATED"))

    def test_four_gpus_run_every_test(self) -> None:
        self.assertEqual(len({row["test"] for row in self.rows(*QUICK, CUPRUM_SIM_DEVICES="4")}), 37)
        self.assertEqual(self.paths("device_to_host_bidirectional_memcpy_sm")[:3], ["gpu0>host", "host>gpu0", "gpu1>host"])
        self.assertEqual(len(set(self.paths("device_to_device_bidirectional_memcpy_write_ce"))), 12)
        self.assertEqual(self.paths("device_to_device_memcpy_read_sm"), ["gpu1>gpu0", "gpu0>gpu1", "gpu3>gpu2", "gpu2>gpu3"])
        self.assertEqual([self.paths(name)[0] for name in ("all_to_one_write_ce", "all_to_one_read_ce", "one_to_all_write_sm", "one_to_all_read_sm")], ["peers>gpu0", "gpu0>peers", "gpu0>peers", "peers>gpu0"])
        notes = [row.get("note") for row in self.rows("5", *QUICK, CUPRUM_SIM_DEVICES="4")]
        self.assertEqual(notes[:3], [None, "through the host", "through the host"])

    def test_each_kind_runs_with_each_hint_that_it_takes(self) -> None:
        rows = self.rows("2", "18", "32", "--memory", "all", "--hint=all", *QUICK)
        chosen = [(row["memory"], row.get("hint"), row.get("way")) for row in rows if row["test"].endswith("ce") and row["from"] == "host"]
        self.assertEqual((len(set(chosen)), chosen[2], chosen[-1]), (15, ("managed", "host", None), ("pageable", "read-mostly", "driver")))
        self.assertEqual(rows[2 * 14].get("note"), "hint skipped")

    def test_a_sweep_starts_at_two_bytes_and_sizes_are_typed_in_any_way(self) -> None:
        self.assertEqual([row["bytes"] for row in self.rows("16", "--sweep", "--size=100", "-i1")], [2, 4, 8, 16, 32, 64, 100])
        for typed in (("--size", "1048576"), ("--size", "1024K"), ("--size", "1 MiB"), ("-b", "1")):
            self.assertEqual(self.rows("-t", "34", "-i1", *typed)[0]["bytes"], 1 << 20)

    def test_figures_have_their_spread_and_latencies_their_percentiles(self) -> None:
        row = self.rows("0", "--size=64K")[0]
        self.assertTrue(row["samples"] == 5 and 0 < row["min_gb_per_s"] <= row["gb_per_s"] <= row["max_gb_per_s"])
        for row in self.rows("2,20,32,34", "--latency", "-i", "100", CUPRUM_SIM_DEVICES="2"):
            figures = [row[key] for key in ("min_ns", "p50_ns", "p90_ns", "p99_ns", "p999_ns", "max_ns")]
            self.assertEqual((figures, row["samples"]), (sorted(figures), 16384 if "latency" in row["test"] else 100))

    def test_gpus_are_chosen_by_number_address_or_uuid(self) -> None:
        uuid = self.json("info", CUPRUM_SIM_DEVICES="4")["devices"][1]["uuid"]
        rows = self.rows("0", "--gpu", f"3, {uuid}", "--gpu", "0000:3D:00.0", *QUICK, CUPRUM_SIM_DEVICES="4")
        self.assertEqual([row["to"] for row in rows], ["gpu3", "gpu1", "gpu2"])

    def test_wrong_bytes_are_placed_and_fail_the_run(self) -> None:
        for memory in ("pinned", "pageable"):
            run = self.run_command("bench", "1", "--memory", memory, *QUICK, **SHORT_COPIES)
            self.assertEqual(run.returncode, 1)
            self.assertIn(f"gpu0 > host, {memory} memory: the data arrived wrong: byte 4098 of 4099", run.stderr)

    def test_untimed_copies_do_not_hide_a_timed_one_that_went_wrong(self) -> None:
        run = self.run_command("bench", "2", *QUICK, "--json", FAKE_SHORT="1 128", **SHORT_COPIES)
        self.assertEqual((run.returncode, json.loads(run.stdout)["complete"]), (1, False))

    def test_a_share_is_of_the_link_that_the_gpu_should_have_and_for_the_largest_size(self) -> None:
        found = json.loads(self.run_command("bench", "0", *QUICK, "--sweep", "--min=1000%", "--json", **link(3, 4)).stdout)
        self.assertRegex("|".join(found["verdicts"]), r"^[^|]*4099 B[^|]*under the least of 630$")

    def test_a_gpu_that_has_gone_fails_a_comparison_and_the_earlier_file_stays(self) -> None:
        saved = self.folder / "earlier.json"
        self.ok("bench", "0", *QUICK, "--save", saved, CUPRUM_SIM_DEVICES="3")
        before, compare = saved.read_text(), ("bench", "0", *QUICK, "--compare", saved, "--tolerance=100%")
        run = self.run_command(*compare, "--save", saved, CUPRUM_SIM_DEVICES="2")
        self.assertEqual((run.returncode, saved.read_text()), (1, before))
        self.assertIn("host > gpu2, pinned was measured before, but not now", run.stderr)
        self.ok(*compare, "--gpu=0", CUPRUM_SIM_DEVICES="2")

    def test_figures_stand_beside_the_link_with_warnings(self) -> None:
        found = self.json("bench", "0", *QUICK, **link(5, 16))
        self.assertEqual((round(found["results"][0]["limit_gb_per_s"], 1), found["warnings"]), (63.0, []))
        found = self.json("bench", "0", *QUICK, **link(3, 8))
        self.assertEqual(round(found["results"][0]["limit_gb_per_s"], 2), 7.88)
        self.assertRegex(" ".join(found["warnings"]), "narrowed: it has 8 lanes of 16.*slowed: it runs PCIe 3, and the GPU can do 5")

    def test_a_far_numa_node_is_warned_of(self) -> None:
        if self.json("info")["rdma_cards"] is None:
            self.skipTest("needs a build with hwloc")
        self.assertEqual(self.json("bench", "0", *QUICK, **two_sockets(self.folder))["warnings"], ["this process may run only on CPUs that are far from gpu3, whose NUMA node is 1"])

    def test_mistakes_are_refused_before_anything_runs(self) -> None:
        self.fails(2, 'no test "host_to_gpu"', "bench", "0", "host_to_gpu")
        self.fails(2, "from 0 to 36", "bench", "-t", "37")
        self.fails(2, "pinned memory takes no hint", "bench", "--hint", "device")
        self.fails(2, "pinned memory takes no hint", "bench", "--hint", "all")
        self.fails(2, "must be device, managed, pinned, registered or pageable", "bench", "--memory", "unified")
        self.fails(2, "must end in .json", "bench", "--save", "out.txt")
        self.fails(1, "cannot write", "bench", "--save", self.folder / "no folder/out.json")
        self.fails(1, "there is no GPU 1", "bench", "--gpu", "1")
        self.fails(1, "needs two GPUs", "bench", "0", "4", *QUICK)
        self.fails(1, "kernels can't reach", "bench", "16", "--memory=pageable", *QUICK)
        self.fails(1, "Give a smaller --size", "bench", "--size", "5G")
        self.fails(1, "needs 80 MiB of GPU 0", "bench", "0", "--memory=managed", "--size=40M", CUPRUM_SIM_MEMORY_MIB="64")

    def test_a_terminal_shows_progress_and_ctrl_c_keeps_the_results(self) -> None:
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        with subprocess.Popen([COMMAND, "bench", "--json", "--sweep", "--size=64M"], stdout=subprocess.PIPE, stderr=theirs) as child:
            os.close(theirs)
            shown = b""
            while b"[1/20] host_to_device_memcpy_ce, host > gpu0, pinned, 16 B" not in shown:
                shown += os.read(ours, 100)
            child.send_signal(signal.SIGINT)
            found = json.loads(child.communicate(timeout=100)[0])
        self.assertEqual((child.returncode, found["complete"], [row["bytes"] for row in found["results"][:3]]), (1, False, [2, 4, 8]))
        self.assertNotIn("\r", self.run_command("bench", "0", *QUICK).stderr)


if __name__ == "__main__":
    unittest.main()
