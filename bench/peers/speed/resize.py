"""interpolate and its backward pass, beside PyTorch, ONNX Runtime, OpenCV and Pillow-SIMD."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np
import torch
from onnx import helper
from PIL import Image

from peers import onnx_peer, resizers
from peers.arrays import channels_last, log_uniform, pick, random_tensor, short_name
from peers.bridge import Call
from peers.case import Case, Peer
from peers.resizers import Options

# A peer's call, and the way from its result to an (N, C, spatial...) array.
Runner = tuple[Callable[[], Any], Callable[[Any], Any]]
ONNX_MODES = {"nearest": "nearest", "linear": "linear", "bilinear": "linear", "trilinear": "linear", "bicubic": "cubic"}


def is_interleaved(tensor: torch.Tensor) -> bool:
    return tensor.shape[1] > 1 and tensor.stride(1) == 1


def reads_other_pixels(tensor: torch.Tensor, options: Options) -> bool:
    """Whether PyTorch's kernels disagree here, so that the answer to check is its f32 one. See docs/resize.md."""
    return tensor.dtype == torch.float64 and str(options["mode"]).startswith("nearest")


def with_pytorch(tensor: torch.Tensor, options: Options, _threads: int) -> Runner | None:
    if tensor.dtype == torch.uint8 and options["mode"] in ("area", "linear", "trilinear"):
        return None
    if tensor.dtype in (torch.float16, torch.bfloat16) and options.get("antialias"):
        return lambda: resizers.pytorch(tensor.float(), options).to(tensor.dtype), lambda result: result
    if reads_other_pixels(tensor, options):
        return lambda: resizers.pytorch(tensor, options), lambda _: resizers.pytorch(tensor.float(), options)
    return lambda: resizers.pytorch(tensor, options), lambda result: result


def with_onnx(tensor: torch.Tensor, options: Options, threads: int) -> Runner | None:
    mode, interleaved = options["mode"], is_interleaved(tensor)
    stored = tensor.movedim(1, -1) if interleaved else tensor
    floats = tensor.dtype == torch.float32
    if mode not in ONNX_MODES or not stored.is_contiguous() or not (floats or tensor.dtype == torch.uint8):
        return None
    if mode != "nearest" and ((interleaved and mode != "bilinear") or (not floats and mode != "bilinear")):
        return None
    attributes = {"coordinate_transformation_mode": "align_corners" if options.get("align_corners") else "half_pixel"}
    if mode == "nearest":
        attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    antialiased = {"antialias": 1, "cubic_coeff_a": -0.5, "exclude_outside": 1} if options.get("antialias") else {}
    node = helper.make_node("Resize", ["x", "", "", "sizes"], ["y"], mode=ONNX_MODES[mode], **attributes, **antialiased)
    batch, channels = tensor.shape[:2]
    sizes = [batch, *options["size"], channels] if interleaved else [batch, channels, *options["size"]]
    with contextlib.suppress(Exception):  # it refuses some ranks and layouts only when run
        run = onnx_peer.bound_run([node], {"x": stored.numpy()}, {"sizes": np.array(sizes)}, threads)
        return run, lambda result: np.moveaxis(result, -1, 1) if interleaved else result
    return None


def images_of(tensor: torch.Tensor) -> list[np.ndarray]:
    """Interleaved samples, or else planes."""
    samples = tensor.movedim(1, -1) if is_interleaved(tensor) else tensor.flatten(0, 1)
    return list(samples.numpy())


def stacked(tensor: torch.Tensor, images: list[Any]) -> np.ndarray:
    stack = np.stack([np.asarray(image) for image in images])
    return np.moveaxis(stack, -1, 1) if is_interleaved(tensor) else stack.reshape(*tensor.shape[:2], *stack.shape[1:])


def with_opencv(tensor: torch.Tensor, options: Options, threads: int) -> Runner | None:
    mode, own = options["mode"], options.get("convention") == "kOpenCV"
    same_filter = mode in ("nearest", "bilinear", "bicubic") and not options.get("antialias")
    if tensor.dim() != 4 or options.get("align_corners") or not (own or same_filter):
        return None
    if tensor.dtype in (torch.float16, torch.bfloat16) or (is_interleaved(tensor) and tensor.shape[1] > 128):
        return None
    cv2.setNumThreads(threads)
    size, flag = options["size"][::-1], resizers.OPENCV_FLAGS[mode]
    with contextlib.suppress(cv2.error):
        pairs = [(image, cv2.resize(image, size, interpolation=flag)) for image in images_of(tensor)]
        return lambda: [cv2.resize(image, size, out, 0, 0, flag) for image, out in pairs], lambda r: stacked(tensor, r)
    return None


