"""preprocess, against torchvision, Hugging Face, Ultralytics and Keras, on scikit-image's photographs."""

import os
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import skimage.data
import torch
from PIL import Image
from torchvision.transforms import v2

from peers.check import Check
from peers.resizers import Options

IMAGENET = {"mean": [0.485, 0.456, 0.406], "stddev": [0.229, 0.224, 0.225]}


def photographs(rng: np.random.Generator, small: bool) -> Iterator[np.ndarray]:
    if small:
        yield rng.integers(256, size=(13, 22, 3), dtype=np.uint8)
        return
    for name in ("astronaut", "chelsea", "coffee", "rocket", "hubble_deep_field", "retina"):
        photo = getattr(skimage.data, name)()
        yield photo
        for _ in range(3):
            yield np.ascontiguousarray(photo[rng.integers(200) :, rng.integers(200) :])


def check(group: str, photo: np.ndarray, expected: torch.Tensor, tolerance: float = 1e-6, **options: Any) -> Check:
    largest = float(expected.abs().max())
    bound = tolerance * largest + float(np.spacing(np.float32(largest)))
    return Check(f"preprocess, {group}", "preprocess", [photo], options, [expected[None]], [bound])


def torchvision_checks(photo: np.ndarray, edge: int, crop: int) -> Iterator[Check]:
    finish = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(IMAGENET["mean"], IMAGENET["stddev"])]
    steps = v2.Compose([v2.Resize(edge), v2.CenterCrop(crop), *finish])
    options: Options = {"shortest_edge": edge, "crop": [crop], **IMAGENET}
    yield check("torchvision on tensors", photo, steps(torch.from_numpy(photo).permute(2, 0, 1)), **options)
    yield check("torchvision on PIL images", photo, steps(Image.fromarray(photo)), convention="kPillow", **options)
    size = [crop // 2, edge]  # so flat that Pillow shrinks the height of many photographs first
    squashed = v2.Compose([v2.Resize(size), *finish])(Image.fromarray(photo))
    options = {"size": size, **IMAGENET}
    yield check("torchvision on PIL images", photo, squashed, convention="kPillow", **options)


def clip_checks(photo: np.ndarray, edge: int, crop: int) -> Iterator[Check]:
    import transformers

    sizes = {"size": {"shortest_edge": edge}, "crop_size": {"height": crop, "width": crop}}
    for name, convention in (("CLIPImageProcessor", "kPyTorch"), ("CLIPImageProcessorPil", "kPillow")):
        if crop > edge and convention == "kPyTorch":
            continue  # the two back ends pad an odd deficit differently, and kDown follows the one on Pillow
        processor = getattr(transformers, name)(**sizes)
        expected = processor(Image.fromarray(photo), return_tensors="pt")["pixel_values"][0]
        geometry: Options = {"shortest_edge": edge, "crop": [crop], "crop_rounding": "kDown"}
        colours: Options = {"mean": list(processor.image_mean), "stddev": list(processor.image_std)}
        yield check(name, photo, expected, mode="bicubic", convention=convention, **geometry, **colours)


def letterbox_checks(photo: np.ndarray, box: int, stride: int) -> Iterator[Check]:
    with tempfile.TemporaryDirectory() as settings:
        os.environ |= {"YOLO_CONFIG_DIR": settings, "YOLO_OFFLINE": "true", "YOLO_VERBOSE": "false"}
        from ultralytics.data.augment import LetterBox

    for auto in (False, True):
        boxed = LetterBox((box, box), auto=auto, stride=stride)(image=photo)
        expected = torch.from_numpy(boxed[..., ::-1].copy()).permute(2, 0, 1) / 255
        options: Options = {"letterbox": [box], "pad_multiple": stride * auto, "pad_value": 114, "swap_red_blue": True}
        one_level = 1 / 255 / float(expected.max())  # kOpenCV's own bound for uint8
        yield check("Ultralytics' letterbox", photo, expected, one_level + 1e-6, convention="kOpenCV", **options)


def keras_checks(photo: np.ndarray, size: int) -> Iterator[Check]:
    import keras

    layers = keras.Sequential([keras.layers.Resizing(size, size), keras.layers.Rescaling(1 / 255)])
    expected = torch.from_numpy(layers(photo[None].astype(np.float32)).numpy()[0])
    yield check("Keras' Resizing", photo, expected, 1e-4, size=[size], convention="kTensorFlow", output_order="kNHWC")


def checks(rng: np.random.Generator, small: bool) -> Iterator[Check]:
    for photo in photographs(rng, small):
        # The last pair crops more than there is.
        for edge, crop in [(9, 6), (5, 8)] if small else [(256, 224), (224, 224), (201, 224)]:
            yield from torchvision_checks(photo, edge, crop)
            yield from clip_checks(photo, edge, crop)
        yield from letterbox_checks(photo, *((12, 4) if small else (640, 32)))
        yield from keras_checks(photo, 7 if small else 224)
