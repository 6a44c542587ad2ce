"""cuprum info."""

import json
import unittest

from command import Command
from machine import link, two_sockets


class Info(Command):
    def test_each_gpu_is_described(self) -> None:
        found = self.json("info", CUPRUM_SIM_DEVICES="4", **link(4, 8))
        self.assertTrue(found["simulated"])
        self.assertEqual([(each["ordinal"], each["pci_address"], each["peers"]) for each in found["devices"]][::3], [(0, "0000:3b:00.0", [1]), (3, "0000:3e:00.0", [2])])
        first = found["devices"][0]
        self.assertEqual((first["name"], first["capability"], first["memory_bytes"]), ("cuprum simulated GPU", "9.0", 4 << 30))
        self.assertEqual(first["pcie"], {"generation": 4, "width": 8, "most_generation": 5, "most_width": 16})
        self.assertEqual((first["concurrent_managed_access"], first["dma_buf"], first["compiler"]["found"]), (True, True, True))
        text = self.ok("info", **link(4, 8))
        for words in ("SIMULATED driver for CUDA 13.0", first["uuid"], "PCIe 4 x8 (at most 5 x16)", "30 of 30 are native"):
            self.assertIn(words, text)

    def test_features_are_native_by_a_fallback_or_missing(self) -> None:
        features = self.json("info", CUPRUM_MAX_CUDA="9.1")["devices"][0]["features"]
        self.assertEqual([features[name]["support"] for name in ("cooperative", "replay", "graphs")], ["native", "fallback", "none"])
        text = self.ok("info", CUPRUM_MAX_CUDA="9.1", CUPRUM_NVRTC="/no/nvrtc")
        for words in ("used as 9.1", "fallback: it runs the plain way; it needs CUDA 10.2", "missing; it needs CUDA 10.0", "CUPRUM_NVRTC does not name"):
            self.assertIn(words, text)

    def test_each_cards_distance_from_each_gpu_is_told(self) -> None:
        machine = two_sockets(self.folder)
        found = self.json("info", **machine)
        if found["rdma_cards"] is None:
            self.skipTest("needs a build with hwloc")
        self.assertEqual(found["rdma_cards"][0], {"name": "mlx5_0", "pci_address": "0000:10:00.0", "numa_node": 0})
        self.assertEqual([each["numa_node"] for each in found["devices"]], [0, 0, 0, 1])
        self.assertEqual([[card["distance"] for card in each["rdma_distances"]] for each in found["devices"]], [["PIX", "PXB"], ["PHB"] * 2, ["NODE"] * 2, ["SYS"] * 2])
        self.assertIn("PIX: on one PCIe switch", self.ok("info", **machine))

    def test_without_cuda_it_says_why_and_what_to_do(self) -> None:
        self.fails(1, "Set it to sim or to the path", "info", CUPRUM_DRIVER="/no/driver")
        run = self.run_command("info", "--json", CUPRUM_SIM_DEVICES="0")
        self.assertEqual((run.returncode, json.loads(run.stdout)["devices"]), (1, []))
        self.assertIn("CUDA_VISIBLE_DEVICES", json.loads(run.stdout)["error"])
        self.fails(2, "takes no argument", "info", "0")


if __name__ == "__main__":
    unittest.main()
