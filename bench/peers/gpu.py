"""Times tenon beside PyTorch on one GPU, and prints a table. Needs only PyTorch and NumPy."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.nn import functional
from torch.nn.utils import rnn

from peers import bridge
from peers.case import Timer, python_timer

SAMPLE_SECONDS = 0.02
SAMPLES = 7
MEAN, STDDEV = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


@dataclass
class GpuCase:
    name: str
    operator: str
    inputs: Sequence[torch.Tensor | None]
    options: dict[str, Any]
    # Takes the inputs, on the device, and gives the call to time, whose answer is like tenon's first result.
    peer: Callable[..., Callable[[], torch.Tensor]]
    tolerance: float = 0.0
    # The least that must be read, if not all the inputs; None where arithmetic is the limit.
    read_bytes: int | None = -1


def calling(function: Callable[..., torch.Tensor], **keywords: Any) -> Callable[..., Callable[[], torch.Tensor]]:
    return lambda *inputs: partial(function, *inputs, **keywords)


def layout_cases(batch: int) -> Iterator[GpuCase]:
    def to_pixels(planes: torch.Tensor) -> torch.Tensor:
        return planes.permute(0, 2, 3, 1).contiguous()

    for sizes in ([batch, 3, 640, 640], [batch, 256, 56, 56]):
        orders = {"source": "kNCHW", "target": "kNHWC"}
        yield GpuCase(f"reorder {sizes}", "reorder", [torch.rand(sizes)], orders, calling(to_pixels))
    sizes = [batch, 1 << 20]
    yield GpuCase(f"to f16 {sizes}", "to", [torch.rand(sizes)], {"dtype": "kFloat16"}, calling(torch.Tensor.half))


def resize_cases(batch: int) -> Iterator[GpuCase]:
    options: dict[str, Any]
    features, photos = torch.rand(batch, 128, 64, 64), torch.rand(batch, 3, 720, 1280)
    for name, image, options in (
        ("nearest 2x", features, {"mode": "nearest", "size": [128, 128]}),
        ("bilinear 2x", features, {"mode": "bilinear", "size": [128, 128]}),
        ("bilinear 2x, NHWC", features.to(memory_format=torch.channels_last), {"mode": "bilinear", "size": [128, 128]}),
        ("bicubic 2x", features, {"mode": "bicubic", "size": [128, 128]}),
        ("antialiased to 224", photos, {"mode": "bilinear", "size": [224, 224], "antialias": True}),
    ):
        peer = calling(functional.interpolate, **options)
        yield GpuCase(f"{name} {list(image.shape)}", "interpolate", [image], options, peer, 1e-3)

    sizes = [batch, 128, 32, 32]
    backward = calling(
        torch.ops.aten.upsample_bilinear2d_backward, output_size=[64, 64], input_size=sizes, align_corners=False
    )
    options = {"size": [64, 64], "input_sizes": sizes}
    yield GpuCase(f"bilinear backward to {sizes}", "interpolate_backward", [features], options, backward, 1e-4)

    def preprocess(*images: torch.Tensor) -> Callable[[], torch.Tensor]:
        mean, stddev = (torch.tensor(values, device=images[0].device).view(3, 1, 1) for values in (MEAN, STDDEV))

        def resized(image: torch.Tensor) -> torch.Tensor:
            return functional.interpolate(image.permute(2, 0, 1)[None].float(), 224, mode="bilinear", antialias=True)

        return lambda: (torch.cat([resized(image) for image in images]) / 255 - mean) / stddev

    images = [torch.randint(256, (400 + 8 * i, 640, 3), dtype=torch.uint8) for i in range(batch)]
    options = {"size": [224], "mean": MEAN, "stddev": STDDEV}
    # PyTorch's GPU has no uint8 resize, so its pixels are not rounded: up to two levels apart.
    yield GpuCase(f"preprocess {batch} photos", "preprocess", images, options, preprocess, 2 / 255 / min(STDDEV))


def fake_quant_cases(batch: int) -> Iterator[GpuCase]:
    values, step = torch.randn(batch * 4096, 256), 1 / 64
    low, high = torch.full([256], -128 * step), torch.full([256], 127 * step)

    def per_channel(inputs: torch.Tensor, *_: torch.Tensor) -> Callable[[], torch.Tensor]:
        steps = torch.full([256], step, device=inputs.device)
        zeros = torch.full([256], 128, dtype=torch.int32, device=inputs.device)
        return lambda: torch.fake_quantize_per_channel_affine(inputs, steps, zeros, 1, 0, 255)

    whole = calling(torch.fake_quantize_per_tensor_affine, scale=step, zero_point=128, quant_min=0, quant_max=255)
    options, shape = {"min": -128 * step, "max": 127 * step}, list(values.shape)
    # The two break ties differently.
    yield GpuCase(f"fake-quant {shape}", "FakeQuantWithMinMaxArgs", [values], options, whole, step)
    operator = "FakeQuantWithMinMaxVarsPerChannel"
    yield GpuCase(f"fake-quant per channel {shape}", operator, [values, low, high], {}, per_channel, step)


def embedding_cases(batch: int) -> Iterator[GpuCase]:
    table = torch.randn(batch * 16384, 128)
    indices = torch.randint(len(table), (batch * 256, 32))
    gradient, gathered = torch.randn(len(indices), 128), indices.numel() * table[0].nbytes

    def forward(weight: torch.Tensor, bags: torch.Tensor, *_: None) -> torch.Tensor:
        return functional.embedding_bag(bags, weight, mode="sum")

    def backward(weight: torch.Tensor, bags: torch.Tensor, *rest: torch.Tensor) -> Callable[[], torch.Tensor]:
        leaf = weight.detach().requires_grad_()
        with torch.enable_grad():
            output = forward(leaf, bags)
        return lambda: torch.autograd.grad(output, leaf, rest[-1], retain_graph=True)[0]

    name, inputs, mode = f"{list(indices.shape)} of {list(table.shape)}", [table, indices, None, None], {"mode": "sum"}
    yield GpuCase(f"bags {name}", "embedding_bag", inputs, mode, calling(forward), 1e-4, gathered)
    operator = "embedding_bag_backward"
    yield GpuCase(f"bags backward {name}", operator, [*inputs, gradient], mode, backward, 1e-4, gradient.nbytes)


def layer_cases(batch: int) -> Iterator[GpuCase]:
    lengths = torch.randint(10, 100, [2 * batch])
    padded = torch.randn(100, len(lengths), 256)
    pack = partial(rnn.pack_padded_sequence, lengths=lengths, enforce_sorted=False)
    packed = pack(padded)
    ordered = rnn.PackedSequence(packed.data, packed.batch_sizes)

    def pad(data: torch.Tensor, *_: torch.Tensor) -> torch.Tensor:
        return rnn.pad_packed_sequence(ordered._replace(data=data))[0]

    def recurrent(layer: torch.nn.RNNBase, data: torch.Tensor, *_: torch.Tensor) -> Callable[[], torch.Tensor]:
        layer.to(data.device)
        return lambda: layer(ordered._replace(data=data))[0].data

    parts = [packed.data, packed.batch_sizes, None]
    yield GpuCase(f"pad {len(lengths)} sequences", "pad_packed_sequence", parts, {}, calling(pad))
    for operator, kind in (("lstm", torch.nn.LSTM), ("gru", torch.nn.GRU)):
        layer = kind(256, 256, num_layers=2, bidirectional=True)
        weights = {name: tensor.clone() for name, tensor in layer.state_dict().items()}
        name, inputs = f"{layer}, {len(lengths)} packed", [*parts, None, None, *weights.values()]
        yield GpuCase(name, operator, inputs, {"names": list(weights)}, partial(recurrent, layer), 1e-4, None)
    operands = [torch.randn(batch * 64, 1024), torch.randn(1024, 1024) / 32, torch.randn(1024)]
    name, names = f"Linear(1024, 1024), {batch * 64} rows", {"names": ["weight", "bias"]}
    yield GpuCase(name, "linear", operands, names, calling(functional.linear), 1e-4, None)


def median_seconds(timer: Timer, wait: Callable[[], None]) -> float:
    """Of one call among many that are enqueued together, so the longer of the host's time and the device's."""

    def sample(repeats: int) -> float:
        wait()
        start = time.perf_counter()
        timer(repeats)
        wait()
        return (time.perf_counter() - start) / repeats

    sample(2)
    repeats = 1 + int(SAMPLE_SECONDS / sample(2))
    return statistics.median(sample(repeats) for _ in range(SAMPLES))


def measure(case: GpuCase, device: str, wait: Callable[[], None], bandwidth: float) -> str:
    call = bridge.Call("on_device", case.inputs, operator=case.operator, device=f"k{device.upper()}", **case.options)
    peer = case.peer(*(None if tensor is None else tensor.to(device) for tensor in case.inputs))
    result = call.with_options(fetch=True).run()[0]
    if (error := bridge.worst_error(result, peer().cpu())) > case.tolerance:
        raise SystemExit(f"{case.name}: PyTorch's answer differs by {error}, above {case.tolerance}")
    ours, theirs = median_seconds(call.time, wait), median_seconds(python_timer(peer), wait)
    read = (
        sum(tensor.nbytes for tensor in case.inputs if tensor is not None) if case.read_bytes == -1 else case.read_bytes
    )
    share = "" if read is None else f"{(read + result.nbytes) / ours / bandwidth:.0%}"
    return f"| {case.name} | {ours * 1e6:,.1f} | {theirs * 1e6:,.1f} | {theirs / ours:.2f} | {share} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/check-gpu speed", description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="run small cases on the CPU, and print no time")
    rehearse = parser.parse_args().rehearse
    device, batch = ("cpu", 1) if rehearse else ("cuda", 32)
    wait = torch.cpu.synchronize if rehearse else torch.cuda.synchronize
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = False  # tenon computes in true f32

    source = torch.rand(batch << 23, device=device)
    bandwidth = 2 * source.nbytes / median_seconds(python_timer(partial(torch.empty_like(source).copy_, source)), wait)
    if not rehearse:
        print(
            f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; a copy moves {bandwidth / 1e9:,.0f} GB/s\n"
        )
        print("| Case | tenon, µs | PyTorch | Speed-up | Of copy bandwidth |\n|---|--:|--:|--:|--:|")
    for family in (layout_cases, resize_cases, fake_quant_cases, embedding_cases, layer_cases):
        for case in family(batch):
            row = measure(case, device, wait, bandwidth)
            print(f"agrees on the CPU: {case.name}" if rehearse else row, flush=True)


if __name__ == "__main__":
    main()
