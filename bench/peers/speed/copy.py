"""to and contiguous, beside PyTorch and NumPy."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from peers.arrays import log_uniform, pick, random_tensor, short_name
from peers.bridge import DTYPE_NAMES, DTYPES, Call
from peers.case import Case, Peer

VIEWS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "transposed": lambda tensor: tensor.mT,
    "rotated": lambda tensor: tensor.permute(2, 0, 1),
    "swapped": lambda tensor: tensor.permute(1, 0, 2),
    "cropped": lambda tensor: tensor[:, 1:, 1:],
    "every other": lambda tensor: tensor[:, :, ::2],
    "broadcast": lambda tensor: tensor[:, :, :1].expand_as(tensor),
}


def runners(view: torch.Tensor, dtype: torch.dtype) -> dict[str, Callable[[], Any]]:
    out = torch.empty(view.shape, dtype=dtype)
    if torch.bfloat16 in (view.dtype, dtype):
        return {"PyTorch": lambda: out.copy_(view)}
    array, array_out = view.numpy(), out.numpy()

    def with_numpy() -> np.ndarray:
        np.copyto(array_out, array, casting="unsafe")
        return np.asarray(array_out)

    return {"PyTorch": lambda: out.copy_(view), "NumPy": with_numpy}


def case(name: str, view: torch.Tensor, dtype: torch.dtype) -> Case:
    idle = runners(view[:1, :1, :1].clone(), dtype)
    peers = [Peer(peer, run, idle[peer]) for peer, run in runners(view, dtype).items()]
    return Case(
        name, Call("clone", [view]) if dtype == view.dtype else Call("to", [view], dtype=DTYPE_NAMES[dtype]), peers
    )


def listed(threads: int) -> Iterator[Case]:
    floats = random_tensor(np.random.default_rng(0), (4, 768, 768))
    yield case("weights_to_bf16", floats, torch.bfloat16)
    yield case("weights_transposed", floats.mT, torch.float32)


def drawn(rng: np.random.Generator, threads: int) -> Case:
    count = log_uniform(rng, 100, 100_000_000)
    columns = log_uniform(rng, 2, min(4000, count // 4))
    rows = log_uniform(rng, 2, min(4000, count // columns))
    source, target = (pick(rng, [torch.float32] * 4 + DTYPES) for _ in range(2))
    tensor = random_tensor(rng, (max(1, count // columns // rows), rows, columns), source)
    if source != target and rng.random() < 0.5:
        # A negative float has no defined uint8.
        tensor = tensor.abs() if source.is_floating_point else tensor
        name = f"{short_name(source)} {tuple(tensor.shape)}"
        if rng.random() < 0.5:
            view = pick(rng, list(VIEWS))
            name, tensor = f"{name} {view},", VIEWS[view](tensor)
        return case(f"{name} to {short_name(target)}", tensor, target)
    view = pick(rng, list(VIEWS))
    return case(f"{short_name(source)} {tuple(tensor.shape)} {view}, made contiguous", VIEWS[view](tensor), source)
