"""What a family gives to `conform`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from peers.bridge import Array


@dataclass
class Check:
    """One call of tenon, and what a peer gave for it."""

    group: str
    operator: str
    inputs: Sequence[Array | None]
    options: dict[str, Any]
    # None where the peer has nothing to compare.
    expected: Sequence[Array | None]
    # The largest difference allowed in each result.
    bounds: Sequence[float]


@dataclass
class Finding:
    """The outcome of a comparison that is more than one call, such as a round trip through a file."""

    group: str
    error: float
    bound: float = 0.0
    detail: str = ""
