"""Packing and padding, beside PyTorch."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.utils import rnn

from peers.arrays import log_uniform, pick, random_tensor, short_name
from peers.bridge import Call
from peers.case import Case, Peer, memory_limits


def calls(sequences: list[torch.Tensor]) -> dict[str, tuple[Sequence[Any], Callable[[], torch.Tensor]]]:
    """For each operator, tenon's inputs and PyTorch's call."""
    padded, lengths = rnn.pad_sequence(sequences), torch.tensor([len(sequence) for sequence in sequences])
    packed = rnn.pack_sequence([*sequences], enforce_sorted=False)
    return {
        "pack_padded_sequence": ([padded, lengths], lambda: rnn.pack_padded_sequence(padded, lengths, False, False)[0]),
        "pack_sequence": (sequences, lambda: rnn.pack_sequence([*sequences], enforce_sorted=False)[0]),
        "pad_packed_sequence": (packed[:3], lambda: rnn.pad_packed_sequence(packed)[0]),
        "pad_sequence": (sequences, lambda: rnn.pad_sequence(sequences)),
        "unpack_sequence": (packed[:3], lambda: rnn.unpack_sequence(packed)[0]),
    }


OPERATORS = list(calls([torch.ones(1)]))


def case(name: str, operator: str, lengths: Sequence[int], row: torch.Tensor, threads: int) -> Case:
    # Sequences of one length are equal, so that the peer's unstable sort gives the same answer.
    sequences = [random_tensor(np.random.default_rng(length), (length, *row.shape), row.dtype) for length in lengths]
    inputs, run = calls(sequences)[operator]
    peer = Peer("PyTorch", run, calls([torch.ones(1)])[operator][1])
    written = (max(lengths) * len(lengths) if operator.startswith("pad") else sum(lengths)) * row.nbytes
    return Case(name, Call(operator, inputs), [peer], False, memory_limits(sum(lengths) * row.nbytes, written, threads))


def listed(threads: int) -> Iterator[Case]:
    lengths = np.random.default_rng(0).integers(5, 61, 32).tolist()
    for operator in OPERATORS:
        yield case(operator, operator, lengths, torch.empty(300), threads)


def drawn(rng: np.random.Generator, threads: int) -> Case:
    operator, batch, longest = pick(rng, OPERATORS), log_uniform(rng, 1, 300), log_uniform(rng, 4, 300)
    dtype = pick(rng, [torch.float32, torch.float32, torch.int64, torch.float16, torch.uint8])
    row = torch.empty(pick(rng, [(), (log_uniform(rng, 2, 500),), (log_uniform(rng, 2, 500),)]), dtype=dtype)
    name = f"{operator}, {batch} of up to {longest} rows of {short_name(dtype)} {tuple(row.shape)}"
    return case(name, operator, rng.integers(1, longest + 1, batch).tolist(), row, threads)
