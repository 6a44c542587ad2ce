"""cuprum occupancy, as a user runs it."""

import json
import shutil
import subprocess
import unittest
from pathlib import Path

from command import Command, needs_nvrtc

HUNGRY = Path(__file__).with_name("hungry.cu")
BARE = "occupancy --arch sm_90 --registers 64 --block 256 --shared 0".split()


class BareNumbers(Command):
    def test_the_json_has_the_blocks_the_fraction_and_the_limit(self) -> None:
        found = self.json(*BARE)
        self.assertEqual((found["blocks_per_sm"], found["occupancy"], found["limited_by"]), (4, 0.5, "registers"))
        self.assertEqual((found["best_block"], len(found["by_block"])), (1024, 32))

    def test_the_text_has_a_chart_for_any_terminal(self) -> None:
        self.assertIn("4 blocks on a multiprocessor, 50% occupancy, limited by registers", self.ok(*BARE))
        self.assertIn("   50% | █ █ ▆ █", self.ok(*BARE, LC_ALL="C.UTF-8"))
        self.assertTrue(self.ok(*BARE, LC_ALL="C").isascii())

    def test_values_may_be_typed_in_any_usual_way(self) -> None:
        for arch, shared in [("90", "48K"), ("9.0", "48 KiB"), ("SM_90a", "49152"), ("compute_90", "48kb"), ("sm90 ", "0.046875M")]:
            found = self.json("occupancy", "--shared", shared, "--registers=32", "--block", "64", "--arch", arch)
            self.assertEqual((found["arch"], found["blocks_per_sm"], found["limited_by"]), ("sm_90", 4, "shared_memory"))

    def test_the_architecture_is_the_gpus_by_default(self) -> None:
        self.assertEqual(self.json("occupancy", "--registers", "32", CUPRUM_DRIVER="sim", CUPRUM_SIM_CUDA="11.2")["arch"], "sm_80")
        self.fails(2, "give --arch", "occupancy", "--registers", "32", CUPRUM_DRIVER="/no/driver")

    def test_what_cannot_be_launched_says_why_and_fails(self) -> None:
        run = self.run_command("occupancy", "--arch", "sm_75", "--registers", "128", "--block", "1024")
        self.assertEqual(run.returncode, 1)
        self.assertIn("can't be launched, because of registers", run.stdout)

    def test_wrong_usage_is_named(self) -> None:
        for words, *arguments in [
            ("It knows: sm_50", "--arch", "sm_35"),
            ("such as sm_90", "--arch", "hopper"),
            ("from 1 to 255", "--registers", "-1"),
            ("from 1 to 1024", "--block", "2048"),
            ("must be a size", "--shared", "1,024"),
            ("must be a size", "--shared", "1.024"),
            ("needs a value", "--block"),
            ("is not an option", "--colour"),
            ("either a file or --registers", "x.cu"),
        ]:
            self.fails(2, words, *BARE, *arguments)
        self.fails(2, "no command", "ocupancy")
        self.assertIn("Examples:", self.ok("occupancy", "--help"))


class Files(Command):
    def kernels(self, *arguments: object) -> dict[str, dict]:
        return {each["name"]: each for each in self.json("occupancy", *arguments)["kernels"]}

    @needs_nvrtc
    def test_source_gives_registers_shared_memory_and_spills(self) -> None:
        found = self.kernels(HUNGRY, "--arch", "sm_90")
        self.assertEqual((found["k_150_5000_0"]["static_shared_bytes"], found["k_150_5000_0"]["limited_by"]), (5000, "registers"))
        self.assertGreater(found["k_150_5000_0"]["registers"], 150)
        self.assertGreater(found["spilling"]["spill_store_bytes"], 0)
        self.assertEqual((found["bounded"]["best_block"], found["bounded"]["spill_load_bytes"]), (128, 0))

    @needs_nvrtc
    def test_a_file_from_windows_with_a_template_and_flags_works(self) -> None:
        path = self.folder / "my kernels.cu"
        path.write_bytes(b"\xef\xbb\xbftemplate <class T> __global__ void k(T *x) {\r\n  __shared__ T s[N];\r\n  s[*x] = 1;\r\n  *x = s[1];\r\n}\r\n")
        self.assertEqual(self.kernels(path, "--arch=80", "-D", "N=10", "--kernel", "k<short>")["k"]["static_shared_bytes"], 20)
        self.fails(1, "A template must be named", "occupancy", path, "--arch=80", "-DN=1")
        self.fails(1, "my kernels.cu(2)", "occupancy", path, "--arch=80", "--kernel=k<int>")
        self.fails(1, "no kernel named q", "occupancy", path, "--arch=80", "-DN=1", "--kernel=q")

    @needs_nvrtc
    @unittest.skipUnless(shutil.which("nvcc"), "needs nvcc")
    def test_ptx_and_a_cubin_give_what_their_source_does(self) -> None:
        for form in ("ptx", "cubin"):
            subprocess.run(["nvcc", f"-{form}", "-arch=sm_86", HUNGRY, "-o", self.folder / f"k.{form}"], check=True)
        source, ptx, cubin = self.kernels(HUNGRY, "--arch=86"), self.kernels(self.folder / "k.ptx", "--arch=86"), self.kernels(self.folder / "k.cubin")
        self.assertEqual(json.dumps(ptx["spilling"]), json.dumps(source["spilling"]))
        self.assertEqual(cubin["k_77_5000_0"], source["k_77_5000_0"])
        self.assertIsNone(cubin["spilling"]["spill_store_bytes"])
        self.fails(1, "which sm_90 can't run", "occupancy", self.folder / "k.cubin", "--arch=90")
        for form, words in (("cubin", "cut short"), ("ptx", "ptxas refused")):
            whole = (self.folder / f"k.{form}").read_bytes()
            (self.folder / "cut").write_bytes(whole[: len(whole) // 2])
            self.fails(1, words, "occupancy", self.folder / "cut", "--arch=86")

    @unittest.skipUnless(shutil.which("ptxas"), "needs ptxas")
    def test_a_kernel_for_one_block_size_gets_that_size(self) -> None:
        path = self.folder / "exact.ptx"
        path.write_text(".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry k() .reqntid 384, 1, 1 { ret; }\n")
        self.assertEqual(self.kernels(path, "--arch=90")["k"]["best_block"], 384)
        run = self.run_command("occupancy", path, "--arch=90", "--block=64", "--json")
        self.assertEqual((run.returncode, json.loads(run.stdout)["kernels"][0]["limited_by"]), (1, "launch_bounds"))

    @needs_nvrtc
    def test_host_code_and_relocatable_code_get_a_way_forward(self) -> None:
        (self.folder / "host.cu").write_text("#include <stdio.h>\nint main() {}\n")
        self.fails(1, "run nvcc -cubin", "occupancy", self.folder / "host.cu", "--arch=90")
        self.fails(1, "until it is linked", "occupancy", HUNGRY, "--arch=90", "--flag=-rdc=true")

    def test_a_missing_or_foreign_file_is_named(self) -> None:
        self.fails(1, "No such file", "occupancy", "absent.cu", "--arch=90")
        self.fails(1, "for a CPU", "occupancy", shutil.which("sh"))
        self.fails(1, "Is a directory", "occupancy", self.folder)


if __name__ == "__main__":
    unittest.main()
