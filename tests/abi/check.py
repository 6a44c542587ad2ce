#!/usr/bin/env python3
"""Holds every prototype, constant and layout of src/driver/, and each entry point's first version, against NVIDIA's headers.

usage: check.py HEADERS COMPILER ABI_FACTS...

CUPRUM_TEST_HEADERS lists further folders, with colons between; cuda.h and nvrtc.h may be anywhere under each.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

SKIPPED = 77
NEWEST = 13000
C_WORDS = {"_Static_assert", "__builtin_types_compatible_p", "__typeof__", "typeof", "sizeof", "offsetof", "intptr_t", "FOLDED", "cuProfilerStart", "cuProfilerStop"}
# The first macro makes cuda.h declare every export under its exact name. With the second, clang takes a cast pointer.
START = '#define __CUDA_API_VERSION_INTERNAL\n#define FOLDED(x) (__builtin_constant_p(x) ? (x) : -1)\n#include <stddef.h>\n#include <stdint.h>\n#include "{}"\n#include "{}"\n#include "{}"\n'
# Not every package has cudaProfiler.h, but all have its types.
START += "__typeof__(*(PFN_cuProfilerStart_v4000)0) cuProfilerStart;\n__typeof__(*(PFN_cuProfilerStop_v4000)0) cuProfilerStop;\n"


def faults(folder: Path, facts: list[str], compiler: str) -> list[str]:
    headers = [next(folder.rglob(name)) for name in ("cuda.h", "nvrtc.h", "cudaProfilerTypedefs.h")]
    text = re.sub(r"/\*.*?\*/", "", "".join(header.read_text() for header in headers), flags=re.DOTALL)
    known = set(re.findall(r"\w+", text)) | C_WORDS
    version = int(re.findall(r"define CUDA_VERSION (\d+)", text)[0])
    found, checked = [], []
    for fact in facts:
        if version < 12000:  # these two lost their suffix when the first form went
            fact = re.sub(r"_64_BIT_STREAM_MEM_OPS|_STREAM_WAIT_VALUE_NOR", r"\g<0>_V2", fact)
        entry = re.search(r'"(\w+) since (\d+)"', fact)
        present = entry[1] in known if entry else known.issuperset(re.findall(r"\b[A-Za-z_]\w*", fact))
        if present:
            checked.append(fact)
        if present != (int(entry[2]) <= version if entry else present or version >= NEWEST):
            found.append(f"{'present' if present else 'missing'}: {fact}")
    run = subprocess.run([compiler, "-fsyntax-only", "-w", f"-I{headers[0].parent}", "-xc", "-"], input=START.format(*headers) + "\n".join(checked), capture_output=True, text=True)
    lines = {int(number) - START.count("\n") - 1 for number in re.findall(r"<stdin>:(\d+):\d+: error", run.stderr)}
    found += [f"differs: {checked[line]}" for line in sorted(lines)] or [run.stderr] * bool(run.returncode)
    print(f"CUDA {version // 1000}.{version % 1000 // 10} has {len(checked)} of {len(facts)} facts, with {len(found)} faults")
    return found


def main() -> int:
    folders = [Path(name) for name in [sys.argv[1], *os.environ.get("CUPRUM_TEST_HEADERS", "").split(":")] if name and Path(name).is_dir()]
    if not folders:
        print("skipped: needs cuda.h and nvrtc.h")
        return SKIPPED
    facts = subprocess.run(sys.argv[3:], check=True, capture_output=True, text=True).stdout.splitlines()
    found = [fault for folder in folders for fault in faults(folder, facts, sys.argv[2])]
    print(*found, sep="\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
