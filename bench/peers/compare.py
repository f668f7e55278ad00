"""Times tenon beside its peers, and prints a table."""

import argparse
import itertools
import math
import os
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from peers import bridge, chart, families, speed
from peers.case import Case, Timer, memory_limits, python_timer

HEADER = """\
| Case | tenon, µs | `_out` | Fastest peer | Speed-up | Of the limit | Target | Other peers |
|---|--:|--:|---|--:|--:|---|---|"""
SAMPLE_SECONDS = 0.002
SAMPLES_IN_A_ROUND = 4


@dataclass
class Row:
    group: str
    name: str
    tenon: float
    tenon_out: float | None
    peers: dict[str, float]
    limit: float

    @property
    def speed_up(self) -> float:
        return min(self.peers.values()) / self.tenon

    @property
    def share_of_target(self) -> float:
        """The target is twice the fastest peer, or 70% of the limit."""
        return max(self.speed_up / 2, self.limit / self.tenon / 0.7)

    def __str__(self) -> str:
        fastest, *others = sorted(self.peers, key=self.peers.__getitem__)
        cells = [
            self.name,
            microseconds(self.tenon),
            "" if self.tenon_out is None else microseconds(self.tenon_out),
            f"{fastest} {microseconds(self.peers[fastest])}",
            f"{self.speed_up:.2f}",
            f"{self.limit / self.tenon:.0%}",
            "met" if self.share_of_target >= 1 else "MISSED",
            ", ".join(f"{name} {microseconds(self.peers[name])}" for name in others),
        ]
        return f"| {' | '.join(cells)} |"


def microseconds(seconds: float) -> str:
    value = seconds * 1e6
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def settle() -> None:
    """Waits for one contestant's spinning threads to fall asleep before the next one starts."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def best_times(timers: Sequence[Timer], rounds: int, threaded: bool = False) -> list[float]:
    """Each timer's best seconds for one call, with the timers taking turns."""
    warm = [min(timer(1), timer(1)) for timer in timers]
    best = [math.inf] * len(timers)
    for _, (index, timer) in itertools.product(range(rounds), enumerate(timers)):
        if threaded:
            settle()
        repeats = math.ceil(SAMPLE_SECONDS / max(min(warm[index], best[index]), 1e-7))
        samples = SAMPLES_IN_A_ROUND if warm[index] < 0.05 else 1
        best[index] = min(best[index], *(timer(repeats) / repeats for _ in range(samples)))
    return best


def stored_bytes(array: bridge.Array) -> int:
    """An axis that only repeats its values adds nothing to read."""
    strides = array.stride() if isinstance(array, torch.Tensor) else array.strides
    return array.itemsize * math.prod(size for size, stride in zip(array.shape, strides, strict=True) if stride)


def measure(family: str, case: Case, threads: int, rounds: int) -> Row:
    results = case.call.run()
    for peer in case.peers:
        error = bridge.worst_error(results[0], peer.answer(peer.run()))
        if error > peer.tolerance:
            raise SystemExit(f"{case.name}: {peer.name}'s answer differs by {error}, above {peer.tolerance}")

    read = sum(stored_bytes(array) for array in case.call.inputs if array is not None)
    limits = case.limits or memory_limits(read, sum(result.nbytes for result in results), threads)
    ours = [case.call.time, *([case.call.with_options(out=True).time] if case.has_out else [])]
    theirs = [python_timer(peer.run) for peer in case.peers]
    times = best_times([*ours, *limits, *theirs], rounds, threads > 1)
    idle = best_times([python_timer(peer.idle or (lambda: None)) for peer in case.peers], 2)
    # On a tiny case the idle call is most of the peer's real work too, so it cancels at most half of the time.
    peers = {
        peer.name: max(total - overhead, total / 2)
        for peer, total, overhead in zip(case.peers, times[-len(theirs) :], idle, strict=True)
    }
    limit = min(times[len(ours) : -len(theirs)])
    return Row(case.group or family, case.name, times[0], times[1] if case.has_out else None, peers, limit)


def summarise(rows: Iterable[Row]) -> None:
    groups = defaultdict(list)
    for row in rows:
        groups[row.group].append(row)
    groups["all"] = [row for members in groups.values() for row in members]
    print()
    for group, members in groups.items():
        mean = statistics.geometric_mean(row.speed_up for row in members)
        met = sum(row.share_of_target >= 1 for row in members)
        slower = sum(row.speed_up < 1 for row in members)
        print(f"{group}: mean speed-up {mean:.2f}; {met} of {len(members)} met the target; {slower} slower than a peer")


def chosen_cases(arguments: argparse.Namespace, threads: int) -> Iterator[tuple[str, Case]]:
    chosen = list(families.load(speed, arguments.families))
    for place, (name, family) in enumerate(chosen):
        count = arguments.draw or len(range(place, arguments.sweep, len(chosen)))
        generators = (np.random.default_rng([arguments.seed, index]) for index in range(count))
        drawn = (family.drawn(rng, threads) for rng in generators)
        for case in drawn if arguments.draw or arguments.sweep else family.listed(threads):
            if re.search(arguments.only, case.name):
                yield name, case


def compare(arguments: argparse.Namespace, threads: int) -> None:
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    bridge.library.bridge_set_threads(threads)
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    title = f"{''.join(processor[:1])}, {bridge.library.bridge_cpu_target().decode()}, threads: {threads}"
    print(f"\n{title}\n\n{HEADER}")
    rows = []
    for name, case in chosen_cases(arguments, threads):
        rows.append(measure(name, case, threads, arguments.rounds))
        if not arguments.sweep:
            print(rows[-1], flush=True)
    if arguments.sweep:
        print(*sorted(rows, key=lambda row: row.share_of_target), sep="\n")
    summarise(rows)
    if arguments.chart:
        chart.draw([(row.name, row.group, row.speed_up) for row in rows], title, arguments.chart)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/compare", description=__doc__)
    parser.add_argument("families", nargs="*", help="default: all")
    parser.add_argument("--threads", type=int, help="default: 1, then every core")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the cases whose names match")
    parser.add_argument("--draw", type=int, default=0, metavar="N", help="N random cases a family, not the listed ones")
    parser.add_argument("--sweep", type=int, default=0, metavar="N", help="N random cases in all, the worst first")
    parser.add_argument("--chart", metavar="FILE.svg", help="also draw the speed-ups; give --threads with it")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.threads:
        compare(arguments, arguments.threads)
        return
    # Some peers fix their thread count when they load, so each count gets a process.
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        subprocess.run([sys.executable, "-m", "peers.compare", *sys.argv[1:], f"--threads={threads}"], check=True)


if __name__ == "__main__":
    main()