def with_pillow(tensor: torch.Tensor, options: Options, _threads: int) -> Runner | None:
    planar = not is_interleaved(tensor)
    fits = (tensor.dtype == torch.uint8 and (planar or tensor.shape[1] == 3)) or (
        tensor.dtype == torch.float32 and planar
    )
    if (
        not fits
        or options.get("align_corners")
        or not (options.get("antialias") or options.get("convention") == "kPillow")
    ):
        return None
    images = [Image.fromarray(image) for image in images_of(tensor)]
    size, kind = options["size"][::-1], resizers.PILLOW_FILTERS[options["mode"]]
    return lambda: [image.resize(size, kind) for image in images], lambda results: stacked(tensor, results)


PEERS = {"PyTorch": with_pytorch, "ONNX Runtime": with_onnx, "OpenCV": with_opencv, "Pillow-SIMD": with_pillow}
HOME = {"kPyTorch": "PyTorch", "kOpenCV": "OpenCV", "kPillow": "Pillow-SIMD"}


def tolerance(peer: str, tensor: torch.Tensor, options: Options) -> float:
    if options["mode"].startswith("nearest") and peer != HOME[options.get("convention", "kPyTorch")]:
        return math.inf  # at a tie another library reads the neighbouring pixel
    if tensor.dtype == torch.uint8:
        # OpenCV clips bicubic's overshoot only at the end; the others, between the passes too.
        overshoots = options["mode"] == "bicubic" and (peer == "OpenCV") != (options.get("convention") == "kOpenCV")
        return 64 if overshoots else 3
    # Libraries round an f32 coordinate differently, which shows on a long axis.
    rounds_alike = peer == "PyTorch" and not options["mode"].endswith("linear")
    drift = 0 if rounds_alike else 2**-21 * max(tensor.shape[2:])
    return drift + (0.05 if tensor.element_size() == 2 else 5e-3)


def forward(name: str, tensor: torch.Tensor, threads: int, **options: Any) -> Case:
    small = tensor[(slice(None), slice(None), *[slice(2)] * (tensor.dim() - 2))]
    small = channels_last(small) if is_interleaved(tensor) else small.contiguous()
    small_options = options | {"size": [3] * (tensor.dim() - 2)}
    other_area = options["mode"] == "area" and "convention" in options
    peers = []
    for peer, make in PEERS.items():
        runner = None if other_area and peer == "PyTorch" else make(tensor, options, threads)
        # PyTorch and ONNX Runtime take one Python call for any batch; the other two, one for each image.
        idle = runner and make(
            small if peer in ("OpenCV", "Pillow-SIMD") else small[:1, :2].clone(), small_options, threads
        )
        if runner:
            peers.append(Peer(peer, runner[0], idle and idle[0], runner[1], tolerance(peer, tensor, options)))
    return Case(name, Call("interpolate", [tensor], **options), peers)


def backward(name: str, tensor: torch.Tensor, **options: Any) -> Case:
    def gradient_of(leaf: torch.Tensor, size: list[int]) -> tuple[torch.Tensor, Callable[[], Any]]:
        with torch.enable_grad():
            result = resizers.pytorch(leaf.requires_grad_(), options | {"size": size})
        gradient = torch.rand_like(result)
        if options["mode"] == "area" and leaf.dim() == 3:  # whose last step is a view, and no kernel
            return gradient, lambda: torch.autograd.grad(result, leaf, gradient, retain_graph=True)[0]
        return gradient, lambda: result.grad_fn(gradient)  # the kernel, without the autograd engine

    gradient, run = gradient_of(tensor.clone(), options["size"])
    _, idle = gradient_of(torch.zeros([1] * tensor.dim(), dtype=tensor.dtype), [2] * (tensor.dim() - 2))
    call = Call("interpolate_backward", [gradient], input_sizes=list(tensor.shape), **options)
    peer = Peer("PyTorch", run, idle, tolerance=1e-3 * max(1, gradient.numel() / tensor.numel()))
    if reads_other_pixels(tensor, options):
        with torch.enable_grad():
            in_f32 = resizers.pytorch(tensor.float().requires_grad_(), options)
        peer.answer = lambda _: in_f32.grad_fn(gradient.float())
    return Case(name, call, [peer])


