"""What a family gives to `compare`."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from peers.bridge import Array, Call

# Runs something that many times, and gives the seconds that it took.
Timer = Callable[[int], float]


@dataclass
class Peer:
    name: str
    run: Callable[[], Any]
    # The same Python calls on the smallest input. Its time is taken off, so the peer is not charged for Python.
    idle: Callable[[], Any] | None = None
    # From what `run` gave to an array like tenon's first result.
    answer: Callable[[Any], Array] = lambda result: result
    # The largest difference from tenon's that counts as the same answer.
    tolerance: float = 0.0


@dataclass
class Case:
    name: str
    call: Call
    peers: Sequence[Peer]
    # Whether the operator takes the option `out`.
    has_out: bool = True
    # The machine's limit, as the best of these. By default, reading the inputs' bytes and writing the results'.
    limits: Sequence[Timer] | None = None
    # The heading under which the mean is taken, if not the family's name.
    group: str = ""


def python_timer(function: Callable[[], Any]) -> Timer:
    def timer(repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            function()
        return time.perf_counter() - start

    return timer


def memory_limits(read: int, written: int, threads: int) -> list[Timer]:
    ways = itertools.product({1, threads}, (False, True))
    return [Call("memory_limit", [], read=read, written=written, threads=n, libc=libc).time for n, libc in ways]
