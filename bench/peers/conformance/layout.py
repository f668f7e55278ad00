"""reorder, clone and to, against PyTorch."""

from collections.abc import Iterator

import numpy as np
import torch

from peers.arrays import log_uniform, pick, random_tensor, scrambled
from peers.bridge import DTYPE_NAMES, DTYPES
from peers.check import Check


def checks(rng: np.random.Generator, small: bool) -> Iterator[Check]:
    for _ in range(10 if small else 600):
        sizes = [log_uniform(rng, 1, 3 if small else highest) for highest in (3, 70, 70, 70)]
        dense = random_tensor(rng, sizes, pick(rng, DTYPES))
        tensor = pick(rng, [dense, scrambled(rng, dense)])
        source, target, expected = pick(
            rng,
            [
                ("kNCHW", "kNHWC", dense.permute(0, 2, 3, 1)),
                ("kNHWC", "kNCHW", dense.permute(0, 3, 1, 2)),
                ("kNHWC", "kNC", dense.flatten(1)),
            ],
        )
        options = {"source": source, "target": target, "out": pick(rng, [False, True])}
        yield Check("reorder", "reorder", [tensor], options, [expected], [0])

        dtype = pick(rng, DTYPES)
        # Beyond an integer's range, PyTorch's conversion of a float is undefined.
        values = tensor * 127 if tensor.is_floating_point() else tensor
        values = values.abs() if dtype == torch.uint8 and values.is_floating_point() else values
        yield Check("to", "to", [values], {"dtype": DTYPE_NAMES[dtype]}, [values.to(dtype)], [0])

    if not small:
        yield from midpoint_checks(rng)


def midpoint_checks(rng: np.random.Generator) -> Iterator[Check]:
    """Random values hardly ever show whether a conversion rounds once or twice."""
    for dtype in (torch.float16, torch.bfloat16):
        lower = torch.as_tensor(rng.integers(0x7BFF, size=2000), dtype=torch.int16)
        midpoints = (lower.view(dtype).double() + (lower + 1).view(dtype).double()) / 2
        floats = midpoints * torch.as_tensor(1 + rng.integers(-1, 2, size=2000) * 2.0**-40)
        integers = midpoints.clamp(max=2**62).long() + torch.as_tensor(rng.integers(-1, 2, size=2000))
        for values in (floats, floats.float(), integers, integers.int()):
            yield Check("to", "to", [values], {"dtype": DTYPE_NAMES[dtype]}, [values.to(dtype)], [0])
