"""One kind of case for each operator. Inputs are made on PyTorch's default device, and tenon borrows them there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.nn import functional
from torch.nn.utils import rnn

from peers.arrays import channels_last, short_name
from peers.bridge import DTYPE_NAMES, Call

MEAN, STDDEV = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
QUANT_STEP = 1 / 64


@dataclass
class Case:
    family: str
    name: str
    call: Call
    # PyTorch's call, whose answer is like tenon's first result.
    peer: Callable[[], torch.Tensor]
    tolerance: float
    # The least that must be read; None where arithmetic is the limit.
    read_bytes: int | None


def noise(sizes: Sequence[int], dtype: torch.dtype = torch.float32) -> torch.Tensor:
    if dtype.is_floating_point:
        return (torch.rand(sizes) * 2 - 1).to(dtype)
    return torch.randint(256, sizes, dtype=dtype)


def rgb(batch: int, height: int, width: int) -> torch.Tensor:
    return channels_last(noise([batch, 3, height, width], torch.uint8))


def describe(tensor: torch.Tensor) -> str:
    layout = "" if tensor.is_contiguous() else " channels-last" if tensor.stride(1) == 1 else " strided"
    return f"{short_name(tensor.dtype)} {tuple(tensor.shape)}{layout}"


def describe_resize(options: dict[str, Any]) -> str:
    return " ".join([options["mode"], *(name for name, value in options.items() if value is True)])


def reorder(tensor: torch.Tensor, target: str) -> Case:
    source, axes = ("kNCHW", (0, 2, 3, 1)) if target == "kNHWC" else ("kNHWC", (0, 3, 1, 2))
    call = Call("reorder", [tensor], source=source, target=target)
    name = f"{describe(tensor)} to {target[1:]}"
    return Case("layout", name, call, lambda: tensor.permute(axes).contiguous(), 0, tensor.nbytes)


def convert(tensor: torch.Tensor, dtype: torch.dtype) -> Case:
    call = Call("clone", [tensor]) if dtype == tensor.dtype else Call("to", [tensor], dtype=DTYPE_NAMES[dtype])
    name = f"{describe(tensor)} to {short_name(dtype)}"
    return Case("copies", name, call, lambda: tensor.to(dtype, copy=True), 0, tensor.nbytes)


def resize(tensor: torch.Tensor, **options: Any) -> Case:
    def through_floats() -> torch.Tensor:
        result: torch.Tensor = functional.interpolate(tensor.float(), **options)
        return result.round_().clamp_(0, 255).byte()

    peer: Callable[[], torch.Tensor] = partial(functional.interpolate, tensor, **options)
    tolerance = 0.05 if tensor.element_size() == 2 else 5e-3
    if tensor.dtype == torch.uint8 and not options["mode"].startswith("nearest"):
        # PyTorch's GPU has no uint8 filter. Its CPU's, which tenon follows, clips an overshoot between the passes.
        peer, tolerance = through_floats, 64 if options["mode"] == "bicubic" else 2
    name = f"{describe(tensor)} to {tuple(options['size'])}, {describe_resize(options)}"
    return Case("resize", name, Call("interpolate", [tensor], **options), peer, tolerance, tensor.nbytes)


def resize_backward(tensor: torch.Tensor, **options: Any) -> Case:
    with torch.enable_grad():
        result = functional.interpolate(tensor.requires_grad_(), **options)
    gradient = torch.rand_like(result)
    call = Call("interpolate_backward", [gradient], input_sizes=list(tensor.shape), **options)
    name = f"gradient of {describe(tensor)} to {tuple(options['size'])}, {describe_resize(options)}"
    tolerance = 1e-3 * max(1, gradient.numel() / tensor.numel())
    return Case("resize", name, call, lambda: result.grad_fn(gradient), tolerance, gradient.nbytes)


def preprocess(images: Sequence[torch.Tensor], side: int) -> Case:
    """Each of `images` is a batch, in NHWC."""
    mean, stddev = (torch.tensor(values).view(3, 1, 1) * 255 for values in (MEAN, STDDEV))

    def peer() -> torch.Tensor:
        planes = (image.permute(0, 3, 1, 2).float() for image in images)
        parts = [functional.interpolate(image, side, mode="bilinear", antialias=True) for image in planes]
        return (torch.cat(parts) if len(parts) > 1 else parts[0]).sub_(mean).div_(stddev)

    call = Call("preprocess", images, size=[side], mean=MEAN, stddev=STDDEV)
    name = f"preprocess {f'{len(images)} images like ' if len(images) > 1 else ''}{describe(images[0])} to {side}"
    # PyTorch's pixels are not rounded, and so up to two levels apart.
    return Case("layout", name, call, peer, 2 / 255 / min(STDDEV), sum(image.nbytes for image in images))


def fake_quant(tensor: torch.Tensor, *, per_channel: bool = True, gradient: bool = False) -> Case:
    low, high, channels = -128 * QUANT_STEP, 127 * QUANT_STEP, tensor.shape[-1]
    # Off the ties and the ends of the range, which the two libraries treat differently.
    tensor = (tensor * 150).floor_().add_(0.25).mul_(QUANT_STEP)
    tensor = tensor.masked_fill_(tensor == high + QUANT_STEP / 4, 0)
    inputs: list[torch.Tensor] = [tensor]
    options: dict[str, Any] = {"min": low, "max": high}
    quantise = partial(torch.fake_quantize_per_tensor_affine, tensor, QUANT_STEP, 128, 0, 255)
    if per_channel:
        inputs, options = [tensor, torch.full([channels], low), torch.full([channels], high)], {}
        steps, zeros = torch.full([channels], QUANT_STEP), torch.full([channels], 128, dtype=torch.int32)
        quantise = partial(torch.fake_quantize_per_channel_affine, tensor, steps, zeros, tensor.dim() - 1, 0, 255)
    operator = "FakeQuantWithMinMax" + ("VarsPerChannel" if per_channel else "Args")
    name = f"{describe(tensor)}{' per channel' * per_channel}"
    if not gradient:
        return Case("fake-quant", name, Call(operator, inputs, **options), quantise, 0, tensor.nbytes)

    # PyTorch's gradient reads a mask that its forward pass has saved, and gives none for the range.
    passed = torch.rand_like(tensor)
    call = Call(operator + "Gradient", [passed, *inputs], **options)
    with torch.enable_grad():
        tensor.requires_grad_()
        node: Any = quantise().grad_fn
    return Case("fake-quant", f"gradient of {name}", call, lambda: node(passed), 0, 2 * tensor.nbytes)


def lookup(table: torch.Tensor, count: int) -> Case:
    indices = torch.randint(len(table), [count])
    call, peer = Call("embedding", [table, indices]), partial(functional.embedding, indices, table)
    return Case("bags", f"{count} rows of {describe(table)}", call, peer, 0, count * table[0].nbytes + indices.nbytes)


def bags(table: torch.Tensor, count: int, length: int, mode: str, *, gradient: bool = False) -> Case:
    indices = torch.randint(len(table), [count * length])
    offsets = torch.arange(count) * length
    forward = partial(functional.embedding_bag, indices, table, offsets, mode=mode)
    inputs, name = [table, indices, offsets, None], f"{mode} of {count} x {length} rows of {describe(table)}"
    tolerance = (0.05 if table.element_size() == 2 else 1e-5) * length
    if not gradient:
        read = len(indices) * table[0].nbytes + indices.nbytes
        return Case("bags", name, Call("embedding_bag", inputs, mode=mode), forward, tolerance, read)
    with torch.enable_grad():
        table.requires_grad_()
        result = forward()
    passed, node = noise(result.shape, table.dtype), result.grad_fn
    call = Call("embedding_bag_backward", [*inputs, passed], mode=mode)
    tolerance *= max(1, len(indices) / len(table))
    return Case("bags", f"gradient of {name}", call, lambda: node(passed)[0], tolerance, passed.nbytes + indices.nbytes)


def packed_noise(count: int, shortest: int, longest: int, width: int) -> rnn.PackedSequence:
    lengths = torch.randint(shortest, longest + 1, [count], device="cpu").sort(descending=True).values
    return rnn.pack_padded_sequence(noise([longest, count, width]), lengths)


def pad(count: int, shortest: int, longest: int, width: int) -> Case:
    packed = packed_noise(count, shortest, longest, width)
    call = Call("pad_packed_sequence", [packed.data, packed.batch_sizes, None])
    name = f"pad {count} sequences of {shortest} to {longest}, width {width}"
    return Case("packing", name, call, lambda: rnn.pad_packed_sequence(packed)[0], 0, packed.data.nbytes)


def recurrent(layer: torch.nn.RNNBase, count: int, shortest: int, longest: int) -> Case:
    """Sequences of one length are not packed, which lets cuDNN use its persistent kernels."""
    weights = dict(layer.state_dict())
    inputs: Any = noise([longest, count, layer.input_size])
    parts = [inputs, None]
    if shortest < longest:
        inputs = packed_noise(count, shortest, longest, layer.input_size)
        parts = [inputs.data, inputs.batch_sizes]
    call = Call(layer.mode.lower(), [*parts, None, None, None, *weights.values()], names=list(weights))
    name = f"{layer}, {count} of {shortest}" + f" to {longest}" * (shortest < longest)
    return Case("recurrent", name, call, lambda: layer(inputs)[0].data, 1e-4, None)


def linear(rows: int, depth: int, units: int) -> Case:
    operands = [noise([rows, depth]), noise([units, depth]) / depth**0.5, noise([units])]
    call, peer = Call("linear", operands, names=["weight", "bias"]), partial(functional.linear, *operands)
    return Case("Linear", f"Linear({depth}, {units}), {rows} rows", call, peer, 1e-4, None)