def listed(threads: int) -> Iterator[Case]:
    rng = np.random.default_rng(0)

    def floats(*sizes: int) -> torch.Tensor:
        return random_tensor(rng, sizes)

    def rgb(height: int, width: int) -> torch.Tensor:
        return channels_last(random_tensor(rng, (1, 3, height, width), torch.uint8))

    unet: Options = {"mode": "bilinear", "size": [128, 128]}
    yield forward("fpn_nearest", floats(1, 256, 40, 40), threads, mode="nearest", size=[80, 80])
    yield forward("unet_bilinear", floats(1, 64, 64, 64), threads, **unet)
    yield forward("unet_bilinear_nhwc", channels_last(floats(1, 64, 64, 64)), threads, **unet)
    yield backward("unet_backward", floats(1, 64, 64, 64), **unet)
    yield forward(
        "logits_bilinear", floats(1, 21, 65, 65), threads, mode="bilinear", size=[513, 513], align_corners=True
    )
    yield forward("posembed_bicubic", floats(1, 384, 37, 37), threads, mode="bicubic", size=[16, 16])
    yield forward("sr_bicubic", floats(1, 3, 270, 480), threads, mode="bicubic", size=[1080, 1920])
    yield forward("audio_linear", floats(1, 80, 1000), threads, mode="linear", size=[4000])
    yield forward("volume_trilinear", floats(1, 16, 32, 32, 32), threads, mode="trilinear", size=[64, 64, 64])
    yield forward("tiny_bilinear", floats(1, 3, 32, 32), threads, mode="bilinear", size=[64, 64])
    yield forward("photo_bilinear_aa", rgb(1080, 1920), threads, mode="bilinear", size=[256, 455], antialias=True)
    yield forward("photo_bicubic_aa", rgb(375, 500), threads, mode="bicubic", size=[224, 298], antialias=True)
    yield forward("video_bilinear", rgb(1080, 1920), threads, mode="bilinear", size=[384, 640])
    yield forward("video_bicubic", rgb(720, 1280), threads, mode="bicubic", size=[1080, 1920])


def draw_options(rng: np.random.Generator, axes: int, dtype: torch.dtype) -> Options:
    if axes != 2:
        filtered = ["linear" if axes == 1 else "trilinear"] * 2 + ["area"]
        return {"mode": pick(rng, ["nearest"] + filtered * (dtype != torch.uint8))}
    choices: list[Options] = [
        {"mode": mode} for mode in ("nearest", "nearest-exact", "bilinear", "bilinear", "bicubic")
    ]
    choices += [{"mode": mode, "antialias": True} for mode in ("bilinear", "bicubic", "lanczos")]
    choices += [{"mode": "bilinear", "align_corners": True}]
    if dtype == torch.uint8:
        choices += [{"mode": mode, "convention": "kOpenCV"} for mode in ("bilinear", "bicubic")]
        choices += [{"mode": mode, "convention": "kPillow", "antialias": True} for mode in ("bilinear", "bicubic")]
    else:
        choices += [{"mode": "area"}]
    return dict(pick(rng, choices))


def drawn(rng: np.random.Generator, threads: int) -> Case:
    dtype = pick(rng, [torch.float32] * 5 + [torch.uint8] * 4 + [torch.float64, torch.float16, torch.bfloat16])
    axes = pick(rng, [1, 2, 2, 2, 2, 2, 2, 3])
    options = draw_options(rng, axes, dtype)
    channels = pick(
        rng, [1, 3, 3, 3, 4] if dtype == torch.uint8 else [1, 3, log_uniform(rng, 2, 300), log_uniform(rng, 2, 300)]
    )
    batch = pick(rng, [1, 1, log_uniform(rng, 1, 64)])
    side = max(8, (log_uniform(rng, 10_000, 10_000_000) / batch / channels) ** (1 / axes))
    larger = [round(side * rng.uniform(0.7, 1.4)) for _ in range(axes)]
    ratio = math.exp(rng.uniform(0.05, math.log(6)))
    smaller = [max(2, round(size / ratio * rng.uniform(0.9, 1.1))) for size in larger]
    before, options["size"] = pick(rng, [(larger, smaller), (smaller, larger)])

    layout = pick(rng, ["planar", "interleaved"] * 4 + ["cropped", "stepped"])
    step = 2 if layout == "stepped" else 1
    tensor = random_tensor(rng, (batch, channels, *before[:-1], step * before[-1] + 3 * (layout == "cropped")), dtype)
    tensor = channels_last(tensor) if layout == "interleaved" else tensor[..., : step * before[-1] : step]
    name = f"{short_name(dtype)} {layout} {tuple(tensor.shape)} {' '.join(f'{k}={v}' for k, v in options.items())}"
    if dtype in (torch.float32, torch.float64) and rng.random() < 0.15:
        return backward(f"backward {name}", tensor, **options)
    return forward(name, tensor, threads, **options)
