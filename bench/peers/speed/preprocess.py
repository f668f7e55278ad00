"""preprocess, beside its steps in PyTorch, in OpenCV and NumPy, and in Pillow-SIMD and NumPy."""

from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image

from peers.arrays import log_uniform, pick
from peers.bridge import Call
from peers.case import Case, Peer

MEAN, STDDEV = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
SCALE, SHIFT = (1 / 255 / STDDEV).reshape(3, 1, 1), (-MEAN / STDDEV).reshape(3, 1, 1)


def runners(photo: np.ndarray, edge: int, crop: int, mode: str, antialias: bool) -> dict[str, Callable[[], Any]]:
    height, width = (edge * side // min(photo.shape[:2]) for side in photo.shape[:2])
    top, left = round((height - crop) / 2), round((width - crop) / 2)
    out = np.empty((1, 3, crop, crop), np.float32)
    tensor, image = torch.from_numpy(photo)[None].permute(0, 3, 1, 2), Image.fromarray(photo)
    tensor_out, scale, shift = map(torch.from_numpy, (out, SCALE, SHIFT))

    def with_pytorch() -> torch.Tensor:
        resized = torch.nn.functional.interpolate(tensor, (height, width), mode=mode, antialias=antialias)
        return tensor_out.copy_(resized[:, :, top : top + crop, left : left + crop]).mul_(scale).add_(shift)

    def finish(pixels: np.ndarray) -> np.ndarray:
        out[0] = pixels.transpose(2, 0, 1)
        return np.add(np.multiply(out, SCALE, out=out), SHIFT, out=out)

    def with_opencv() -> np.ndarray:
        return finish(cv2.resize(photo, (width, height))[top : top + crop, left : left + crop])

    def with_pillow() -> np.ndarray:
        resized = image.resize((width, height), Image.Resampling[mode.upper()])
        return finish(np.asarray(resized.crop((left, top, left + crop, top + crop))))

    other = {"Pillow-SIMD and NumPy": with_pillow} if antialias else {"OpenCV and NumPy": with_opencv}
    return {"PyTorch": with_pytorch} | other


def case(name: str, size: tuple[int, int], edge: int, crop: int, mode: str, antialias: bool, threads: int) -> Case:
    cv2.setNumThreads(threads)
    photo = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
    idle = runners(photo[:3, :3].copy(), 2, 2, mode, antialias)
    two_levels = 2.01 * float(SCALE.max())
    peers = [
        Peer(peer, run, idle[peer], tolerance=1e-5 if peer == "PyTorch" else two_levels)
        for peer, run in runners(photo, edge, crop, mode, antialias).items()
    ]
    colours = {"mean": MEAN.tolist(), "stddev": STDDEV.tolist()}
    call = Call("preprocess", [photo], shortest_edge=edge, crop=[crop], mode=mode, antialias=antialias, **colours)
    return Case(name, call, peers, group="reorder, preprocess")


def listed(threads: int) -> Iterator[Case]:
    yield case("imagenet_preprocess", (1080, 1920), 256, 224, "bilinear", True, threads)


def drawn(rng: np.random.Generator, threads: int) -> Case:
    height = log_uniform(rng, 64, 2400)
    size, edge = (height, round(height * rng.uniform(0.6, 1.8))), log_uniform(rng, 96, 640)
    crop = pick(rng, [edge, edge * 7 // 8])
    mode, antialias = pick(rng, [("bilinear", True), ("bicubic", True), ("bilinear", False)])
    name = f"preprocess {size} to {edge}, crop {crop}, {mode}{', antialiased' * antialias}"
    return case(name, size, edge, crop, mode, antialias, threads)
