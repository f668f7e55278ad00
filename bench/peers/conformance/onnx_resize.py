"""The Resize cases of ONNX's own test suite, read from the onnx package, wherever tenon has the option."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import helper
from onnx.backend.test.case import node as onnx_cases

from peers.check import Check
from peers.resizers import Options

DEFAULTS = {
    "mode": "nearest",
    "coordinate_transformation_mode": "half_pixel",
    "nearest_mode": "round_prefer_floor",
    "cubic_coeff_a": -0.75,
    "exclude_outside": 0,
    "antialias": 0,
    "keep_aspect_ratio_policy": "stretch",
    "axes": [0, 1, 2, 3],
}
V1: Options = {"convention": "kTensorFlowV1"}
NEAREST: dict[tuple[str, str], Options] = {
    ("asymmetric", "floor"): {"mode": "nearest"},
    ("half_pixel", "round_prefer_ceil"): {"mode": "nearest-exact"},
    ("align_corners", "round_prefer_ceil"): {"mode": "nearest", "align_corners": True} | V1,
}
COORDINATES: dict[str, Options] = {"half_pixel": {}, "align_corners": {"align_corners": True}, "asymmetric": V1}


def translate(attributes: dict[str, Any], before: np.ndarray, scales: np.ndarray) -> Options | str:
    """tenon's options, or what it lacks."""
    coordinates, mode = attributes["coordinate_transformation_mode"], attributes["mode"]
    if attributes["keep_aspect_ratio_policy"] != "stretch":
        return "keep_aspect_ratio_policy"
    if coordinates not in COORDINATES:
        return coordinates
    if mode == "nearest":
        rounding = attributes["nearest_mode"]
        return NEAREST.get((coordinates, rounding), f"nearest with {coordinates} and {rounding}")
    if attributes["antialias"]:
        return "antialiasing that repeats the edge"
    if coordinates == "align_corners" and not np.allclose(before * scales, np.round(before * scales)):
        return "align_corners to a fractional size"
    options = {"mode": f"bi{mode}"} | COORDINATES[coordinates]
    if attributes["exclude_outside"]:
        # When nothing shrinks, antialiasing is just that kernel and that edge rule.
        fits = attributes["cubic_coeff_a"] == -0.5 and min(scales) >= 1
        return options | {"antialias": True} if fits else "a = -0.5 with a remembered factor and no antialiasing"
    return options


def checks(rng: np.random.Generator, small: bool) -> Iterator[Check]:
    if small:
        return  # the cases are ONNX's, and stay in its package
    with np.errstate(all="ignore"):  # collecting runs every operator's cases
        cases = onnx_cases.collect_testcases("Resize")
    for case in cases:
        (node,) = case.model.graph.node
        given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        attributes = DEFAULTS | {k: v.decode() if isinstance(v, bytes) else v for k, v in given.items()}
        arrays, (expected,) = case.data_sets[0]
        inputs = dict(zip(filter(None, node.input), arrays, strict=True))
        before = np.array(inputs["X"].shape)
        scales = np.array(expected.shape) / before
        target: Options = {"size": list(expected.shape[2:])}
        if "scales" in inputs:
            scales[attributes["axes"]] = inputs["scales"]
            target = {"scale_factor": scales[2:].tolist()}
        options = translate(attributes, before, scales)
        if isinstance(options, str):
            print(f"{case.name} needs {options}", file=sys.stderr)
            continue
        bound = case.atol + case.rtol * float(np.abs(expected).min())
        yield Check("ONNX's Resize cases", "interpolate", [inputs["X"]], options | target, [expected], [bound])
