"""reorder, beside PyTorch, ONNX Runtime and NumPy."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from onnx import helper

from peers import onnx_peer
from peers.arrays import log_uniform, pick, random_tensor, short_name
from peers.bridge import Call
from peers.case import Case, Peer

AXES = {"kNCHW": (0, 3, 1, 2), "kNHWC": (0, 2, 3, 1)}


def runners(tensor: torch.Tensor, axes: Sequence[int], threads: int) -> dict[str, Callable[[], Any]]:
    view = tensor.permute(*axes)
    out = torch.empty(view.shape, dtype=view.dtype)
    array_view, array_out = view.numpy(), out.numpy()
    node = helper.make_node("Transpose", ["x"], ["y"], perm=axes)

    def with_numpy() -> np.ndarray:
        np.copyto(array_out, array_view)
        return np.asarray(array_out)

    return {
        "PyTorch": lambda: out.copy_(view),
        "NumPy": with_numpy,
        "ONNX Runtime": onnx_peer.bound_run([node], {"x": tensor.numpy()}, {}, threads),
    }


def case(name: str, tensor: torch.Tensor, target: str, threads: int) -> Case:
    idle = runners(tensor[:1, :1, :1, :1].clone(), AXES[target], threads)
    peers = [Peer(peer, run, idle[peer]) for peer, run in runners(tensor, AXES[target], threads).items()]
    source = "kNHWC" if target == "kNCHW" else "kNCHW"
    return Case(name, Call("reorder", [tensor], source=source, target=target), peers, group="reorder, preprocess")


def listed(threads: int) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    yield case("image_to_nchw", random_tensor(rng, (1, 224, 224, 3)), "kNCHW", threads)
    yield case("features_to_nhwc", random_tensor(rng, (8, 64, 56, 56)), "kNHWC", threads)


def drawn(rng: np.random.Generator, threads: int) -> Case:
    channels = pick(rng, [3, log_uniform(rng, 2, 300), log_uniform(rng, 2, 300)])
    side = int((4e6 / channels) ** 0.5)
    height, width = log_uniform(rng, 7, side), log_uniform(rng, 7, side)
    batch = log_uniform(rng, 1, max(1, min(64, 8_000_000 // (channels * height * width))))
    target = pick(rng, list(AXES))
    sizes = (batch, height, width, channels) if target == "kNCHW" else (batch, channels, height, width)
    dtype = pick(rng, [torch.float32, torch.float32, torch.float16, torch.uint8, torch.float64])
    return case(f"{short_name(dtype)} {sizes} to {target}", random_tensor(rng, sizes, dtype), target, threads)
