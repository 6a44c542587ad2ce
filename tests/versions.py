#!/usr/bin/env python3
"""Runs the suite's programs on each simulated CUDA version, or on this machine's GPU with CUPRUM_MAX_CUDA set to each.

usage: versions.py BIN_DIR [--gpu] [VERSION...]

It fails if a test does, or if a version skips other tests than skips.txt says. Tests that are skipped whatever the
version, as for the lack of a GPU, are left out of that.
"""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SIMULATED = "9.0 9.1 9.2 10.0 10.1 10.2 11.0 11.2 11.8 12.0 12.4 12.8 13.0".split()
CAPS = "9.1 10.2 11.2 12.0".split()
# These choose their own drivers, or use none.
SAME_ON_ALL = {"test_failures", "test_missing", "test_nvrtc"}
# These take nearly all of a GPU's memory, or watch how it schedules.
ALONE_ON_A_GPU = {"test_alloc", "test_launch_kinds", "test_reuse"}
FOR_A_VERSION = re.compile(r"^\[ RUN +\] (\w+)\n(?:[^[].*\n)*?skipped: .*CUDA \d", re.MULTILINE)


def number(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def expected_skips(version: str) -> set[str]:
    rows = [line.split() for line in (Path(__file__).parent / "skips.txt").read_text().splitlines() if not line.startswith("#")]
    return {test for relation, bound, test in rows if (number(version) < number(bound)) == (relation == "before")}


def run(program: Path, version: str, gpu: bool) -> tuple[set[str], str]:
    """Gives the tests that were skipped for the version, and the output if any failed."""
    variables = {"CUPRUM_MAX_CUDA": version} if gpu else {"CUPRUM_DRIVER": "sim", "CUPRUM_SIM_CUDA": version}
    done = subprocess.run([program], env={**os.environ, **variables}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace", timeout=600)
    log = "\n".join(line for line in done.stdout.splitlines() if not re.match(r"\[ +(OK|RUN) +\]", line))
    return set(FOR_A_VERSION.findall(done.stdout)), f"{program.name} failed:\n{log}\n" if done.returncode else ""


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("versions", nargs="*")
    options = parser.parse_intermixed_args()
    programs = [path for path in sorted(options.folder.glob("test_*")) if path.name not in SAME_ON_ALL]
    versions = options.versions or (CAPS if options.gpu else SIMULATED)
    runs = [(program, version) for version in versions for program in programs]
    together = [each for each in runs if not (options.gpu and each[0].name in ALONE_ON_A_GPU)]
    with ThreadPoolExecutor(12 if options.gpu else 2 * (os.cpu_count() or 1)) as pool:
        results = dict(zip(together, pool.map(lambda each: run(*each, options.gpu), together)))
    results |= {each: run(*each, options.gpu) for each in runs if each not in results}
    failed = False
    for version in versions:
        skipped = set().union(*(results[program, version][0] for program in programs))
        faults = "".join(results[program, version][1] for program in programs)
        faults += "".join(f"{test} was skipped\n" for test in sorted(skipped - expected_skips(version)))
        # A GPU may skip a test for another reason before the version comes up.
        faults += "".join(f"{test} was not skipped\n" for test in sorted(expected_skips(version) - skipped) if not options.gpu)
        print(f"CUDA {version}: {len(programs)} programs {'FAILED' if faults else 'passed'}, {len(skipped)} tests skipped for the version\n{faults}", end="")
        failed |= bool(faults)
    return failed


if __name__ == "__main__":
    sys.exit(main())
