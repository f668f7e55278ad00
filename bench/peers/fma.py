"""The machine's peak rate of multiply-adds."""

from collections.abc import Callable

from peers.bridge import Call

# About a millisecond of work for each thread, beside which starting it costs nothing.
COUNT = 40_000_000


def seconds_per_fma(threads: int) -> Callable[[], float]:
    """A function that measures it afresh."""
    call = Call("fma_limit", [], count=COUNT * threads, threads=threads)
    return lambda: call.time(1) / (COUNT * threads)
