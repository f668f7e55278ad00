"""Random sizes and tensors for the families to draw."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import torch

T = TypeVar("T")


def pick(rng: np.random.Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


def log_uniform(rng: np.random.Generator, lowest: int, highest: int) -> int:
    """From `lowest` to `highest` inclusive, with each order of magnitude as likely as the next."""
    return min(highest, int(math.exp(rng.uniform(math.log(lowest), math.log(highest + 1)))))


def random_tensor(rng: np.random.Generator, sizes: Sequence[int], dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Floats lie in [-1, 1], and integers in as much of [0, 255] as fits."""
    if dtype.is_floating_point:
        values = rng.random(tuple(sizes), dtype=np.float64 if dtype == torch.float64 else np.float32)
        return (torch.as_tensor(values) * 2 - 1).to(dtype)
    highest = {torch.bool: 1, torch.int8: 127}.get(dtype, 255)
    return torch.as_tensor(rng.integers(highest + 1, size=tuple(sizes), dtype=np.uint8)).to(dtype)


def channels_last(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


def scrambled(rng: np.random.Generator, tensor: torch.Tensor) -> torch.Tensor:
    """The same values in a view with shuffled axes and gaps."""
    strides, length = [0] * tensor.dim(), 1
    for axis in rng.permutation(tensor.dim()):
        strides[axis] = length + pick(rng, [0, 0, 1, 2])
        length += max(tensor.shape[axis] - 1, 0) * strides[axis]
    return torch.zeros(length, dtype=tensor.dtype).as_strided(tensor.shape, strides).copy_(tensor)


def short_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.").replace("float", "f")
