"""Runs tenon against its peers on seeded random cases, and prints the worst error of each group."""

import argparse
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from peers import bridge, conformance, families
from peers.check import Check, Finding

VECTORS = Path(__file__).resolve().parents[2] / "tests" / "data"


def evaluate(check: Check) -> Iterator[Finding]:
    shapes = [f"{tuple(array.shape)} {array.dtype}" for array in check.inputs[:4] if array is not None]
    detail = f"{check.operator} of {', '.join(shapes)} with {check.options}"
    try:
        results = bridge.Call(check.operator, check.inputs, **check.options).run()
    except bridge.TenonError as error:
        yield Finding(check.group, math.inf, 0, f"{detail}: {error}")
        return
    for index, (expected, bound) in enumerate(zip(check.expected, check.bounds, strict=True)):
        if expected is not None:
            same_dtype = results[index].dtype == bridge.as_tensor(expected).dtype
            difference = bridge.worst_error(results[index], expected) if same_dtype else math.inf
            yield Finding(check.group, difference, bound, f"result {index} of {detail}")


def share_of_bound(finding: Finding) -> float:
    if finding.error == 0:
        return 0.0
    return finding.error / finding.bound if finding.bound > 0 and not math.isnan(finding.error) else math.inf


def report(items: Iterable[Check | Finding], only: str) -> int:
    """Prints a row for each group, and gives the number of results out of bounds."""
    groups: dict[str, list[Finding]] = defaultdict(list)
    for item in items:
        if re.search(only, item.group):
            groups[item.group].extend(evaluate(item) if isinstance(item, Check) else [item])
    failures = 0
    for group, findings in sorted(groups.items()):
        worst = max(findings, key=share_of_bound)
        failed = sum(share_of_bound(finding) > 1 for finding in findings)
        verdict = f"{failed} FAILED; the worst is {worst.detail}" if failed else "ok"
        print(f"| {group} | {len(findings)} | {worst.error:.3g} | {worst.bound:.3g} | {verdict} |", flush=True)
        failures += failed
    return failures


def encode(array: bridge.Array | None) -> dict[str, Any] | None:
    if array is None:
        return None
    tensor = bridge.as_tensor(array).detach().clone()  # dense, with its axes in the same order in memory
    values = tensor.flatten().tolist()
    if tensor.is_floating_point():
        shortest = repr if tensor.dtype == torch.float64 else lambda value: str(np.float32(value))
        values = [float(shortest(value)) if math.isfinite(value) else str(value) for value in values]
    return {
        "dtype": bridge.DTYPE_NAMES[tensor.dtype],
        "sizes": list(tensor.shape),
        "strides": list(tensor.stride()),
        "values": [int(value) for value in values] if tensor.dtype == torch.bool else values,
    }


def write_vectors(family: str, items: Iterable[Check | Finding]) -> None:
    records = [
        vars(item) | {"inputs": [*map(encode, item.inputs)], "expected": [*map(encode, item.expected)]}
        for item in items
        if isinstance(item, Check)
    ]
    if records:
        lines = (json.dumps(record, separators=(",", ":")) + "\n" for record in records)
        (VECTORS / f"{family}.jsonl").write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/conform", description=__doc__)
    parser.add_argument("families", nargs="*", help="default: all")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the groups whose names match")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--write-vectors", action="store_true", help="record a few small cases for the test suite")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print("| Group | Results | Worst error | Its bound | |\n|---|--:|--:|--:|---|")
    failures = 0
    for name, family in families.load(conformance, arguments.families):
        torch.manual_seed(arguments.seed)
        items = family.checks(np.random.default_rng(arguments.seed), small=arguments.write_vectors)
        if arguments.write_vectors:
            write_vectors(name, items := list(items))
        failures += report(items, arguments.only)
    raise SystemExit(f"{failures} results are out of bounds" if failures else 0)


if __name__ == "__main__":
    main()
