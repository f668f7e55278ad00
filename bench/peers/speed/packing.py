"""Packing and padding, beside PyTorch."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.utils import rnn

from peers.arrays import log_uniform, pick, random_tensor, short_name
from peers.bridge import Call
from peers.case import Case, Peer, memory_limits


def is_sorted(lengths: Sequence[int]) -> bool:
    return list(lengths) == sorted(lengths, reverse=True)


def calls(
    sequences: list[torch.Tensor], batch_first: bool = False
) -> dict[str, tuple[Sequence[Any], Callable[[], torch.Tensor]]]:
    """For each operator, tenon's inputs and PyTorch's call."""
    padded, lengths = rnn.pad_sequence(sequences, batch_first), torch.tensor([len(sequence) for sequence in sequences])
    in_order = is_sorted(lengths.tolist())
    packed = rnn.pack_sequence([*sequences], in_order)
    return {
        "pack_padded_sequence": (
            [padded, lengths],
            lambda: rnn.pack_padded_sequence(padded, lengths, batch_first, in_order)[0],
        ),
        "pack_sequence": (sequences, lambda: rnn.pack_sequence([*sequences], in_order)[0]),
        "pad_packed_sequence": (packed[:3], lambda: rnn.pad_packed_sequence(packed, batch_first)[0]),
        "pad_sequence": (sequences, lambda: rnn.pad_sequence(sequences, batch_first)),
        "unpack_sequence": (packed[:3], lambda: rnn.unpack_sequence(packed)[0]),
    }


OPERATORS = list(calls([torch.ones(1)]))


def case(
    name: str, operator: str, lengths: Sequence[int], row: torch.Tensor, threads: int, batch_first: bool = False
) -> Case:
    # Sequences of one length are equal, so that the peer's unstable sort gives the same answer.
    sequences = [random_tensor(np.random.default_rng(length), (length, *row.shape), row.dtype) for length in lengths]
    inputs, run = calls(sequences, batch_first)[operator]
    peer = Peer("PyTorch", run, calls([torch.ones(1)])[operator][1])
    written = (max(lengths) * len(lengths) if operator.startswith("pad") else sum(lengths)) * row.nbytes
    call = Call(operator, inputs, batch_first=batch_first, enforce_sorted=is_sorted(lengths))
    return Case(name, call, [peer], False, memory_limits(sum(lengths) * row.nbytes, written, threads))


def listed(threads: int) -> Iterator[Case]:
    lengths = np.random.default_rng(0).integers(5, 61, 32).tolist()
    for operator in OPERATORS:
        yield case(operator, operator, lengths, torch.empty(300), threads)


def drawn(rng: np.random.Generator, threads: int) -> Case:
    operator, batch, longest = pick(rng, OPERATORS), log_uniform(rng, 1, 300), log_uniform(rng, 4, 300)
    dtype = pick(rng, [torch.float32, torch.float32, torch.int64, torch.float16, torch.uint8])
    row = torch.empty(pick(rng, [(), (log_uniform(rng, 2, 500),), (log_uniform(rng, 2, 500),)]), dtype=dtype)
    name = f"{operator}, {batch} of up to {longest} rows of {short_name(dtype)} {tuple(row.shape)}"
    lengths = rng.integers(1, longest + 1, batch).tolist()
    in_order, batch_first = (bool(rng.random() < 0.4) for _ in range(2))
    name += ", sorted" * in_order + ", batch first" * batch_first
    return case(name, operator, sorted(lengths, reverse=True) if in_order else lengths, row, threads, batch_first)
