"""Files and DLPack, against NumPy, the safetensors package and PyTorch. Values must be equal bit for bit."""

import ctypes
import gc
import itertools
import math
import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import safetensors
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download

from peers.arrays import log_uniform, pick, scrambled, short_name
from peers.bridge import DTYPES, Call, TenonError
from peers.check import Finding

NUMPY_DTYPES = [dtype for dtype in DTYPES if dtype != torch.bfloat16]
LACKING_DTYPES = [torch.uint16, torch.uint32, torch.uint64, torch.complex64, torch.float8_e4m3fn, torch.float8_e5m2]
LETTERS = ["weight", ".", "0", " ", '"', "\\", "/", "\n", "\x7f", "é", "世", "😀", "\u2028"]
# Float32 with int64 buffers, a header that misaligns every tensor, and bfloat16 are all among these.
CHECKPOINTS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "timm/resnet18.a1_in1k",
    "openai/whisper-tiny",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "openai-community/gpt2",
]


def any_bits(rng: np.random.Generator, dtype: torch.dtype, lowest_rank: int = 0) -> torch.Tensor:
    """Random bytes, so floats include NaN, infinities and subnormals."""
    rank = int(rng.integers(lowest_rank, 9))
    sizes = [0 if rng.random() < 0.02 else log_uniform(rng, 1, int(300_000 ** (1 / rank))) for _ in range(rank)]
    data = rng.integers(2 if dtype == torch.bool else 256, size=(math.prod(sizes) + 1) * dtype.itemsize, dtype=np.uint8)
    return torch.from_numpy(data).view(dtype)[1:].reshape(sizes).clone()


def any_text(rng: np.random.Generator) -> str:
    return "".join(pick(rng, LETTERS) for _ in range(int(rng.integers(6))))


def same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    words = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[a.dtype.itemsize]
    return a.dtype == b.dtype and a.shape == b.shape and torch.equal(a.view(words), b.view(words))


def finding(group: str, holds: bool, detail: object) -> Finding:
    return Finding(group, 0.0 if holds else math.inf, detail=str(detail))


def npy_files(rng: np.random.Generator, path: Path) -> Iterator[Finding]:
    for dtype, version, byte_order, order in itertools.product(NUMPY_DTYPES, [1, 2, 3], "<>", "CF"):
        for lowest_rank in (0, 0, 2, 2):
            tensor = any_bits(rng, dtype, lowest_rank)
            array = tensor.numpy().astype(
                tensor.numpy().dtype.newbyteorder(byte_order), order="F" if order == "F" else "C"
            )
            with path.open("wb") as file:
                np.lib.format.write_array(file, array, version=(version, 0))
            (loaded,) = Call("load_npy", [], path=str(path)).run()
            yield finding(f"load_npy {version}.0", same_bits(loaded, tensor), (array.dtype, array.shape, order))

    for dtype, _ in itertools.product(NUMPY_DTYPES, range(30)):
        tensor = any_bits(rng, dtype)
        fortran = torch.from_numpy(tensor.numpy().copy(order="F"))
        Call("save_npy", [pick(rng, [tensor, fortran, scrambled(rng, tensor)])], path=str(path)).run()
        yield finding("save_npy", same_bits(torch.from_numpy(np.load(path)), tensor), (dtype, tensor.shape))

    for kind, cause in [
        ("O", "object"),
        ("i4,f4", "record"),
        *((code, "lacks") for code in ("u2", "c8", "U3", "M8[s]")),
    ]:
        np.save(path, np.zeros(2, dtype=kind))
        message = ""
        try:
            Call("load_npy", [], path=str(path)).run()
        except TenonError as error:
            message = str(error)
        yield finding("load_npy refusals", cause in message, f"{kind}: {message}")


def texts_in(path: Path) -> list[list[str]]:
    """The loaded names, the skipped names, and the metadata's keys and values, as tenon reads them."""
    results = Call("safetensors_texts", [], path=str(path)).run()
    return [result.numpy().tobytes().decode().split("\0")[:-1] for result in results]


def flattened(metadata: Mapping[str, str] | None) -> list[str]:
    return [text for pair in sorted((metadata or {}).items()) for text in pair]


