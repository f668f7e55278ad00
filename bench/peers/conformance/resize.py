"""interpolate and its backward pass, against PyTorch, Pillow, OpenCV and TensorFlow."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
import torch

from peers import resizers
from peers.arrays import channels_last, log_uniform, pick, random_tensor, scrambled, short_name
from peers.bridge import Call
from peers.check import Check, Finding
from peers.resizers import Options

PYTORCH_MODES = {
    "nearest": (1, 2, 3),
    "nearest-exact": (1, 2, 3),
    "area": (1, 2, 3),
    "linear": (1,),
    "bilinear": (2,),
    "bicubic": (2,),
    "lanczos": (2,),
    "trilinear": (3,),
}
FLOATS = [torch.float32, torch.float32, torch.float64, torch.float16, torch.bfloat16]
PILLOWS = {"kPillow": resizers.pillow, "kPillow12": resizers.pillow_12}
PRIMES = [2, 3, 5, 7, 13, 31, 61, 97, 127]
# Height and width, before and after: 4K both ways, and rows too long for 16-bit indices.
LARGE = [
    ((2160, 3840), (270, 481)),
    ((359, 641), (2160, 3840)),
    ((5, 40_009), (3, 33_013)),
    ((3, 33_013), (4, 70_001)),
    ((4, 50_021), (2, 97)),
    ((40_009, 3), (211, 7)),
]


def draw_shape(rng: np.random.Generator, axes: int, small: bool) -> tuple[list[int], list[int]]:
    """The input's sizes, and the result's spatial ones."""
    if not small and axes == 2 and rng.random() < 0.04:
        before, after = pick(rng, LARGE)
        return [1, pick(rng, [1, 3]), *before], list(after)
    if not small and axes == 1 and rng.random() < 0.1:
        return [1, pick(rng, [1, 2, 9]), log_uniform(rng, 3000, 400_000)], [log_uniform(rng, 3000, 400_000)]
    highest = (13, 7, 4)[axes - 1] if small else (3000, 200, 30)[axes - 1]

    def size() -> int:
        return (
            pick(rng, PRIMES[:4] if highest < 127 else PRIMES) if rng.random() < 0.2 else log_uniform(rng, 1, highest)
        )

    leading = [1, pick(rng, [1, 2])] if small else [pick(rng, [1, 1, 2]), pick(rng, [1, 2, 3, 3, 4, 5, 8, 19])]
    spatial = [size() for _ in range(axes)]
    return leading + spatial, [before if rng.random() < 0.1 else size() for before in spatial]


def in_any_layout(rng: np.random.Generator, tensor: torch.Tensor) -> torch.Tensor:
    layout = rng.random()
    return tensor if layout < 0.4 else channels_last(tensor) if layout < 0.8 else scrambled(rng, tensor)


def draw_pytorch(rng: np.random.Generator, small: bool) -> tuple[list[int], Options]:
    mode = pick(rng, [*PYTORCH_MODES, "bilinear", "bicubic"])
    sizes, size = draw_shape(rng, pick(rng, PYTORCH_MODES[mode]), small)
    options: Options = {"mode": mode}
    if rng.random() < 0.3:
        options["scale_factor"] = [(m + rng.uniform(0.01, 0.99)) / n for n, m in zip(sizes[2:], size, strict=True)]
        options["recompute_scale_factor"] = bool(rng.random() < 0.3)
    else:
        options["size"] = size
    options["antialias"] = mode == "lanczos" or (mode in ("bilinear", "bicubic") and bool(rng.random() < 0.5))
    options["align_corners"] = (mode.endswith("linear") or mode == "bicubic") and bool(rng.random() < 0.3)
    return sizes, options


def nearest_indices(inputs: int, options: Options, axis: int) -> torch.Tensor:
    """PyTorch's kernels disagree; this takes, for each mode, the one whose formula tenon follows."""
    key = "size" if "size" in options else "scale_factor"
    ramp = torch.arange(inputs, dtype=torch.float32).view(1, 1, -1)
    if options["mode"] == "nearest":
        read = resizers.pytorch(ramp, options | {key: [options[key][axis]]})[0, 0].long()
    else:
        image = channels_last(ramp.expand(1, 4, 2, inputs))
        read = resizers.pytorch(image, options | {key: [2, options[key][axis]]})[0, 0, 0].long()
    return torch.arange(inputs) if len(read) == inputs else read


def fused_linear(tensor: torch.Tensor, options: Options) -> torch.Tensor:
    """Of PyTorch's two kernels, the one that rounds a coordinate once. It takes four interleaved channels or more."""
    if tensor.dim() == 3:
        key = "size" if "size" in options else "scale_factor"
        return fused_linear(tensor[:, :, None], options | {"mode": "bilinear", key: [1, *options[key]]})[:, :, 0]
    channels = tensor.shape[1]
    return resizers.pytorch(channels_last(torch.cat([tensor] * math.ceil(4 / channels), 1)), options)[:, :channels]


