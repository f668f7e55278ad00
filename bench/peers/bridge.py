"""Calls tenon's operators, by their names in tests/registry, on NumPy arrays and PyTorch tensors."""

import ctypes
import json
import os
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
import torch

Array: TypeAlias = np.ndarray | torch.Tensor

# In the order of tenon::DType.
DTYPE_NAMES = {
    torch.float32: "kFloat32",
    torch.float64: "kFloat64",
    torch.float16: "kFloat16",
    torch.bfloat16: "kBFloat16",
    torch.uint8: "kUInt8",
    torch.int8: "kInt8",
    torch.int16: "kInt16",
    torch.int32: "kInt32",
    torch.int64: "kInt64",
    torch.bool: "kBool",
}
DTYPES = list(DTYPE_NAMES)

library = ctypes.CDLL(os.environ["TENON_BRIDGE"])
for _function in (library.bridge_prepare, library.bridge_run, library.bridge_cpu_target):
    _function.restype = ctypes.c_char_p


class TenonError(Exception):
    """What tenon threw."""


class _RawTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("gpu", ctypes.c_int32),
        ("sizes", ctypes.c_int64 * 8),
        ("strides", ctypes.c_int64 * 8),
    )


def as_tensor(array: Array) -> torch.Tensor:
    return array if isinstance(array, torch.Tensor) else torch.from_numpy(np.array(array))


def _describe(array: Array | None) -> _RawTensor:
    if array is None:
        return _RawTensor(dtype=-1)
    if isinstance(array, torch.Tensor):
        address, dtype, strides, gpu = array.data_ptr(), array.dtype, tuple(array.stride()), array.get_device()
    else:
        address, dtype, gpu = array.ctypes.data, getattr(torch, array.dtype.name), -1
        strides = tuple(stride // array.itemsize for stride in array.strides)
    return _RawTensor(address, DTYPES.index(dtype), array.ndim, gpu, tuple(array.shape), strides)


def _copy_out(raw: _RawTensor) -> torch.Tensor:
    if raw.dtype < 0:
        return torch.empty(0)
    dtype, sizes, strides = DTYPES[raw.dtype], raw.sizes[: raw.rank], raw.strides[: raw.rank]
    if 0 in sizes:
        return torch.empty(sizes, dtype=dtype)
    length = 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    count = length * dtype.itemsize
    if raw.gpu < 0:
        memory = torch.frombuffer((ctypes.c_char * count).from_address(raw.data), dtype=torch.uint8)
    else:
        interface = {"shape": (count,), "typestr": "|u1", "data": (raw.data, False), "version": 2}
        memory = torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device=raw.gpu)
    return memory.clone().view(dtype).as_strided(sizes, strides)


def _check(message: bytes | None) -> None:
    if message is not None:
        raise TenonError(message.decode(errors="replace"))


class Call:
    """One prepared call. It borrows its inputs; None is an undefined tensor."""

    def __init__(self, operator: str, inputs: Sequence[Array | None], /, **options: Any) -> None:
        self.operator, self.inputs, self.options = operator, list(inputs), options
        self._handle = ctypes.c_void_p()
        self._result_count = ctypes.c_int()
        raw = (_RawTensor * len(inputs))(*map(_describe, inputs))
        text = json.dumps(options).encode()
        _check(library.bridge_prepare(operator.encode(), text, raw, len(inputs), ctypes.byref(self._handle)))

    def __del__(self) -> None:
        library.bridge_free(self._handle)

    def with_options(self, **more: Any) -> "Call":
        return Call(self.operator, self.inputs, **(self.options | more))

    def time(self, repeats: int) -> float:
        """The seconds that `repeats` calls take."""
        seconds = ctypes.c_double()
        count = ctypes.byref(self._result_count)
        _check(library.bridge_run(self._handle, ctypes.c_int64(repeats), ctypes.byref(seconds), count))
        return seconds.value

    def run(self) -> list[torch.Tensor]:
        self.time(1)
        raws = [_RawTensor() for _ in range(self._result_count.value)]
        for index, raw in enumerate(raws):
            library.bridge_result(self._handle, index, ctypes.byref(raw))
        return [_copy_out(raw) for raw in raws]


def worst_error(actual: Array, expected: Array) -> float:
    """The largest difference; infinite if the sizes, or the places of NaN, differ."""
    got, wanted = as_tensor(actual).double(), as_tensor(expected).double()
    if got.shape != wanted.shape:
        return float("inf")
    differs = (got != wanted) & ~(got.isnan() & wanted.isnan())
    if not differs.any():
        return 0.0
    return float((got - wanted)[differs].abs().nan_to_num(float("inf"), float("inf")).max())
