"""The six fake-quant ops, against TensorFlow."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
import torch

from peers.arrays import log_uniform, pick, scrambled
from peers.bridge import Call
from peers.check import Check, Finding

SUM_BOUND = 1e-6
SPECIALS = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, -1e-40, 3e38, -3e38], np.float32)


def draw_ranges(rng: np.random.Generator, channels: int, may_be_zero: bool) -> tuple[np.ndarray, np.ndarray]:
    """Ranges around zero, to one side of it and ending at it; half are symmetric, where the zero point is a tie."""
    width = 10 ** rng.uniform(-4, 4, channels)
    width = np.where(rng.random(channels) < 0.3, np.ceil(width), width)
    start = np.where(rng.random(channels) < 0.5, -0.5, rng.choice([0, -1, *rng.uniform(-1.3, 0.3, 8)], channels))
    width *= rng.random(channels) >= (0.05 if may_be_zero else 0)
    return (start * width).astype(np.float32), ((start + 1) * width).astype(np.float32)


def draw_inputs(rng: np.random.Generator, rows: int, low: np.ndarray, high: np.ndarray, steps: int) -> np.ndarray:
    """Mostly levels, ties and the range's ends, each moved by up to two floats; then anything, and special values."""
    shape = (rows, len(low))
    step = (high - low) / np.float32(steps)
    first = np.clip(np.round(low / np.where(step > 0, step, 1)), -steps, 0)
    levels = np.where(
        rng.random(shape) < 0.1, rng.choice([0, steps], shape), rng.integers(-2, 2 * steps + 3, shape) / 2
    )
    values = ((first + levels) * step).astype(np.float32)
    values += np.spacing(values) * rng.integers(-2, 3, shape).astype(np.float32)
    values = np.where(rng.random(shape) < 0.2, rng.normal(size=shape) * (high - low + 1e-3), values)
    return np.where(rng.random(shape) < 0.02, rng.choice(SPECIALS, shape), values).astype(np.float32)


def tensorflow(operator: str, inputs: list[np.ndarray], attrs: dict[str, Any]) -> list[np.ndarray]:
    names = ["gradients"] * operator.endswith("Gradient") + ["inputs", "min", "max"]
    results = getattr(tf.raw_ops, operator)(**dict(zip(names, inputs, strict=False)), **attrs)
    return [np.asarray(result) for result in (results if isinstance(results, tuple) else [results])]


def differing_bits(actual: np.ndarray, expected: np.ndarray) -> int:
    """Tells the two zeros apart, but not one NaN from another."""
    differs = actual.view(np.uint32) != expected.view(np.uint32)
    return int((differs & ~(np.isnan(actual) & np.isnan(expected))).sum())


def compare(
    rng: np.random.Generator, operator: str, inputs: list[np.ndarray], attrs: dict[str, Any], small: bool
) -> Iterator[Check | Finding]:
    expected = tensorflow(operator, inputs, attrs)
    tensors = [torch.from_numpy(array) for array in inputs]
    if rng.random() < 0.25:
        tensors = [scrambled(rng, tensor) for tensor in tensors]
    options = attrs | {"out": len(expected) == 1 and pick(rng, [False, True])}
    magnitudes = tensorflow(operator, [np.abs(inputs[0]), *inputs[1:]], attrs)[1:]
    if small:
        yield Check(
            operator, operator, tensors, options, expected, [0, *(SUM_BOUND * float(m.max()) for m in magnitudes)]
        )
        return
    actual = [result.numpy() for result in Call(operator, tensors, **options).run()]
    detail = f"{inputs[0].shape} with {options}"
    yield Finding(f"{operator}, values that differ", differing_bits(actual[0], expected[0]), 0, detail)
    for got, wanted, magnitude in zip(actual[1:], expected[1:], magnitudes, strict=True):
        error = np.abs(got - wanted) / np.maximum(magnitude, 1e-30)
        yield Finding(f"{operator}, sums", float(error.max()), SUM_BOUND, detail)


def checks(rng: np.random.Generator, small: bool) -> Iterator[Check | Finding]:
    """Unless `small`, each op sees about ten million values."""
    forms = ["Args", "Vars", "VarsPerChannel"]
    all_bits = [2, 3, 4, 8, 11, 16] if small else list(range(2, 17)) * 8
    for form, bits, narrow in itertools.product(forms, all_bits, [False, True]):
        channels = log_uniform(rng, 1, 9 if small else 1500) if form == "VarsPerChannel" else 1
        rows = max(1, (40 if small else pick(rng, [log_uniform(rng, 1, 5000), 80_000 + bits])) // channels)
        low, high = draw_ranges(rng, channels, may_be_zero=form != "Args")
        inputs = draw_inputs(rng, rows, low, high, 2**bits - 1 - narrow)
        if small:  # a subnormal in a vector file would not parse everywhere
            inputs[np.abs(inputs) < 1e-37] = 0
        gradients = rng.normal(size=inputs.shape).astype(np.float32)
        gradients[rng.random(inputs.shape) < (0 if small else 0.01)] = 1e-40
        attrs: dict[str, Any] = {"num_bits": bits, "narrow_range": narrow}
        bounds = {"Args": [], "Vars": [low[0, ...], high[0, ...]], "VarsPerChannel": [low, high]}[form]
        if form == "Args":
            attrs |= {"min": float(low[0]), "max": float(high[0])}
        yield from compare(rng, f"FakeQuantWithMinMax{form}", [inputs, *bounds], attrs, small)
        yield from compare(rng, f"FakeQuantWithMinMax{form}Gradient", [gradients, inputs, *bounds], attrs, small)
