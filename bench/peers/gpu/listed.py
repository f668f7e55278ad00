"""The CPU's listed cases, most of which are small for a GPU, and batches that fill one."""

from collections.abc import Iterator

import torch
from torch.nn import GRU, LSTM

from peers.arrays import channels_last
from peers.gpu import cases
from peers.gpu.cases import Case, noise, rgb


def resizes(batch: int) -> Iterator[Case]:
    yield cases.resize(noise([batch, 256, 40, 40]), mode="nearest", size=[80, 80])
    yield cases.resize(noise([batch, 64, 64, 64]), mode="bilinear", size=[128, 128])
    yield cases.resize(channels_last(noise([batch, 64, 64, 64])), mode="bilinear", size=[128, 128])
    yield cases.resize(noise([batch, 64, 64, 64], torch.float16), mode="bilinear", size=[128, 128])
    yield cases.resize_backward(noise([batch, 64, 64, 64]), mode="bilinear", size=[128, 128])
    yield cases.resize(noise([batch, 21, 65, 65]), mode="bilinear", size=[513, 513], align_corners=True)
    yield cases.resize(noise([batch, 384, 37, 37]), mode="bicubic", size=[16, 16])
    yield cases.resize(noise([batch, 3, 270, 480]), mode="bicubic", size=[1080, 1920])
    yield cases.resize(noise([batch, 80, 1000]), mode="linear", size=[4000])
    yield cases.resize(noise([batch, 16, 32, 32, 32]), mode="trilinear", size=[64, 64, 64])
    yield cases.resize(noise([batch, 3, 720, 1280]), mode="bilinear", size=[224, 224], antialias=True)
    yield cases.resize(rgb(batch, 1080, 1920), mode="bilinear", size=[256, 455], antialias=True)
    yield cases.resize(rgb(batch, 375, 500), mode="bicubic", size=[224, 298], antialias=True)
    yield cases.resize(rgb(batch, 1080, 1920), mode="bilinear", size=[384, 640])
    yield cases.resize(rgb(batch, 720, 1280), mode="bicubic", size=[1080, 1920])


def layouts(batch: int) -> Iterator[Case]:
    yield cases.reorder(noise([batch, 640, 640, 3]), "kNCHW")
    yield cases.reorder(noise([batch, 256, 56, 56]), "kNHWC")
    yield cases.reorder(noise([batch, 3, 720, 1280], torch.uint8), "kNHWC")
    yield cases.convert(noise([batch, 1 << 20]), torch.float16)
    yield cases.preprocess([noise([1, 400 + 8 * i, 640, 3], torch.uint8) for i in range(batch)], 224)


def quantisers(batch: int) -> Iterator[Case]:
    for gradient in (False, True):
        yield cases.fake_quant(noise([batch, 56, 56, 256]), per_channel=False, gradient=gradient)
        yield cases.fake_quant(noise([batch, 56, 56, 256]), gradient=gradient)
    yield cases.fake_quant(noise([batch, 640, 640, 3]))


def lookups(batch: int) -> Iterator[Case]:
    yield cases.lookup(noise([30_000, 768]), 512 * batch)
    yield cases.bags(noise([1_000_000, 64]), 2048 * batch, 32, "sum")
    yield cases.bags(noise([30_000, 100]), 256 * batch, 50, "mean")
    yield cases.bags(noise([30_000, 128]), 256 * batch, 50, "max")
    yield cases.bags(noise([100_000, 128]), 256 * batch, 32, "sum", gradient=True)


def layers(batch: int) -> Iterator[Case]:
    yield cases.pad(32 * batch, 10, 100, 256)
    yield cases.linear(64 * batch, 1024, 1024)
    yield cases.recurrent(LSTM(128, 128), batch, 1, 1)
    yield cases.recurrent(LSTM(128, 128), batch, 100, 100)
    yield cases.recurrent(LSTM(300, 256, 2, bidirectional=True), 32 * batch, 5, 60)
    yield cases.recurrent(LSTM(40, 256, 3), 8 * batch, 80, 160)
    yield cases.recurrent(LSTM(32, 64, bidirectional=True), 64 * batch, 2, 20)
    yield cases.recurrent(GRU(128, 256), 16 * batch, 10, 100)
    yield cases.recurrent(LSTM(1024, 1024), 2 * batch, 50, 50)


FAMILIES = (resizes, layouts, quantisers, lookups, layers)