def pytorch_forward(tensor: torch.Tensor, options: Options) -> torch.Tensor:
    """PyTorch's answer, along a route that avoids the faults that docs/resize.md lists."""
    if options["mode"].startswith("nearest"):
        for axis, inputs in enumerate(tensor.shape[2:]):
            tensor = tensor.index_select(2 + axis, nearest_indices(inputs, options, axis))
        return tensor
    if tensor.dtype == torch.float32 and options["mode"].endswith("linear") and not options["antialias"]:
        return fused_linear(tensor, options)
    if tensor.dim() != 4 or not (options["antialias"] or tensor.dtype == torch.uint8):
        return resizers.pytorch(tensor, options)

    before = list(tensor.shape[2:])
    key = "size" if "size" in options else "scale_factor"
    unchanged = before if key == "size" else [1, 1]
    after = options.get("size") or [int(n * factor) for n, factor in zip(before, options[key], strict=True)]
    # The forward pass copies an axis that keeps its size, but the backward pass would still apply its factor.
    height, width = (unchanged[i] if before[i] == after[i] else options[key][i] for i in range(2))
    if after[1] > 1:
        return resizers.pytorch(tensor, options | {key: [height, width]})
    # It fails on a result one pixel wide, so make its two passes apart, on rows that are doubled and then halved.
    for entry in (width, height):
        rows = tensor.repeat_interleave(2, dim=2).clone(memory_format=torch.contiguous_format)
        tensor = resizers.pytorch(rows, options | {key: [rows.shape[2] if key == "size" else 1, entry]})[:, :, ::2].mT
    return tensor


def float_bound(dtype: torch.dtype, mode: str, expected: torch.Tensor, largest_input: float = 1) -> float:
    if dtype == torch.float64:
        return 1e-12 * largest_input
    bound = (2e-5 if mode == "area" else 3e-6) * largest_input
    if dtype == torch.float32:
        return bound
    # Rounded once, so a sum that differs in its last f32 bits may land on the neighbouring value.
    return bound + torch.finfo(dtype).eps * 2 ** math.floor(math.log2(max(float(expected.abs().max()), 1e-3)))


def pytorch_check(rng: np.random.Generator, small: bool) -> Check:
    sizes, options = draw_pytorch(rng, small)
    mode, dtype = options["mode"], pick(rng, [*FLOATS, torch.uint8, torch.uint8, torch.uint8])
    tensor = random_tensor(rng, sizes, dtype)
    if mode.startswith("nearest") or (dtype == torch.uint8 and mode in ("bilinear", "bicubic", "lanczos")):
        expected, bound = pytorch_forward(tensor, options), 0.0
    elif dtype == torch.uint8:
        expected, bound = pytorch_forward(tensor.double(), options).round().to(dtype), 1
    else:
        # PyTorch's own f32 sums drift by more than the bound where they are thousands of terms long.
        wide = dtype == torch.float64 or mode == "area"
        expected = pytorch_forward(tensor.to(torch.float64 if wide else torch.float32), options).to(dtype)
        bound = float_bound(dtype, mode, expected)
    group = f"interpolate kPyTorch {mode}{' antialiased' * options['antialias']} {short_name(dtype)}"
    return Check(
        group,
        "interpolate",
        [in_any_layout(rng, tensor)],
        options | {"out": pick(rng, [False, True])},
        [expected],
        [bound],
    )


def transposed_bicubic(gradient: torch.Tensor, sizes: list[int], options: Options) -> torch.Tensor:
    """The transpose of PyTorch's f32 forward pass; its own backward pass rounds the coordinates differently."""
    key = "size" if "size" in options else "scale_factor"
    for axis in (1, 0):
        inputs = sizes[2 + axis]
        impulses = torch.eye(inputs).view(inputs, 1, 1, inputs)
        matrix = resizers.pytorch(impulses, options | {key: [1, options[key][axis]]}).view(inputs, -1)
        gradient = (gradient.double() @ matrix.double().T).mT
    return gradient


