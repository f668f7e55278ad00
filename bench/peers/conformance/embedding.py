"""embedding, embedding_bag and its gradient, against PyTorch."""

from collections.abc import Iterator

import numpy as np
import torch

from peers.arrays import log_uniform, pick, random_tensor, scrambled, short_name
from peers.bridge import DTYPES
from peers.check import Check

MODES = ["sum", "mean", "max"]
FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
INTEGERS = [torch.int64, torch.int32]


def bound(expected: torch.Tensor, magnitudes: torch.Tensor, terms: int, dtype: torch.dtype) -> float:
    """How far two orders of summation can differ, and one rounding of the result to a 16-bit dtype."""
    if expected.numel() == 0:
        return 0.0
    rounding = torch.finfo(dtype).eps * float(expected.abs().max()) if dtype != expected.dtype else 0.0
    return (terms + 2) * torch.finfo(expected.dtype).eps * float(magnitudes.max()) + rounding


def bag_checks(rng: np.random.Generator, small: bool) -> Iterator[Check]:
    rows, width, bags, longest = (
        log_uniform(rng, 1, top) for top in ((7, 12, 4, 5) if small else (3000, 600, 200, 80))
    )
    mode, dtype, rectangular = pick(rng, MODES), pick(rng, FLOATS), rng.random() < 0.25
    lengths = torch.as_tensor(np.full(bags, longest) if rectangular else rng.integers(longest + 1, size=bags))
    weight = random_tensor(rng, (rows, width), dtype)
    if mode == "max" and rng.random() < 0.5:  # ties, and NaN
        weight = (weight * 4).round().where(torch.rand(rows, width) > 0.03, torch.nan)
    indices = torch.randint(rows, (int(lengths.sum()),), dtype=pick(rng, INTEGERS))
    has_last = not rectangular and rng.random() < 0.3
    offsets = torch.cat([torch.zeros(1), lengths.cumsum(0)])[: bags + has_last]
    offsets = offsets.to(indices.dtype if rectangular else pick(rng, INTEGERS))
    factors = random_tensor(rng, indices.shape, dtype) if mode == "sum" and rng.random() < 0.5 else None
    padding = int(rng.integers(-rows, rows)) if rng.random() < 0.4 else None
    by_frequency = mode != "max" and rng.random() < 0.3
    grad_output = random_tensor(rng, (bags, width), dtype)

    # PyTorch's own 16-bit means and gradients round at every step, so it runs in f32 on the same values.
    wide = torch.promote_types(dtype, torch.float32)

    def pytorch(signed: bool) -> list[torch.Tensor]:
        def widen(tensor: torch.Tensor) -> torch.Tensor:
            return (tensor if signed else tensor.abs().nan_to_num()).to(wide).clone()

        table = widen(weight).requires_grad_()
        row = None if padding is None else padding % rows
        scales = None if factors is None else widen(factors)
        results = torch.embedding_bag(
            table, indices, offsets, by_frequency, MODES.index(mode), False, scales, has_last, row
        )
        gradient = torch.autograd.grad(results[0], table, widen(grad_output))[0]
        return [results[0].detach(), gradient, *results[1:]]

    (output, gradient, offset2bag, bag_size, max_indices), magnitudes = pytorch(True), pytorch(False)
    inputs = [weight, indices, offsets, factors, grad_output]
    if rectangular:
        inputs[1:4] = [indices.view(bags, -1), None, None if factors is None else factors.view(bags, -1)]
    inputs = [tensor if tensor is None or rng.random() < 0.8 else scrambled(rng, tensor) for tensor in inputs]
    options = {
        "mode": mode,
        "include_last_offset": has_last,
        "padding_idx": padding,
        "scale_grad_by_freq": by_frequency,
    }
    group = f"{mode}, {short_name(dtype)}"

    # In sum mode PyTorch may leave offset2bag and bag_size unset.
    counts = [None, None] if mode == "sum" else [offset2bag[: len(indices)], bag_size[:bags]]
    expected = [output.to(dtype), *counts, max_indices if mode == "max" else None]
    bounds = [0 if mode == "max" else bound(output, magnitudes[0], longest, dtype), 0, 0, 0]
    yield Check(f"embedding_bag, {group}", "embedding_bag", inputs[:4], options, expected, bounds)
    if not small:
        into = options | {"out": True}
        yield Check(f"embedding_bag, {group}", "embedding_bag", inputs[:4], into, expected[:1], bounds[:1])
    options = options | {"out": pick(rng, [False, True])}
    bounds = [bound(gradient, magnitudes[1], int(indices.bincount(minlength=1).max()), dtype)]
    yield Check(f"its gradient, {group}", "embedding_bag_backward", inputs, options, [gradient.to(dtype)], bounds)


def checks(rng: np.random.Generator, small: bool) -> Iterator[Check]:
    for _ in range(50 if small else 1500):
        yield from bag_checks(rng, small)
    for _ in range(6 if small else 300):
        rows, width = (log_uniform(rng, 1, 6 if small else 600) for _ in range(2))
        weight = random_tensor(rng, (rows, width), pick(rng, DTYPES))
        sizes = [log_uniform(rng, 1, 3 if small else 30) for _ in range(rng.integers(4))]
        indices = torch.randint(rows, sizes, dtype=pick(rng, INTEGERS))
        inputs = [pick(rng, [tensor, scrambled(rng, tensor)]) for tensor in (weight, indices)]
        options = {"out": pick(rng, [False, True])}
        yield Check("embedding", "embedding", inputs, options, [torch.embedding(weight, indices)], [0])
