"""Embedding bags, their gradient and embedding, beside PyTorch."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from peers.arrays import log_uniform, pick, random_tensor, short_name
from peers.bridge import Call
from peers.case import Case, Peer, memory_limits

MODES = ["sum", "mean", "max"]
# Fresh indices come round again only after they have named this many bytes, more than a cache holds.
FRESH_BYTES = 256 << 20
MOST_FRESH_INDICES = 2_000_000


@dataclass
class Work:
    rows: int
    width: int
    bags: int
    length: int
    mode: str
    fresh: bool = False
    backward: bool = False
    dtype: torch.dtype = torch.float32
    index_dtype: torch.dtype = torch.int64
    ragged: bool = False
    weighted: bool = False
    padding_idx: int | None = None


class Inputs:
    def __init__(self, work: Work) -> None:
        rng = np.random.default_rng(0)
        count = work.bags * work.length
        self.row_bytes = work.width * work.dtype.itemsize
        sets = max(2, min(FRESH_BYTES // self.row_bytes, MOST_FRESH_INDICES) // count) if work.fresh else 1
        starts = np.sort(rng.integers(count, size=work.bags)) if work.ragged else np.arange(work.bags) * work.length
        starts[0] = 0
        self.weight = random_tensor(rng, (work.rows, work.width), work.dtype)
        self.index_sets = torch.as_tensor(rng.integers(work.rows, size=(sets, count))).to(work.index_dtype)
        self.offsets = torch.as_tensor(starts).to(work.index_dtype)
        self.factors = random_tensor(rng, (count,), work.dtype) if work.weighted else None
        self.grad_output = random_tensor(rng, (work.bags, work.width), work.dtype)


def pytorch_run(work: Work, inputs: Inputs) -> Callable[[], Any]:
    """Its forward pass takes the inference path, which may skip offset2bag; its backward pass skips autograd."""
    weight, offsets, factors, mode = inputs.weight, inputs.offsets, inputs.factors, MODES.index(work.mode)
    if not work.backward:
        sets = itertools.cycle(inputs.index_sets.unbind())
        rest = (offsets, False, mode, False, factors, False, work.padding_idx)
        return lambda: torch.embedding_bag(weight, next(sets), *rest)[0]
    indices, padding = inputs.index_sets[0], -1 if work.padding_idx is None else work.padding_idx
    saved = torch.ops.aten._embedding_bag(weight, indices, offsets, False, mode, False, factors, False, padding)[1:]
    arguments = (inputs.grad_output, indices, offsets, *saved, work.rows, False, mode, False, factors, padding)
    function = torch.ops.aten._embedding_bag_backward.default
    return lambda: function(*arguments)


def case(name: str, work: Work, threads: int) -> Case:
    inputs, tiny = Inputs(work), replace(work, rows=2, width=1, bags=1, length=1, fresh=False)
    count = work.bags * work.length
    # In 16 bits, PyTorch rounds after each term in some modes.
    terms = max(work.length, count // work.rows if work.backward else 0) + 8
    tolerance = terms * 16 * torch.finfo(work.dtype).eps
    peer = Peer("PyTorch", pytorch_run(work, inputs), pytorch_run(tiny, Inputs(tiny)), tolerance=tolerance)

    tensors = [inputs.weight, inputs.index_sets if work.fresh else inputs.index_sets[0], inputs.offsets, inputs.factors]
    options = {"mode": work.mode, "padding_idx": work.padding_idx, "fresh": work.fresh}
    index_bytes, bag_bytes = inputs.index_sets[0].nbytes, inputs.grad_output.nbytes
    if work.backward:
        call = Call("embedding_bag_backward", [*tensors, inputs.grad_output], **options)
        limits = memory_limits(bag_bytes + 2 * index_bytes, inputs.weight.nbytes, threads)
        return Case(f"{name}, backward", call, [peer], limits=limits, group="embedding bags, backward")
    # The limit reads as many rows' bytes, but in order and from the same place each time.
    limits = memory_limits(count * inputs.row_bytes + index_bytes, bag_bytes, threads)
    suffix = ", fresh" * work.fresh
    group = f"embedding bags, {'max' if work.mode == 'max' else 'sum and mean'}{suffix}"
    return Case(name + suffix, Call("embedding_bag", tensors, **options), [peer], limits=limits, group=group)


def lookup_case(name: str, work: Work, threads: int) -> Case:
    inputs = Inputs(work)
    weight, indices = inputs.weight, inputs.index_sets[0]
    one_index = indices[:1]
    peer = Peer("PyTorch", lambda: torch.embedding(weight, indices), lambda: torch.embedding(weight, one_index))
    moved = len(indices) * inputs.row_bytes
    limits = memory_limits(moved + indices.nbytes, moved, threads)
    return Case(name, Call("embedding", [weight, indices]), [peer], limits=limits, group="embedding")


def listed(threads: int) -> Iterator[Case]:
    works = {
        "recsys_sum": Work(1_000_000, 64, 2048, 32, "sum"),
        "text_mean": Work(30_000, 100, 256, 50, "mean"),
        "text_max": Work(30_000, 128, 256, 50, "max"),
        "request_sum": Work(10_000, 16, 32, 10, "sum"),
    }
    for fresh, backward in [(False, False), (True, False), (False, True)]:
        for name, work in works.items():
            yield case(name, replace(work, fresh=fresh, backward=backward), threads)
    yield lookup_case("tagger_lookup", Work(30_000, 300, 32, 32, "sum"), threads)


def drawn(rng: np.random.Generator, threads: int) -> Case:
    width = pick(rng, [log_uniform(rng, 1, 1024), log_uniform(rng, 8, 300), 2 ** int(rng.integers(3, 9))])
    rows = log_uniform(rng, 100, min(2_000_000, 40_000_000 // width))
    length = log_uniform(rng, 1, 200)
    bags = log_uniform(rng, 4, min(8192, 20_000_000 // (width * length)))
    mode = pick(rng, ["sum", "sum", "mean", "max"])
    backward = rng.random() < 0.2
    work = Work(
        rows,
        width,
        bags,
        length,
        mode,
        fresh=not backward and rng.random() < 0.5,
        backward=backward,
        dtype=pick(rng, [torch.float32] * 4 + [torch.float16, torch.bfloat16, torch.float64]),
        index_dtype=pick(rng, [torch.int64, torch.int64, torch.int32]),
        ragged=rng.random() < 0.5,
        weighted=mode == "sum" and rng.random() < 0.3,
        padding_idx=0 if rng.random() < 0.15 else None,
    )
    if rng.random() < 0.1:
        return lookup_case(f"lookup {short_name(work.dtype)} {rows} x {width}; {bags * length} indices", work, threads)
    flags = {"int32": work.index_dtype == torch.int32, "ragged": work.ragged, "weighted": work.weighted}
    flags["padded"] = work.padding_idx is not None
    name = f"{mode} {short_name(work.dtype)} {rows} x {width}; {bags} bags of {length}"
    return case(", ".join([name, *itertools.compress(flags, flags.values())]), work, threads)