def backward_check(rng: np.random.Generator, small: bool) -> Check:
    sizes, options = draw_pytorch(rng, small)
    plain_bicubic = options["mode"] == "bicubic" and not options["antialias"]
    dtype = torch.float64 if plain_bicubic and max(sizes) > 4000 else pick(rng, FLOATS)
    wide = dtype == torch.float64 or options["mode"] in ("area", "nearest", "nearest-exact")
    leaf = torch.zeros(sizes, dtype=torch.float64 if wide else torch.float32, requires_grad=True)
    result = pytorch_forward(leaf, options)
    gradient = random_tensor(rng, result.shape, dtype)
    (expected,) = torch.autograd.grad(result, leaf, gradient.to(leaf.dtype), retain_graph=True)
    if plain_bicubic and not wide:
        expected = transposed_bicubic(gradient, sizes, options)
    # Many outputs may add up in one input, and the rounding grows with them.
    (weight,) = torch.autograd.grad(result, leaf, torch.ones_like(result))
    bound = float_bound(dtype, options["mode"], expected, max(1, float(weight.abs().max())))
    inputs, group = [in_any_layout(rng, gradient)], f"interpolate_backward {short_name(dtype)}"
    return Check(group, "interpolate_backward", inputs, options | {"input_sizes": sizes}, [expected.to(dtype)], [bound])


def spread_of_nan(rng: np.random.Generator) -> Finding:
    sizes, options = draw_pytorch(rng, small=False)
    tensor = random_tensor(rng, sizes)
    tensor.view(-1)[rng.integers(tensor.numel(), size=3)] = torch.tensor([math.nan, math.inf, -math.inf])
    (result,) = Call("interpolate", [in_any_layout(rng, tensor)], **options).run()
    strays = int((pytorch_forward(tensor, options).isfinite() & ~result.isfinite()).sum())
    return Finding("interpolate: outputs that are finite only in PyTorch", strays, detail=f"{sizes} {options}")


def unfused_linear_check(rng: np.random.Generator) -> Check:
    """PyTorch's other kernel can place an output one step of an f32 coordinate away."""
    sizes, size = draw_shape(rng, axes := pick(rng, [1, 2, 3]), small=False)
    tensor, options = random_tensor(rng, sizes), {"mode": ["linear", "bilinear", "trilinear"][axes - 1], "size": size}
    bound = 3e-6 + 2 * float(np.spacing(np.array(sizes[2:], np.float32)).sum())
    group = "interpolate kPyTorch linear modes f32, beside the kernel that rounds twice"
    return Check(group, "interpolate", [tensor], options, [resizers.pytorch(tensor, options)], [bound])


def inter_area_check(rng: np.random.Generator) -> Check:
    sizes, size = draw_shape(rng, 2, small=False)
    tensor, options = random_tensor(rng, sizes), {"convention": "kOpenCV", "mode": "area", "size": size}
    expected = resizers.pytorch(tensor, options | {"mode": "inter-area"})
    return Check("interpolate as PyTorch's inter-area f32", "interpolate", [tensor], options, [expected], [2e-5])


def convention_check(rng: np.random.Generator, convention: str, small: bool) -> Check:
    sizes, size = draw_shape(rng, 2, small)
    dtype = pick(rng, [torch.uint8, torch.float32])
    tensor = random_tensor(rng, sizes, dtype)
    span = 255 if dtype == torch.uint8 else 2
    options: Options = {"convention": convention, "size": size}
    if convention in PILLOWS:
        options["mode"] = pick(rng, list(resizers.PILLOW_FILTERS))
        expected, bound = PILLOWS[convention](tensor, options), 0 if dtype == torch.uint8 else 1e-6
    elif convention == "kOpenCV":
        options["mode"] = pick(rng, list(resizers.OPENCV_FLAGS))
        if rng.random() < 0.3:
            del options["size"]
            options["scale_factor"] = [(m + rng.uniform(-0.4, 0.4)) / n for n, m in zip(sizes[2:], size, strict=True)]
        cv2.ipp.setUseIPP(False)
        expected, bound = resizers.opencv(tensor, options), 1 if dtype == torch.uint8 else 1e-5 * span
    else:
        version_1 = convention == "kTensorFlowV1"
        modes = ["nearest", "bilinear", "bicubic", "area"] if version_1 else list(resizers.TENSORFLOW_METHODS)
        options |= {"mode": pick(rng, modes), "align_corners" if version_1 else "antialias": bool(rng.random() < 0.5)}
        expected, bound = resizers.tensorflow(tensor, options), 1e-4 * span
    group = f"interpolate {convention} {options['mode']} {short_name(dtype)}"
    exact = options["mode"].startswith("nearest")
    return Check(group, "interpolate", [in_any_layout(rng, tensor)], options, [expected], [0 if exact else bound])


def checks(rng: np.random.Generator, small: bool) -> Iterator[Check | Finding]:
    for _ in range(90 if small else 3000):
        yield pytorch_check(rng, small)
    for _ in range(20 if small else 600):
        yield backward_check(rng, small)
    for _ in range(0 if small else 500):
        yield spread_of_nan(rng)
    for _ in range(0 if small else 100):
        yield unfused_linear_check(rng)
        yield inter_area_check(rng)
    for convention in ("kPillow", "kOpenCV", "kTensorFlow", "kTensorFlowV1", "kPillow12"):
        for _ in range(35 if small else 600):
            yield convention_check(rng, convention, small)
