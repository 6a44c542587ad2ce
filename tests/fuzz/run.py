#!/usr/bin/env python3
"""Fuzzes the library's parsers and the RDMA tests' handshake, starting from a sample of each input. It needs a build with clang and AddressSanitizer.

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


def handshakes() -> list[bytes]:
    """What a cuprum client says, and what perftest does."""
    sizes = [struct.pack(">I", 4096), struct.pack(">I", 64), b"5\0"]
    record = b"0001:0010:000011:abcdef:00001234:00007f0000001000:"
    test = b'{"test":"write_lat","size":64,"iters":10,"tx-depth":1,"cq-mod":1,"duration":4,"margin":1,"connection":1}'
    frames = [test, bytes(8), *sizes, record + b"00:" * 16 + b"00000000:\0", *[bytes(8)] * 7]
    cuprum = b"6.06\0cuprum 1".ljust(16, b"\0") + b"".join(b"D" + struct.pack(">H", len(each)) + each for each in frames)
    perftest = b"6.06".ljust(16, b"\0") + b"".join(sizes) + record + b"00000000\0" + struct.pack(">QQddd", 65536, 5, 2, 1, 1)
    return [cuprum + b"LLE\0\2no", perftest]


def fuzz(build: Path, name: str, inputs: list[bytes], runs: int) -> int:
    corpus = build / f"corpus-{name}"
    corpus.mkdir(exist_ok=True)
    for index, sample in enumerate(inputs):
        (corpus / f"sample-{index}").write_bytes(sample)
    flags = ["-seed=1", f"-runs={runs}", "-timeout=10", "-verbosity=0", "-print_final_stats=1", *sys.argv[2:]]
    return subprocess.run([build / f"bin/fuzz_{name}", *flags, corpus], cwd=build, env={**os.environ, "CUPRUM_DRIVER": "sim"}).returncode


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    return fuzz(build, "library", [bytes([parser]) + sample for parser, sample in samples()], 300000) or fuzz(build, "handshake", handshakes(), 100000)


if __name__ == "__main__":
    sys.exit(main())
