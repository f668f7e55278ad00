"""The fake-quant ops, beside TensorFlow and PyTorch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf
import torch

from peers.arrays import log_uniform, pick, random_tensor
from peers.bridge import Call
from peers.case import Case, Peer


@dataclass
class Work:
    form: str
    sizes: Sequence[int]
    backward: bool = False
    bits: int = 8
    narrow: bool = False
    # Whether the channels lie outside the axis before them, as in PyTorch's weights and activations.
    permuted: bool = False

    @property
    def operator(self) -> str:
        return f"FakeQuantWithMinMax{self.form}{'Gradient' * self.backward}"

    @property
    def attrs(self) -> dict[str, Any]:
        return {"num_bits": self.bits, "narrow_range": self.narrow} | (
            {"min": -0.6, "max": 0.8} if self.form == "Args" else {}
        )


def make_tensors(work: Work) -> dict[str, torch.Tensor]:
    """In the order that the operator takes them. Args has bounds too, which only PyTorch reads."""
    rng = np.random.default_rng(0)
    data = {name: random_tensor(rng, work.sizes) for name in ["gradients"] * work.backward + ["inputs"]}
    if work.permuted:
        data = {name: tensor.mT.contiguous().mT for name, tensor in data.items()}
    spread = 1 + random_tensor(rng, work.sizes[-1:]) / 4 if work.form == "VarsPerChannel" else torch.ones(())
    return data | {"min": -0.6 * spread, "max": 0.8 * spread}


def arguments(work: Work, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: tensor for name, tensor in tensors.items() if name not in work.attrs}


def tensorflow_run(work: Work, tensors: dict[str, torch.Tensor]) -> Callable[[], Any]:
    """It has no strides, so it gets dense copies for free."""
    constants = {name: tf.constant(tensor.numpy()) for name, tensor in arguments(work, tensors).items()}
    function, keywords = getattr(tf.raw_ops, work.operator), constants | work.attrs
    return lambda: function(**keywords)


def pytorch_run(work: Work, tensors: dict[str, torch.Tensor]) -> Callable[[], Any]:
    """It gets its scale and zero point for free, and for Args its backward pass gets the forward pass's mask."""
    inputs, first, last = tensors["inputs"], 0, 2**work.bits - 1 - work.narrow
    scale = ((tensors["max"] - tensors["min"]) / (last - first)).reshape(-1)
    zero = (first - tensors["min"] / scale).round()
    whole_zero, axis, aten = zero.int(), inputs.dim() - 1, torch.ops.aten
    per_tensor = (float(scale[0]), int(zero[0]), first, last)
    if not work.backward and work.form == "VarsPerChannel":
        return lambda: torch.fake_quantize_per_channel_affine(inputs, scale, whole_zero, axis, first, last)
    if not work.backward:
        return lambda: torch.fake_quantize_per_tensor_affine(inputs, *per_tensor)
    gradients = tensors["gradients"]
    if work.form == "Args":
        mask = aten.fake_quantize_per_tensor_affine_cachemask(inputs, *per_tensor)[1]
        return lambda: gradients * mask
    if work.form == "Vars":
        function, rest = aten._fake_quantize_learnable_per_tensor_affine_backward.default, [first, last]
    else:
        function, rest = aten._fake_quantize_learnable_per_channel_affine_backward.default, [axis, first, last]
    return lambda: function(gradients, inputs, scale, zero, *rest)


def first_result(result: Any) -> np.ndarray:
    return np.asarray(result[0] if isinstance(result, tuple) else result)


def case(name: str, work: Work, threads: int) -> Case:
    if tf.config.threading.get_intra_op_parallelism_threads() != threads:
        tf.config.threading.set_intra_op_parallelism_threads(threads)
    tiny = replace(work, sizes=[1] * len(work.sizes))
    tensors, tiny_tensors = make_tensors(work), make_tensors(tiny)
    # PyTorch rounds ties to even, and passes the gradient up to half a step beyond the range.
    near_enough = 1 if work.backward else 1.8 / (2**work.bits - 2)
    peers = [
        Peer(peer, run(work, tensors), run(tiny, tiny_tensors), first_result, tolerance)
        for peer, run, tolerance in [("TensorFlow", tensorflow_run, 0), ("PyTorch", pytorch_run, near_enough)]
    ]
    call = Call(work.operator, list(arguments(work, tensors).values()), **work.attrs)
    return Case(name, call, peers, has_out=not work.backward or work.form == "Args", group="fake-quant")


def listed(threads: int) -> Iterator[Case]:
    yield case("activations", Work("VarsPerChannel", (1, 56, 56, 64)), threads)
    yield case("weights", Work("VarsPerChannel", (3, 3, 512, 512)), threads)
    yield case("rgb", Work("VarsPerChannel", (8, 224, 224, 3)), threads)
    yield case("activations_gradient", Work("VarsPerChannel", (1, 56, 56, 64), backward=True), threads)


def drawn(rng: np.random.Generator, threads: int) -> Case:
    channels = log_uniform(rng, 1, pick(rng, [300, 300, 5000]))
    rows = max(1, log_uniform(rng, 100, 20_000_000) // channels)
    form = pick(rng, ["Args", "Vars", "VarsPerChannel", "VarsPerChannel", "VarsPerChannel"])
    backward, narrow, permuted = (bool(rng.random() < chance) for chance in (0.35, 0.5, 0.15))
    bits = int(rng.integers(2, 17))
    batch = pick(rng, [1, log_uniform(rng, 1, min(rows, 256))])
    sizes = (batch, rows // batch, channels) if permuted else (rows, channels)
    work = Work(form, sizes, backward, bits, narrow, permuted)
    return case(f"{form}{'Gradient' * backward} {sizes}{', permuted' * permuted}", work, threads)
