"""Linear, and so the recurrent layers' input product, beside oneDNN, OpenBLAS, PyTorch and ONNX Runtime."""

import ctypes
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnx import helper

from peers import onnx_peer
from peers.arrays import log_uniform, random_tensor
from peers.bridge import Call
from peers.case import Case, Peer, memory_limits
from peers.fma import seconds_per_fma


def set_openblas_threads(threads: int) -> None:
    """NumPy has no call for this."""
    library = next((Path(np.__file__).parents[1] / "numpy.libs").glob("libscipy_openblas64*"))
    ctypes.CDLL(str(library)).scipy_openblas_set_num_threads64_(threads)


def runners(rows: torch.Tensor, weight: torch.Tensor, threads: int) -> dict[str, Callable[[], Any]]:
    out = torch.empty(len(rows), len(weight))
    transposed = weight.T.contiguous()
    left, right, array_out = rows.numpy(), transposed.numpy(), out.numpy()
    prepacked = torch.ops.mkldnn._reorder_linear_weight(weight, len(rows))
    onednn = torch.ops.mkldnn._linear_pointwise.default
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    return {
        "PyTorch": lambda: torch.mm(rows, transposed, out=out),
        "oneDNN": lambda: onednn(rows, prepacked, None, "none", [], ""),
        "OpenBLAS": lambda: np.matmul(left, right, out=array_out),
        "ONNX Runtime": onnx_peer.bound_run([node], {"x": left}, {"w": right}, threads),
    }


def case(name: str, count: int, features: int, outputs: int, threads: int) -> Case:
    set_openblas_threads(threads)
    rng = np.random.default_rng(0)
    rows, weight = random_tensor(rng, (count, features)), random_tensor(rng, (outputs, features)) / features**0.5
    idle = runners(torch.ones(1, 1), torch.ones(1, 1), threads)
    peers = [Peer(peer, run, idle[peer], tolerance=2e-5) for peer, run in runners(rows, weight, threads).items()]
    peak = seconds_per_fma(threads)
    passes = memory_limits(rows.nbytes + weight.nbytes, 4 * count * outputs, threads)

    def limit(repeats: int) -> float:
        """Neither the arithmetic nor the memory can go faster."""
        return max(repeats * count * weight.numel() * peak(), min(timer(repeats) for timer in passes))

    return Case(name, Call("linear", [rows, weight], names=["weight"]), peers, limits=[limit], group="Linear")


def listed(threads: int) -> Iterator[Case]:
    yield case("input_product", 1000, 512, 1024, threads)
    yield case("tag_scores", 1000, 512, 17, threads)
    yield case("next_word", 1, 256, 10_000, threads)


def drawn(rng: np.random.Generator, threads: int) -> Case:
    features, outputs = log_uniform(rng, 4, 4096), log_uniform(rng, 1, 4096)
    count = log_uniform(rng, 1, min(5000, 1_000_000_000 // (features * outputs)))
    return case(f"{count} rows of {features} to {outputs}", count, features, outputs, threads)
