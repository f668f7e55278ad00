"""Trains the toy model that examples/tagger.cpp reads, and records PyTorch's scores beside it for the tests.

usage: scripts/with-peers -m peers.tagger
"""

import numpy as np
import safetensors.torch
import torch
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from peers.arrays import pick
from peers.conform import VECTORS

# Some nouns are verbs too, so that only its neighbours tell a word's tag.
LEXICON = {
    "DET": ["the", "a"],
    "ADJ": ["small", "old", "?"],
    "NOUN": ["dogs", "boat", "ducks", "watch", "fish", "?"],
    "VERB": ["see", "ducks", "watch", "fish", "?"],
    "ADP": ["under", "near"],
}
TAGS = list(LEXICON)
WORDS = sorted({word for words in LEXICON.values() for word in words})
SENTENCES = ["the ducks watch a small fish", "dogs fish", "a watch ducks under the old boat"]


class Tagger(torch.nn.Module):  # type: ignore[misc]  # PyTorch is not installed for linting
    def __init__(self) -> None:
        super().__init__()
        self.embedding = torch.nn.Embedding(len(WORDS), 8)
        self.lstm = torch.nn.LSTM(8, 12, bidirectional=True)
        self.head = torch.nn.Linear(24, len(TAGS))

    def forward(self, sentences: list[torch.Tensor]) -> list[torch.Tensor]:
        features, _ = self.lstm(pack_sequence([self.embedding(ids) for ids in sentences], enforce_sorted=False))
        return [self.head(rows) for rows in unpack_sequence(features)]


def ids_of(words: list[str], vocabulary: list[str]) -> torch.Tensor:
    return torch.tensor([vocabulary.index(word) for word in words])


def random_tags(rng: np.random.Generator) -> list[str]:
    phrases = [["NOUN"], ["DET", "NOUN"], ["DET", "ADJ", "NOUN"]]
    return [*pick(rng, phrases), "VERB", *pick(rng, [[], pick(rng, phrases), ["ADP", *pick(rng, phrases)]])]


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    model = Tagger()
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(150):
        batch = [random_tags(rng) for _ in range(16)]
        scores = model([ids_of([pick(rng, LEXICON[tag]) for tag in tags], WORDS) for tags in batch])
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(
            torch.cat(scores), torch.cat([ids_of(tags, TAGS) for tags in batch])
        ).backward()
        optimiser.step()

    tensors = model.state_dict()
    sentences = [ids_of(sentence.split(), WORDS) for sentence in SENTENCES]
    for index, (ids, expected) in enumerate(zip(sentences, model(sentences), strict=True)):
        tensors |= {f"sentence.{index}": ids, f"scores.{index}": expected.detach()}
    metadata = {"words": " ".join(WORDS), "tags": " ".join(TAGS)}
    safetensors.torch.save_file(tensors, VECTORS / "tagger.safetensors", metadata)


if __name__ == "__main__":
    main()
