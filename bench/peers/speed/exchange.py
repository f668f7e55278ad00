"""Loading and saving, beside NumPy and the safetensors package, with the files in the page cache."""

import functools
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch

from peers.arrays import log_uniform, pick, random_tensor, short_name
from peers.bridge import Call
from peers.case import Case, Peer, Timer, python_timer

Tensors = dict[str, torch.Tensor]


@functools.cache
def scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def path_of(name: str) -> str:
    return str(Path(scratch().name) / name)


def reading(path: str, length: int) -> list[Timer]:
    """The limit of a load: the system calls that read this much of the file."""
    buffer = bytearray(length)

    def read() -> None:
        descriptor = os.open(path, os.O_RDONLY)
        os.readv(descriptor, [buffer])
        os.close(descriptor)

    return [python_timer(read)]


def writing(length: int) -> list[Timer]:
    """The limit of a save: the system calls that replace a file with this many bytes."""
    buffer, draft, path = b"\1" * length, path_of("draft"), path_of("limit")

    def write() -> None:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT)
        os.posix_fallocate(descriptor, 0, length)
        os.write(descriptor, buffer)
        os.close(descriptor)
        os.replace(draft, path)

    return [python_timer(write)]


def in_native_order(array: np.ndarray) -> np.ndarray:
    return array if array.dtype.isnative else array.byteswap(inplace=True).view(array.dtype.newbyteorder())


def load_npy(name: str, tensor: torch.Tensor, big_endian: bool = False) -> Case:
    path, array = path_of("load.npy"), tensor.numpy()
    np.save(path, array.astype(array.dtype.newbyteorder(">")) if big_endian else array)
    peer = Peer("NumPy", lambda: in_native_order(np.load(path)))
    return Case(name, Call("load_npy", [], path=path), [peer], False, reading(path, tensor.nbytes), "load")


def save_npy(name: str, tensor: torch.Tensor) -> Case:
    ours, theirs, array = path_of("ours.npy"), path_of("theirs.npy"), tensor.numpy()
    peer = Peer("NumPy", lambda: np.save(theirs, array), answer=lambda _: np.load(ours))
    return Case(name, Call("save_npy", [tensor], path=ours), [peer], False, writing(tensor.nbytes), "save")


def first(tensors: dict[str, Any]) -> Any:
    return tensors[min(tensors)]


def misalign(path: Path) -> None:
    """Adds a space to the header."""
    content = path.read_bytes()
    length = int.from_bytes(content[:8], "little")
    path.write_bytes((length + 1).to_bytes(8, "little") + content[8 : 8 + length] + b" " + content[8 + length :])


def load_safetensors(name: str, tensors: Tensors, misaligned: bool = False) -> Case:
    path = path_of("load.safetensors")
    safetensors.torch.save_file(tensors, path)
    if misaligned:
        misalign(Path(path))
    peers = [
        Peer("safetensors.torch", lambda: safetensors.torch.load_file(path), answer=first),
        Peer("safetensors.numpy", lambda: safetensors.numpy.load_file(path), answer=first),
    ]
    mapped = 0 if misaligned else sum(tensor.nbytes for tensor in tensors.values())
    limits = reading(path, Path(path).stat().st_size - mapped)
    return Case(name, Call("load_safetensors", [], path=path), peers, False, limits, "load")


def save_safetensors(name: str, tensors: Tensors) -> Case:
    ours, theirs = path_of("ours.safetensors"), path_of("theirs.safetensors")
    arrays = {key: tensor.numpy() for key, tensor in tensors.items()}
    peer = Peer(
        "safetensors.numpy",
        lambda: safetensors.numpy.save_file(arrays, theirs),
        answer=lambda _: first(safetensors.numpy.load_file(ours)),
    )
    call = Call("save_safetensors", list(tensors.values()), path=ours, names=list(tensors))
    return Case(name, call, [peer], False, writing(sum(array.nbytes for array in arrays.values())), "save")


def layers(rng: np.random.Generator, shapes: Sequence[Sequence[int]], dtype: torch.dtype = torch.float32) -> Tensors:
    return {f"encoder.{index}.weight": random_tensor(rng, sizes, dtype) for index, sizes in enumerate(shapes)}


def listed(threads: int) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    models: dict[str, list[tuple[int, ...]]] = {
        "lstm": [(512, 128), (512, 128), (512,), (512,)],
        "encoder": [(30522, 384), *[(384, 384), (384,), (1536, 384), (384, 1536), (1536,)] * 8],
        "many": [(16, 16)] * 5000,
    }
    for name, shapes in models.items():
        tensors = layers(rng, shapes)
        yield load_safetensors(f"load_safetensors_{name}", tensors)
        yield save_safetensors(f"save_safetensors_{name}", tensors)
    yield load_safetensors("load_safetensors_misaligned", layers(rng, models["encoder"]), misaligned=True)
    for name, sizes in {"vector": (384,), "image": (3, 224, 224), "table": (250_000, 64)}.items():
        tensor = random_tensor(rng, sizes)
        yield load_npy(f"load_npy_{name}", tensor)
        yield save_npy(f"save_npy_{name}", tensor)
    yield load_npy("load_npy_big_endian", tensor, big_endian=True)
    yield save_npy("save_npy_strided", tensor[:, :48])


def drawn(rng: np.random.Generator, threads: int) -> Case:
    dtype = pick(rng, [torch.float32, torch.float32, torch.float16, torch.float64, torch.uint8, torch.int64])
    elements, saves = log_uniform(rng, 100, 20_000_000), pick(rng, [False, True])
    if pick(rng, [False, True]):
        count = log_uniform(rng, 1, min(2000, elements // 50))
        tensors = layers(rng, [(log_uniform(rng, 1, 4 * elements // count),) for _ in range(count)], dtype)
        make = save_safetensors if saves else load_safetensors
        total = sum(tensor.numel() for tensor in tensors.values())
        return make(f"{make.__name__} {short_name(dtype)} {total} in {count}", tensors)

    columns = log_uniform(rng, 2, elements // 2)
    dense = random_tensor(rng, (elements // columns, columns), dtype)
    layout = pick(rng, ["row-major", "row-major", "Fortran", "strided" if saves else "big-endian"])
    tensor = {"Fortran": dense.T, "strided": dense[:, ::2]}.get(layout, dense)
    name = f"{short_name(dtype)} {tuple(tensor.shape)} {layout}"
    return (
        save_npy(f"save_npy {name}", tensor) if saves else load_npy(f"load_npy {name}", tensor, layout == "big-endian")
    )
