"""Each library's resize, behind tenon's options, on (N, C, spatial...) tensors."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image

Options = dict[str, Any]

PILLOW_FILTERS = {
    "nearest": Image.Resampling.NEAREST,
    "nearest-exact": Image.Resampling.NEAREST,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "lanczos": Image.Resampling.LANCZOS,
    "area": Image.Resampling.BOX,
}
OPENCV_FLAGS = {
    "nearest": cv2.INTER_NEAREST,
    "nearest-exact": cv2.INTER_NEAREST_EXACT,
    "bilinear": cv2.INTER_LINEAR,
    "bicubic": cv2.INTER_CUBIC,
    "area": cv2.INTER_AREA,
}
TENSORFLOW_METHODS = {
    "nearest": "nearest",
    "nearest-exact": "nearest",
    "bilinear": "bilinear",
    "bicubic": "bicubic",
    "area": "area",
    "lanczos": "lanczos3",
}


def pytorch(tensor: torch.Tensor, options: Options) -> torch.Tensor:
    keys = ("size", "scale_factor", "mode", "align_corners", "recompute_scale_factor", "antialias")
    return torch.nn.functional.interpolate(tensor, **{key: options[key] for key in keys if options.get(key)})


def by_plane(tensor: torch.Tensor, resize: Callable[[np.ndarray], np.ndarray]) -> torch.Tensor:
    planes = [resize(plane) for plane in tensor.flatten(0, 1).contiguous().numpy()]
    return torch.from_numpy(np.stack(planes)).unflatten(0, tensor.shape[:2])


def pillow(tensor: torch.Tensor, options: Options) -> torch.Tensor:
    size, kind = options["size"][::-1], PILLOW_FILTERS[options["mode"]]
    return by_plane(tensor, lambda plane: np.asarray(Image.fromarray(plane).resize(size, kind)))


def pillow_12(tensor: torch.Tensor, options: Options) -> torch.Tensor:
    """Its passes are Pillow 13's, in another order."""
    (height, width), (new_height, new_width) = tensor.shape[2:], options["size"]
    halfway = [new_height, width] if height > max(new_height, 100 * width) else [height, new_width]
    return pillow(pillow(tensor, options | {"size": halfway}), options)


def opencv(tensor: torch.Tensor, options: Options) -> torch.Tensor:
    size, (fy, fx) = options.get("size"), options.get("scale_factor", (0, 0))
    flag = OPENCV_FLAGS[options["mode"]]
    return by_plane(tensor, lambda plane: cv2.resize(plane, size and size[::-1], fx=fx, fy=fy, interpolation=flag))


def tensorflow(tensor: torch.Tensor, options: Options) -> torch.Tensor:
    import tensorflow as tf  # takes seconds, and only this peer needs it

    images, method = tensor.movedim(1, -1).numpy(), TENSORFLOW_METHODS[options["mode"]]
    if options["convention"] == "kTensorFlow":
        result = tf.image.resize(images, options["size"], method, antialias=options.get("antialias", False))
    else:
        # The op itself: the Python wrapper returns an image of the right size unconverted.
        operator = getattr(tf.raw_ops, "ResizeNearestNeighbor" if method == "nearest" else f"Resize{method.title()}")
        result = operator(images=images, size=options["size"], align_corners=options.get("align_corners", False))
    return torch.from_numpy(result.numpy()).movedim(-1, 1)
