#!/usr/bin/env python3
"""Counts the instructions that write_bw spends on a message, and fails if perftest spends fewer.

usage: instructions.py BUILD_DIR

Both run under valgrind on fake_card.c, whose own instructions are in both counts. The figure is the difference between a
long run and a short one, so that starting and stopping cancel.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

SHORT, LONG = 100_000, 2_100_000


def count(build: Path, program: list[str], flags: list[str]) -> int:
    variables = {**os.environ, "LD_PRELOAD": str(build / "lib/fake/libfake_card.so")}
    serve = [str(build / "bin/cuprum"), "write_bw", "-p0", "--bind_source_ip=127.0.0.1", *flags]
    with subprocess.Popen(serve, env=variables, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        port = re.findall(r"\d+", server.stdout.readline() if server.stdout else "")[0]
        counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]
        run = subprocess.run([*counter, *program, *flags, "-F", "-p", port, "127.0.0.1"], env=variables, capture_output=True, text=True, timeout=100)
        server.kill()
    # The card moves nothing, so cuprum's check fails after the last message.
    assert run.returncode == 0 or "the data arrived wrong" in run.stderr, run.stderr
    return int(re.findall(r"I +refs: +([\d,]+)", run.stderr)[0].replace(",", ""))


def main() -> int:
    build, failed = Path(sys.argv[1]).resolve(), False
    print(f"{'instructions for a message':28}{'perftest':>10}{'cuprum':>10}")
    for case in ("-s 65536", "-s 64", "-s 64 -l 4"):
        theirs, ours = (
            (count(build, program, [*case.split(), f"-n{LONG}"]) - count(build, program, [*case.split(), f"-n{SHORT}"])) / (LONG - SHORT)
            for program in (["ib_write_bw", "--use_old_post_send"], [str(build / "bin/cuprum"), "write_bw"])
        )
        print(f"write_bw {case:19}{theirs:10.1f}{ours:10.1f}")
        failed |= ours > theirs
    return failed


if __name__ == "__main__":
    sys.exit(main())