def loads_as_in_python(group: str, path: Path) -> Iterator[Finding]:
    loaded = Call("load_safetensors", [], path=str(path)).run()
    with safetensors.safe_open(path, "pt") as file:
        names = sorted(file.keys())
        yield finding(group, texts_in(path) == [names, [], flattened(file.metadata())], f"the texts of {names}")
        for name, tensor in zip(names, loaded, strict=True):
            yield finding(group, same_bits(tensor, file.get_tensor(name)), name)


def safetensors_files(rng: np.random.Generator, path: Path) -> Iterator[Finding]:
    for _ in range(40):
        tensors = {f"{any_text(rng)}{index}": any_bits(rng, dtype) for index, dtype in enumerate(DTYPES)}
        metadata = {any_text(rng): any_text(rng) for _ in range(int(rng.integers(3)))} or None
        safetensors.torch.save_file(tensors, path, metadata)
        yield from loads_as_in_python("load_safetensors", path)

        views = [pick(rng, [tensor, scrambled(rng, tensor)]) for tensor in tensors.values()]
        Call("save_safetensors", views, path=str(path), names=list(tensors), metadata=flattened(metadata)).run()
        with safetensors.safe_open(path, "pt") as file:
            same_texts = sorted(file.keys()) == sorted(tensors) and file.metadata() == metadata
            yield finding("save_safetensors", same_texts, (list(tensors), metadata))
            for name, tensor in tensors.items():
                yield finding("save_safetensors", same_bits(file.get_tensor(name), tensor), name)

    lacking = {short_name(dtype): any_bits(rng, dtype) for dtype in LACKING_DTYPES}
    safetensors.torch.save_file(lacking | {"kept": torch.ones(3)}, path)
    yield finding("load_safetensors skipping", texts_in(path) == [["kept"], sorted(lacking), []], list(lacking))


def checkpoints(models: Sequence[str]) -> Iterator[Finding]:
    for model in models:
        yield from loads_as_in_python(f"checkpoint {model}", Path(hf_hub_download(model, "model.safetensors")))


Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
rename_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_SetName", ctypes.pythonapi)
)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
# A capsule keeps only the address of its name.
FRESH, TAKEN = b"dltensor", b"used_dltensor"
DELETER_OFFSET = 56  # in DLManagedTensor


def dlpack_round_trip(rng: np.random.Generator, dtype: torch.dtype) -> Finding:
    expected = any_bits(rng, dtype)
    tensor = scrambled(rng, expected)
    address, storage = tensor.data_ptr(), weakref.ref(tensor.untyped_storage())
    capsule = torch.to_dlpack(tensor)
    managed = capsule_pointer(capsule, FRESH)
    rename_capsule(capsule, TAKEN)
    del tensor, capsule

    slot = ctypes.c_void_p.from_address(managed + DELETER_OFFSET)
    torch_deleter, deleted = Deleter(slot.value or 0), []

    def count_and_delete(pointer: int) -> None:
        deleted.append(pointer)
        torch_deleter(pointer)

    counting_deleter = Deleter(count_and_delete)
    slot.value = ctypes.cast(counting_deleter, ctypes.c_void_p).value

    addresses, seen = Call("dlpack_round_trip", [], managed=managed).run()
    exported, address_in_tenon = addresses.tolist()
    back = torch.from_dlpack(new_capsule(exported, FRESH, None))
    facts = {
        "same values": same_bits(seen, expected) and same_bits(back, expected),
        "same address": expected.numel() == 0 or address == address_in_tenon == back.data_ptr(),
        "alive while in use": not deleted and storage() is not None,
    }
    del back
    gc.collect(0)
    facts["freed once"] = deleted == [managed] and storage() is None
    return finding("DLPack from PyTorch and back", all(facts.values()), (dtype, expected.shape, facts))


def checks(rng: np.random.Generator, small: bool) -> Iterator[Finding]:
    if small:
        return
    with tempfile.TemporaryDirectory() as folder:
        yield from npy_files(rng, Path(folder) / "array.npy")
        yield from safetensors_files(rng, Path(folder) / "tensors.safetensors")
    for dtype, _ in itertools.product(DTYPES, range(20)):
        yield dlpack_round_trip(rng, dtype)
    yield from checkpoints(os.environ.get("TENON_CHECKPOINTS", " ".join(CHECKPOINTS)).split())
