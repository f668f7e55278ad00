"""LSTM and GRU, beside ONNX Runtime and PyTorch."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from onnx import helper
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from peers import onnx_peer
from peers.arrays import log_uniform, pick, random_tensor
from peers.bridge import Call
from peers.case import Case, Peer, Timer
from peers.fma import seconds_per_fma
from peers.recurrent import Job, Layer, random_packed, random_state

# For each of ONNX's gates, its place among PyTorch's.
ONNX_GATES = {"lstm": [0, 3, 1, 2], "gru": [1, 0, 2]}


def padded_input(job: Job) -> tuple[torch.Tensor, torch.Tensor]:
    """The input and its lengths, longest first, which is the order that suits the peers."""
    if isinstance(job.input, PackedSequence):
        return pad_packed_sequence(PackedSequence(job.input.data, job.input.batch_sizes))
    return job.input, torch.full((job.input.shape[1],), len(job.input))


def onnx_runner(job: Job, threads: int) -> Callable[[], np.ndarray]:
    layer, gates = job.layer, ONNX_GATES[job.operator]
    suffixes = ["", "_reverse"] if layer.bidirectional else [""]
    padded, lengths = padded_input(job)

    def stacked(name: str) -> np.ndarray:
        tensors = (layer.state_dict()[name + suffix] for suffix in suffixes)
        return torch.stack([tensor.unflatten(0, (len(gates), -1))[gates].flatten(0, 1) for tensor in tensors]).numpy()

    inputs = {"x0": padded.numpy()} | ({"lengths": lengths.int().numpy()} if lengths[0] != lengths[-1] else {})
    constants = {"merged": np.array([len(padded), len(lengths), -1])}
    nodes, finals = [], []
    for k in range(layer.num_layers):
        constants |= {f"w{k}": stacked(f"weight_ih_l{k}"), f"r{k}": stacked(f"weight_hh_l{k}")}
        if layer.bias:
            constants[f"b{k}"] = np.concatenate([stacked(f"bias_ih_l{k}"), stacked(f"bias_hh_l{k}")], axis=1)
        state = {f"state{k}_{i}": part.chunk(layer.num_layers)[k].numpy() for i, part in enumerate(job.state)}
        inputs |= state
        operands = [f"x{k}", f"w{k}", f"r{k}", f"b{k}" * layer.bias, "lengths" * ("lengths" in inputs), *state]
        results = [f"h{k}", f"c{k}"] if job.operator == "lstm" else [f"h{k}"]
        finals += results
        attributes: dict[str, Any] = {"hidden_size": layer.hidden_size}
        attributes["direction"] = "bidirectional" if layer.bidirectional else "forward"
        attributes |= {"linear_before_reset": 1} if job.operator == "gru" else {}
        nodes.append(helper.make_node(job.operator.upper(), operands, [f"y{k}", *results], **attributes))
        if k + 1 < layer.num_layers:
            if layer.bidirectional:
                nodes.append(helper.make_node("Transpose", [f"y{k}"], [f"t{k}"], perm=[0, 2, 1, 3]))
            nodes.append(helper.make_node("Reshape", [nodes[-1].output[0], "merged"], [f"x{k + 1}"]))
    return onnx_peer.bound_run(nodes, inputs, constants, threads, [f"y{layer.num_layers - 1}", *finals])


def runners(job: Job, threads: int) -> dict[str, Callable[[], Any]]:
    layer, state = job.layer, job.torch_state
    found: dict[str, Callable[[], Any]] = {"PyTorch": lambda: layer(job.input, state)[0].data}
    if isinstance(job.input, PackedSequence) and not layer.bidirectional:
        # Padding opens oneDNN's path. The outputs are right, though the final states are not.
        padded = padded_input(job)[0]
        found["PyTorch, padded"] = lambda: layer(padded, state)[0]
    if not layer.proj_size:
        found["ONNX Runtime"] = onnx_runner(job, threads)
    return found


def limit(job: Job, threads: int) -> Timer:
    """The peak rate of multiply-adds, with no step quicker than reading its recurrent weights."""
    layer = job.layer
    lengths = padded_input(job)[1].numpy()
    live = (lengths > np.arange(lengths[0])[:, None]).sum(axis=1)
    passes = layer.num_layers * (2 if layer.bidirectional else 1)
    sizes = {name: tensor.numel() for name, tensor in layer.state_dict().items()}
    inputs = sum(size for name, size in sizes.items() if name.startswith("weight_ih"))
    recurrent = sizes["weight_hh_l0"] + sizes.get("weight_hr_l0", 0)
    # A state of zeros needs no product, so the limit is not charged for one.
    multiplied = live if job.state else live[1:]
    peak = seconds_per_fma(threads)
    # Threads can read the weights of different passes, or shares of the same weights.
    reads = [
        (Call("memory_limit", [], read=4 * recurrent, written=0, threads=count), min(passes, threads // count))
        for count in {1, threads}
    ]
    read_repeats = max(2, 1_000_000 // (recurrent + 1000))

    def timer(repeats: int) -> float:
        fma = peak()
        read = min(call.time(read_repeats) / read_repeats / at_once for call, at_once in reads)
        return repeats * float(
            live.sum() * inputs * fma + passes * np.maximum(multiplied * recurrent * fma, read).sum()
        )

    return timer


def smallest_like(job: Job) -> Job:
    rng, layer = np.random.default_rng(0), job.layer
    tiny = type(layer)(1, 1, layer.num_layers, bidirectional=layer.bidirectional).eval()
    data = random_packed(rng, [1], 1) if isinstance(job.input, PackedSequence) else random_tensor(rng, (1, 1, 1))
    return Job(tiny, data, random_state(rng, tiny, [1]) if job.state else ())


def case(name: str, layer: Layer, lengths: Sequence[int], threads: int) -> Case:
    """Sequences of one length are padded input, and a single step goes on from a state."""
    warnings.filterwarnings("ignore", "LSTM with projections is not supported with oneDNN")
    rng = np.random.default_rng(0)
    ragged, streams = min(lengths) < max(lengths), max(lengths) == 1
    sizes = (max(lengths), len(lengths), layer.input_size)
    data = random_packed(rng, lengths, layer.input_size) if ragged else random_tensor(rng, sizes)
    job = Job(layer.eval(), data, random_state(rng, layer, [len(lengths)]) if streams else ())

    def like_tenon(result: Any) -> torch.Tensor:
        output = torch.as_tensor(result)
        output = output.transpose(1, 2).flatten(2) if output.dim() == 4 else output
        return pack_padded_sequence(output, padded_input(job)[1]).data if ragged and output.dim() == 3 else output

    idle = runners(smallest_like(job), threads)
    peers = [Peer(peer, run, idle[peer], like_tenon, 1e-5) for peer, run in runners(job, threads).items()]
    call = Call(job.operator, job.inputs, **job.options)
    has_out = streams and not layer.bidirectional
    return Case(name, call, peers, has_out, [limit(job, threads)], "LSTM, GRU")


def listed(threads: int) -> Iterator[Case]:
    def lengths(count: int, shortest: int, longest: int) -> list[int]:
        between = np.random.default_rng(0).integers(shortest, longest + 1, count - 2)
        return [shortest, longest, *between.tolist()]

    torch.manual_seed(0)
    yield case("lstm_stream", torch.nn.LSTM(128, 128), [1], threads)
    yield case("lstm_single", torch.nn.LSTM(128, 128), [100], threads)
    yield case("lstm_tagger", torch.nn.LSTM(300, 256, 2, bidirectional=True), lengths(32, 5, 60), threads)
    yield case("lstm_speaker", torch.nn.LSTM(40, 256, 3), lengths(8, 80, 160), threads)
    yield case("lstm_small", torch.nn.LSTM(32, 64, bidirectional=True), lengths(64, 2, 20), threads)
    yield case("gru_ragged", torch.nn.GRU(128, 256), lengths(16, 10, 100), threads)


def drawn(rng: np.random.Generator, threads: int) -> Case:
    features, hidden, batch = log_uniform(rng, 4, 768), log_uniform(rng, 8, 1024), log_uniform(rng, 1, 64)
    form = pick(rng, ["ragged", "ragged", "ragged", "equal", "one step"])
    options = {"num_layers": pick(rng, [1, 1, 2, 3]), "bias": rng.random() < 0.9}
    options["bidirectional"] = form != "one step" and rng.random() < 0.4
    layer: Layer = torch.nn.GRU(features, hidden, **options)
    if rng.random() < 0.6:
        layer = torch.nn.LSTM(features, hidden, proj_size=hidden // 3 if rng.random() < 0.15 else 0, **options)
    weights = sum(parameter.numel() for parameter in layer.parameters())
    steps = 1 if form == "one step" else log_uniform(rng, 4, min(500, max(4, int(2e9 / weights / max(batch, 4)))))
    lengths = [steps, *rng.integers(1 if form == "ragged" else steps, steps + 1, batch - 1).tolist()]
    return case(f"{layer}, {batch} of {min(lengths)} to {steps}", layer, lengths, threads)
