"""Exchanges tensors with PyTorch both ways, and checks that nothing is copied and each is freed once.

    cargo build -p rocm-hip --features dlpack,nvidia --example torch_exchange
    python3 hip/examples/torch_exchange.py target/debug/examples/libtorch_exchange.so
"""
import ctypes
import sys
from ctypes import c_bool, c_char_p, c_size_t, c_void_p, py_object, pythonapi

import torch

NAME, USED = b"dltensor_versioned", b"used_dltensor_versioned"
ROWS = 1 << 16
BYTES = ROWS * 1024 * 4
Deleter = ctypes.CFUNCTYPE(None, c_void_p)

pythonapi.PyCapsule_New.argtypes, pythonapi.PyCapsule_New.restype = [c_void_p, c_char_p, c_void_p], py_object
pythonapi.PyCapsule_GetPointer.argtypes, pythonapi.PyCapsule_GetPointer.restype = [py_object, c_char_p], c_void_p
pythonapi.PyCapsule_SetName.argtypes = [py_object, c_char_p]
rust = ctypes.CDLL(sys.argv[1])
rust.sevens.argtypes, rust.sevens.restype = [c_void_p, c_size_t, c_void_p], c_void_p
rust.twice.argtypes, rust.twice.restype = [c_void_p, c_void_p], c_bool


class Deletions:
    """Counts the calls of a tensor's deleter."""

    def __init__(self, tensor: int) -> None:
        slot = c_void_p.from_address(tensor + 16)
        self.count, self.original, self.hook = 0, Deleter(slot.value), Deleter(self.delete)
        slot.value = ctypes.cast(self.hook, c_void_p).value

    def delete(self, tensor: int) -> None:
        self.count += 1
        self.original(tensor)


def from_rust(stream: torch.cuda.Stream) -> None:
    address = c_void_p()
    raw = rust.sevens(stream.cuda_stream, ROWS, ctypes.byref(address))
    deletions = Deletions(raw)
    matrix = torch.from_dlpack(pythonapi.PyCapsule_New(raw, NAME, None))
    assert matrix.data_ptr() == address.value and matrix.shape == (ROWS, 1024)
    assert matrix.min().item() == matrix.max().item() == 7
    view, free = matrix[1], torch.cuda.mem_get_info()[0]
    del matrix
    assert deletions.count == 0
    del view
    assert deletions.count == 1 and torch.cuda.mem_get_info()[0] >= free + BYTES
    print("Rust to PyTorch: the same address, freed once")


def to_rust(stream: torch.cuda.Stream) -> None:
    before = torch.cuda.memory_allocated()
    values = torch.zeros(ROWS, 1024, device="cuda")
    for _ in range(1000):  # Still running when Rust's stream gets its kernel.
        values += 1
    capsule = values.__dlpack__(stream=stream.cuda_stream, max_version=(1, 0))
    raw = pythonapi.PyCapsule_GetPointer(capsule, NAME)
    pythonapi.PyCapsule_SetName(capsule, USED)
    deletions = Deletions(raw)
    assert rust.twice(stream.cuda_stream, raw)
    assert deletions.count == 1 and values.min().item() == values.max().item() == 2000
    del values, capsule
    assert deletions.count == 1 and torch.cuda.memory_allocated() == before
    print("PyTorch to Rust: changed in place, freed once")


with torch.cuda.stream(torch.cuda.Stream()):
    from_rust(torch.cuda.current_stream())
    to_rust(torch.cuda.current_stream())
