"""The dense readout: each head's states, pooled over the sequence, vote for the classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from varclass.core.device import mixed_precision
from varclass.core.network import Network, States, Tokens
from varclass.core.task import Baseline, Batch, Score

UNKNOWN = 0  # the id of anything outside the vocabulary
_PREDICT_BATCH = 128


def pad(sequences: Sequence[np.ndarray]) -> Tokens:
    """Batch sequences of ids (n, slots). An empty sequence becomes one unknown token."""
    lengths = np.array([len(sequence) for sequence in sequences])
    places = np.arange(max(lengths.max(), 1))
    ids = np.full((len(sequences), len(places), sequences[0].shape[1]), UNKNOWN, np.int64)
    ids[places < lengths[:, None]] = np.concatenate(sequences)
    return Tokens(torch.from_numpy(ids), torch.from_numpy(places < np.maximum(lengths, 1)[:, None]))


def pooling_weights(mask: Tensor) -> Tensor:
    """1/√n for each of n tokens. Under a plain mean, a long sequence would dilute its few telling tokens."""
    return mask / mask.sum(1, keepdim=True).sqrt()


def class_scores(network: Network, states: States) -> Tensor:
    """(B, classes). Pooling is linear, so the scores split exactly into votes by head and token."""
    return network.votes((states.centroids * pooling_weights(states.mask)[..., None]).sum(2)).sum(0)


@torch.no_grad()
def probabilities(network: Network, sequences: Sequence[np.ndarray]) -> np.ndarray:
    parts = []
    for start in range(0, len(sequences), _PREDICT_BATCH):
        with mixed_precision(network.device):
            states = network(pad(sequences[start : start + _PREDICT_BATCH]).to(network.device))
        parts.append(class_scores(network, states).softmax(-1).cpu().numpy())
    return np.concatenate(parts)


@torch.no_grad()
def enlarged(network: Network, vocabulary: int, classes: int, seed: int) -> Network:
    """The same network with room for more tokens and classes, after the ones it has."""
    architecture = replace(network.architecture, vocabulary=vocabulary, outputs=classes)
    larger = Network(architecture, network.describe()["ranks"], seed)
    for old, new in zip(network.parameters(), larger.parameters(), strict=True):
        new[tuple(slice(size) for size in old.shape)] = old
    return larger


class DenseTask:
    def __init__(self, sequences: Sequence[np.ndarray], labels: np.ndarray, token_dropout: float = 0.0) -> None:
        """`token_dropout` is the share of ids hidden from each batch, which also trains the unknown id."""
        self.sequences, self.labels, self.token_dropout = sequences, labels.astype(np.int64), token_dropout
        self.baseline = Baseline.of_guessing(max(len(np.unique(labels)), 2))

    def batch(self, step: int, size: int, rng: np.random.Generator) -> Batch:
        chosen = rng.integers(len(self.labels), size=size)
        tokens = pad([self.sequences[index] for index in chosen])
        tokens.ids[torch.from_numpy(rng.random(tokens.ids.shape) < self.token_dropout)] = UNKNOWN
        return Batch(tokens, torch.from_numpy(self.labels[chosen]))

    def score(self, network: Network, states: States, batch: Batch) -> Score:
        scores, labels = class_scores(network, states), batch.targets.to(network.device, non_blocking=True)
        return Score(functional.cross_entropy(scores, labels), (scores.argmax(1) != labels).float().mean())
