#!/usr/bin/env python3
"""PyTorch and CuPy exchange tensors with cuprum through DLPack, from ctypes, with no copy.

usage: tensors.py [PATH_OF_LIBCUPRUM]
"""

import ctypes
import sys
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p, py_object
from typing import Any, Callable, Optional

SKIPPED, TYPE_FLOAT, DEVICE_CUDA = 77, 2, 2
FRESH, USED = b"dltensor", b"used_dltensor"  # a capsule keeps only the address of its name
cuprum = ctypes.CDLL(sys.argv[1] if sys.argv[1:] else "libcuprum.so.0")
cuprum.cupr_error_message.restype = c_char_p
cuprum.cupr_stream_handle.restype = c_void_p
new_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))
open_capsule = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
rename_capsule = ctypes.PYFUNCTYPE(c_int, py_object, c_char_p)(("PyCapsule_SetName", ctypes.pythonapi))


class Tensor(ctypes.Structure):
    """cupr_tensor"""

    _fields_ = [("data", c_void_p), ("type", c_uint8), ("bits", c_uint8), ("lanes", c_uint16), ("rank", c_int),
                ("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("reserved", c_uint64 * 4)]


def call(name: str, *arguments: object) -> None:
    if getattr(cuprum, "cupr_" + name)(*arguments):
        raise RuntimeError(cuprum.cupr_error_message().decode())


def make(name: str, *arguments: object) -> c_void_p:
    """For the calls whose output comes last."""
    made = c_void_p()
    call(name, *arguments, byref(made))
    return made


class Offer:
    """Floats in a block of cuprum's, in the form that from_dlpack takes. Each capsule must be consumed."""

    def __init__(self, gpu: c_void_p, block: c_void_p, *shape: int) -> None:
        self.gpu = gpu
        self.tensor = Tensor(block, TYPE_FLOAT, 32, 1, len(shape), (c_int64 * len(shape))(*shape))

    def __dlpack_device__(self) -> tuple[int, int]:
        return DEVICE_CUDA, cuprum.cupr_device_ordinal(self.gpu)

    def __dlpack__(self, stream: Optional[int] = None, **_: object) -> object:
        """The consumer names its stream, which is made to wait for cuprum's work on the block."""
        consumer = make("stream_borrow", self.gpu, c_void_p(stream)) if stream != -1 else None
        managed = make("dlpack_export", consumer, byref(self.tensor))
        cuprum.cupr_stream_destroy(consumer)
        return new_capsule(managed, FRESH, None)


def take(array: Any, stream: c_void_p) -> tuple[Tensor, c_void_p]:
    """Another library's array, ready on the stream, and what to give to cupr_dlpack_release."""
    capsule = array.__dlpack__(stream=cuprum.cupr_stream_handle(stream))
    managed, tensor = c_void_p(open_capsule(capsule, FRESH)), Tensor()
    call("dlpack_import", managed, byref(tensor))
    rename_capsule(capsule, USED)
    return tensor, managed


def exchange(library: Any, address_of: Callable[[Any], int]) -> None:
    rows, columns = 1000, 3000
    gpu = make("device_get", 0)
    stream = make("stream_create", gpu, None)
    block = make("alloc", stream, c_size_t(4 * rows * columns), None)
    call("fill", stream, block, byref(c_float(1.5)), c_size_t(4), c_size_t(rows * columns))

    ours = library.from_dlpack(Offer(gpu, block, rows, columns))
    call("free", stream, block)  # the array keeps it
    assert address_of(ours) == block.value and tuple(ours.shape) == (rows, columns)

    theirs = ours * 2
    tensor, managed = take(theirs, stream)
    assert tensor.data == address_of(theirs) and tensor.shape[:2] == [rows, columns]
    result = (c_float * (rows * columns))()
    call("copy", stream, result, c_void_p(tensor.data), c_size_t(ctypes.sizeof(result)))
    assert set(result) == {3.0}
    call("fill", stream, c_void_p(tensor.data), byref(c_float(7)), c_size_t(4), c_size_t(columns))
    call("dlpack_release", stream, managed)
    call("stream_sync", stream)
    assert (float(theirs[0, -1]), float(theirs[1, 0])) == (7, 3)
    cuprum.cupr_stream_destroy(stream)
    print(f"{library.__name__} and cuprum worked on each other's memory.")


def main() -> int:
    try:
        call("device_count", byref(c_int()))
        import cupy
        import torch
    except (RuntimeError, ImportError) as lack:
        print(f"skipped: needs a real GPU, PyTorch and CuPy ({lack})")
        return SKIPPED
    exchange(torch, lambda tensor: tensor.data_ptr())
    exchange(cupy, lambda array: array.data.ptr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
