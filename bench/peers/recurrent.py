"""A PyTorch recurrent layer with its input, and the same call in tenon."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from peers.arrays import random_tensor

Layer: TypeAlias = torch.nn.LSTM | torch.nn.GRU


@dataclass
class Job:
    layer: Layer
    input: torch.Tensor | PackedSequence
    # (h, c), (h,), or nothing.
    state: Sequence[torch.Tensor] = ()

    @property
    def operator(self) -> str:
        return "lstm" if isinstance(self.layer, torch.nn.LSTM) else "gru"

    @property
    def inputs(self) -> list[torch.Tensor | None]:
        parts = self.input[:3] if isinstance(self.input, PackedSequence) else (self.input, None, None)
        return [*parts, *[*self.state, None, None][:2], *self.layer.state_dict().values()]

    @property
    def options(self) -> dict[str, Any]:
        return {"names": list(self.layer.state_dict()), "batch_first": self.layer.batch_first}

    @property
    def torch_state(self) -> Any:
        return tuple(self.state) if len(self.state) == 2 else self.state[0] if self.state else None

    def results(self) -> list[torch.Tensor]:
        """PyTorch's output data and final state."""
        with torch.no_grad():
            output, state = self.layer(self.input, self.torch_state)
        return [output.data, *(state if isinstance(state, tuple) else [state])]


def random_state(rng: np.random.Generator, layer: Layer, batch: Sequence[int]) -> list[torch.Tensor]:
    """`batch` is empty for input without a batch axis."""
    count = layer.num_layers * (2 if layer.bidirectional else 1)
    sizes = [layer.proj_size or layer.hidden_size, *([layer.hidden_size] if isinstance(layer, torch.nn.LSTM) else [])]
    return [random_tensor(rng, (count, *batch, size)) for size in sizes]


def random_packed(rng: np.random.Generator, lengths: Sequence[int], features: int) -> PackedSequence:
    padded = random_tensor(rng, (max(lengths), len(lengths), features))
    return pack_padded_sequence(padded, list(lengths), enforce_sorted=False)
