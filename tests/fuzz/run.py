#!/usr/bin/env python3
"""Fuzzes the library's parsers, starting from a sample of each input. It needs a build with clang and AddressSanitizer.

usage: run.py BUILD_DIR [LIBFUZZER_FLAG...]

Keep what it finds as a test of the parser.
"""

import ctypes
import os
import struct
import subprocess
import sys
from pathlib import Path

IMAGE, SYMBOL, CACHE_ENTRY, SOURCE, SETTING, GPU = range(6)
KERNEL = b"template <class T> __global__ void __launch_bounds__(64) k(T *x, int4 y) { __shared__ T s[9]; s[y.x] = 1; *x = s[1]; } template __global__ void k(int *, int4);"


def cubins() -> list[bytes]:
    """One from each NVRTC that the tests know."""
    found = []
    for path in filter(None, os.environ.get("CUPRUM_TEST_NVRTCS", "").split(":")):
        for builtins in Path(path).parent.glob("libnvrtc-builtins.so.*"):
            ctypes.CDLL(str(builtins))
        nvrtc, program, size = ctypes.CDLL(path), ctypes.c_void_p(), ctypes.c_size_t()
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), KERNEL, None, 0, None, None)
        assert nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"-arch=sm_90")) == 0
        nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
        found.append(ctypes.create_string_buffer(size.value))
        nvrtc.nvrtcGetCUBIN(program, found[-1])
    return [each.raw for each in found]


def fields(*contents: bytes) -> bytes:
    return b"".join(struct.pack("Q", len(each)) + each + b"\0" for each in contents)


def samples() -> list[tuple[int, bytes]]:
    ptx = b".version 8.0\n.target sm_90\n.entry _Z1kPfi(.param .u64 a, /* c */ .param .align 8 .b8 b[16]) .reqntid 32, 2 { }"
    binaries = cubins()
    return [
        *((IMAGE, each) for each in [ptx, *binaries]),
        (IMAGE, struct.pack("IHHQHHIQ", 0xBA55ED50, 1, 16, 24, 2, 1, 16, 8) + bytes(8)),
        (IMAGE, b"!<arch>\n" + b"a.o".ljust(48) + b"2".ljust(10) + b"`\nxx"),
        (SYMBOL, b"_ZN2ns5scaleIdLi3EN1a1bIfEEEEvPKT_S3_T1_PA3_fPFviESt1w"),
        *((CACHE_ENTRY, fields(each, ptx, b"log", b"k<int>", b"_Z1k")) for each in [ptx, *binaries[:1]]),
        (SOURCE, b'#include <a.h>\n# /**/ define H(x) __has_include(x)\n%:if H("b") // \\\n R"x(")x" \'"\' 1\'0 __DATE__'),
        *((SETTING, bytes([which]) + b" 12.4.1 ") for which in range(11)),
        (GPU, b"0000:3B:00.0"),
        (GPU, b"GPU-63757072-756d-2d73-696d-2d6770752d00"),
    ]


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    corpus = build / "corpus"
    corpus.mkdir(exist_ok=True)
    for index, (parser, sample) in enumerate(samples()):
        (corpus / f"sample-{index}").write_bytes(bytes([parser]) + sample)
    flags = ["-seed=1", "-runs=300000", "-timeout=10", "-verbosity=0", "-print_final_stats=1", *sys.argv[2:]]
    return subprocess.run([build / "bin/fuzz_library", *flags, corpus], cwd=build, env={**os.environ, "CUPRUM_DRIVER": "sim"}).returncode


if __name__ == "__main__":
    sys.exit(main())
