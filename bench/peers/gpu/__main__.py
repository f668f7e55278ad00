"""Checks each case against PyTorch on one GPU, times both, and prints a table."""

import argparse
import contextlib
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import torch

from peers import bridge
from peers.case import Timer, python_timer
from peers.gpu import drawn, listed
from peers.gpu.cases import Case

SAMPLES = 5
MOST_REPEATS = 20
SAMPLE_SECONDS = 0.003
# No GPU's clock is faster, so that a pause of this many cycles for each second lasts long enough.
CLOCK_HERTZ = 3e9
TARGET_SPEED_UP, TARGET_SHARE = 2, 0.8


@dataclass
class Times:
    call: float  # the longer of the host's time and the device's
    device: float


def time_of(timer: Timer) -> Times:
    def enqueued(repeats: int) -> tuple[float, float]:
        torch.cuda.synchronize()
        start = time.perf_counter()
        on_host = timer(repeats)
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / repeats, on_host / repeats

    def on_device(repeats: int, on_host: float) -> float:
        """The calls queue up behind a pause, so that the device never waits for the host."""
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(int((2 * repeats * on_host + 1e-4) * CLOCK_HERTZ))
        start.record()
        timer(repeats)
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1000 / repeats

    enqueued(2)
    repeats = min(MOST_REPEATS, 2 + int(SAMPLE_SECONDS / enqueued(2)[0]))
    call, on_host = map(statistics.median, zip(*(enqueued(repeats) for _ in range(SAMPLES)), strict=True))
    return Times(call, statistics.median(on_device(repeats, on_host) for _ in range(SAMPLES)))


def cases_of(arguments: argparse.Namespace) -> Iterator[Case]:
    if arguments.sweep:
        most = 100_000 if arguments.rehearse else 100_000_000
        yield from (drawn.draw(arguments.seed, number, most) for number in range(arguments.sweep))
        return
    for family in listed.FAMILIES:
        for batch in [1] if arguments.rehearse else [1, 32]:
            yield from family(batch)


def made_on(device: str, cases: Iterator[Case]) -> Iterator[Case]:
    """A default device slows each call of PyTorch's, and so is set only while a case is made."""
    while True:
        with torch.device(device):
            case = next(cases, None)
        if case is None:
            return
        yield case


def check(case: Case) -> int:
    """Gives the bytes of the result."""
    result = case.call.run()[0]
    if (error := bridge.worst_error(result, case.peer())) > case.tolerance:
        raise bridge.TenonError(f"PyTorch's answer differs by {error}, above {case.tolerance}")
    return result.nbytes


def compare(cases: Iterator[Case]) -> None:
    source = torch.rand(1 << 28, device="cuda")
    bandwidth = 2 * source.nbytes / time_of(python_timer(partial(torch.empty_like(source).copy_, source))).device
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; a copy moves {bandwidth / 1e9:,.0f} GB/s\n")
    print("| Case | tenon, µs | PyTorch | Speed-up | Of copy bandwidth | With the host: tenon | PyTorch |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    speed_ups: dict[str, list[float]] = defaultdict(list)
    at_target, failures = 0, []
    for case in cases:
        try:
            written = check(case)
        except bridge.TenonError as error:
            failures.append(f"{case.name}: {error}")
            continue
        ours, theirs = time_of(case.call.time), time_of(python_timer(case.peer))
        speed_up = theirs.device / ours.device
        share = 0 if case.read_bytes is None else (case.read_bytes + written) / ours.device / bandwidth
        speed_ups[case.family].append(speed_up)
        at_target += speed_up >= TARGET_SPEED_UP or share >= TARGET_SHARE
        print(
            f"| {case.name} | {ours.device * 1e6:,.1f} | {theirs.device * 1e6:,.1f} | {speed_up:.2f} "
            f"| {f'{share:.0%}' if share else ''} | {ours.call * 1e6:,.1f} | {theirs.call * 1e6:,.1f} |",
            flush=True,
        )
    every = [speed_up for family in speed_ups.values() for speed_up in family]
    print(f"\n{at_target} of {len(every)} at the target; {sum(value < 1 for value in every)} slower than PyTorch.")
    print("Means:", ", ".join(f"{name} {statistics.geometric_mean(values):.2f}" for name, values in speed_ups.items()))
    if failures:
        raise SystemExit("\n".join(failures))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/check-gpu speed", description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="check small cases on the CPU, and time nothing")
    parser.add_argument("--sweep", type=int, default=0, metavar="N", help="draw N cases in place of the listed ones")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = False  # tenon computes in true f32
    if not arguments.rehearse:
        return compare(made_on("cuda", cases_of(arguments)))
    for case in cases_of(arguments):
        with contextlib.suppress(NotImplementedError):  # PyTorch's CPU lacks some of its GPU's kernels
            check(case)
            print(f"agrees on the CPU: {case.name}", flush=True)


if __name__ == "__main__":
    main()
