"""Cases from a seed, over every family, from a thousand elements to `most`."""

import math
from typing import Any

import numpy as np
import torch

from peers.arrays import channels_last, log_uniform, pick
from peers.gpu import cases
from peers.gpu.cases import Case, noise

FLOATS = [torch.float32] * 4 + [torch.float16, torch.bfloat16]


def draw_sizes(rng: np.random.Generator, elements: int, channels: int, axes: int) -> list[int]:
    batch = pick(rng, [1, log_uniform(rng, 1, 64)])
    side = max(8, (elements / batch / channels) ** (1 / axes))
    return [batch, channels, *(round(side * rng.uniform(0.7, 1.4)) for _ in range(axes))]


def draw_channels(rng: np.random.Generator, dtype: torch.dtype) -> int:
    many = [4] if dtype == torch.uint8 else [log_uniform(rng, 2, 300), 8 * log_uniform(rng, 1, 40)]
    return pick(rng, [1, 3, 3, *many])


def resize(rng: np.random.Generator, elements: int) -> Case:
    dtype, axes = pick(rng, [*FLOATS, torch.uint8, torch.uint8]), pick(rng, [1, 2, 2, 2, 2, 2, 3])
    axes = 2 if dtype == torch.uint8 else axes
    modes: list[dict[str, Any]] = [{"mode": "nearest"}, *[{"mode": ["linear", "bilinear", "trilinear"][axes - 1]}] * 2]
    if axes == 2:
        modes += [{"mode": "bicubic"}, *({"mode": mode, "antialias": True} for mode in ("bilinear", "bicubic"))]
    # On a longer axis an f32 coordinate is too coarse for the libraries to agree.
    batch, channels, *larger = draw_sizes(rng, elements, draw_channels(rng, dtype), axes)
    if larger[0] > 8000:
        batch, larger = batch * (larger[0] // 4000), [int(rng.integers(2000, 8000))]
    ratio = math.exp(rng.uniform(0.05, math.log(6)))
    smaller = [max(2, round(size / ratio * rng.uniform(0.9, 1.1))) for size in larger]
    before, after = pick(rng, [(larger, smaller), (smaller, larger)])
    tensor = noise([batch, channels, *before], dtype)
    tensor = channels_last(tensor) if axes > 1 and rng.random() < 0.5 else tensor
    backward = dtype == torch.float32 and rng.random() < 0.25
    return (cases.resize_backward if backward else cases.resize)(tensor, size=after, **pick(rng, modes))


def reorder(rng: np.random.Generator, elements: int) -> Case:
    dtype = pick(rng, [*FLOATS, torch.uint8, torch.uint8])
    tensor = noise(draw_sizes(rng, elements, max(2, draw_channels(rng, dtype)), 2), dtype)
    if rng.random() < 0.5:
        return cases.reorder(tensor, "kNHWC")
    return cases.reorder(tensor.permute(0, 2, 3, 1).contiguous(), "kNCHW")


def convert(rng: np.random.Generator, elements: int) -> Case:
    source = pick(rng, [*FLOATS, torch.uint8, torch.float64, torch.int64])
    tensor = noise(draw_sizes(rng, elements, draw_channels(rng, source), 2), source)
    view = pick(rng, [tensor, tensor, tensor[..., 1:-2], tensor[..., ::2]])
    return cases.convert(view, pick(rng, [*FLOATS, torch.float64]))


def preprocess(rng: np.random.Generator, elements: int) -> Case:
    batch, _, height, width = draw_sizes(rng, elements, 3, 2)
    side = max(4, round(min(height, width) / rng.uniform(0.8, 5)))
    if rng.random() < 0.5:
        return cases.preprocess([noise([batch, height, width, 3], torch.uint8)], side)
    return cases.preprocess([noise([1, height + i, width, 3], torch.uint8) for i in range(batch)], side)


def fake_quant(rng: np.random.Generator, elements: int) -> Case:
    channels = draw_channels(rng, torch.float32)
    tensor = noise([1 + elements // channels, channels])
    return cases.fake_quant(tensor, per_channel=rng.random() < 0.7, gradient=rng.random() < 0.3)


def bags(rng: np.random.Generator, elements: int) -> Case:
    width, length = pick(rng, [log_uniform(rng, 2, 300), 8 * log_uniform(rng, 1, 64)]), log_uniform(rng, 1, 200)
    table = noise([log_uniform(rng, 100, 1 + max(100, 2 * elements // width)), width], pick(rng, FLOATS))
    if rng.random() < 0.2:
        return cases.lookup(table, 1 + elements // width)
    mode, gradient = pick(rng, ["sum", "mean", "max"]), table.dtype == torch.float32 and rng.random() < 0.4
    return cases.bags(table, 1 + elements // width // length, length, mode, gradient=gradient)


def pad(rng: np.random.Generator, elements: int) -> Case:
    width, longest = log_uniform(rng, 1, 512), log_uniform(rng, 4, 300)
    return cases.pad(min(4096, 1 + elements // width // longest), 1 + longest // 8, longest, width)


def linear(rng: np.random.Generator, elements: int) -> Case:
    depth, units = log_uniform(rng, 8, 2048), log_uniform(rng, 4, 2048)
    return cases.linear(1 + elements // 16 // max(depth, units), depth, units)


def recurrent(rng: np.random.Generator, elements: int) -> Case:
    hidden, longest = pick(rng, [log_uniform(rng, 16, 600), 64 * log_uniform(rng, 1, 16)]), log_uniform(rng, 1, 200)
    kind = pick(rng, [torch.nn.LSTM, torch.nn.GRU])
    layer = kind(log_uniform(rng, 8, 512), hidden, pick(rng, [1, 1, 2, 3]), bidirectional=rng.random() < 0.4)
    count = log_uniform(rng, 1, min(256, 1 + elements // hidden))
    return cases.recurrent(layer, count, pick(rng, [longest, 1 + longest // 6]), longest)


FAMILIES = (resize, resize, resize, reorder, convert, preprocess, fake_quant, bags, bags, pad, linear, recurrent)


def draw(seed: int, number: int, most: int) -> Case:
    rng = np.random.default_rng([seed, number])
    return FAMILIES[number % len(FAMILIES)](rng, log_uniform(rng, pick(rng, [1000, most // 10]), most))
