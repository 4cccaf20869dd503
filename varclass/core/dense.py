"""The dense readout: each head's states, pooled over the sequence, vote for the classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from varclass.core.device import move
from varclass.core.network import Network, States, Tokens
from varclass.core.padding import UNKNOWN, pad
from varclass.core.task import Baseline, Batch, Score

_SHARED_PART = 1.5


def pooling_weights(mask: Tensor) -> Tensor:
    """1/√n for each of n tokens. Under a plain mean, a long sequence would dilute its few telling tokens."""
    return mask / mask.sum(1, keepdim=True).sqrt()


def class_scores(network: Network, states: States) -> Tensor:
    """(B, classes). Pooling is linear, so the scores split exactly into votes by head and token."""
    return network.votes((states.centroids * pooling_weights(states.mask)[..., None]).sum(2)).sum(0)


@torch.no_grad()
def predict_scores(network: Network, ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
    tokens = Tokens(torch.from_numpy(ids), torch.from_numpy(mask))
    return class_scores(network, network(move(tokens, network.device))).cpu().numpy()


@torch.no_grad()
def enlarged(network: Network, vocabulary: int, classes: int, seed: int) -> Network:
    """The same network with room for more tokens and classes, after the ones it has."""
    architecture = replace(network.architecture, vocabulary=vocabulary, outputs=classes)
    larger = Network(architecture, network.describe()["ranks"], seed)
    for old, new in zip(network.parameters(), larger.parameters(), strict=True):
        new[tuple(slice(size) for size in old.shape)] = old
    return larger


@torch.no_grad()
def start_from_counts(network: Network, task: "DenseTask", strength: float) -> None:
    """Add naive Bayes's evidence to each id's embedding, along a direction for each class.

    An id that is seen only a few times then starts where its counts put it, and not where chance does.
    """
    sizes = network.architecture
    counts = np.ones((sizes.vocabulary, sizes.outputs))
    for sequence, label in zip(task.sequences, task.labels, strict=True):
        counts[sequence.ravel(), label] += 1  # once, however often an id is repeated
    evidence = np.log(counts / counts.sum(0))
    evidence -= evidence.mean(1, keepdims=True)
    evidence[UNKNOWN] = 0
    directions = np.random.default_rng(0).standard_normal((sizes.outputs + 1, sizes.width))
    # Beside a part that all ids share, the size of the evidence survives layer normalisation.
    network.embedding.add_(torch.from_numpy(strength * (evidence @ directions[1:] + _SHARED_PART * directions[0])))


class DenseTask:
    def __init__(self, sequences: Sequence[np.ndarray], labels: np.ndarray, token_dropout: float = 0.0) -> None:
        """`token_dropout` is the share of ids hidden from each batch, which also trains the unknown id."""
        self.sequences, self.labels, self.token_dropout = sequences, labels.astype(np.int64), token_dropout
        self.baseline = Baseline.of_guessing(max(len(np.unique(labels)), 2))

    def batch(self, step: int, size: int, rng: np.random.Generator) -> Batch:
        chosen = rng.integers(len(self.labels), size=size)
        ids, mask = pad([self.sequences[index] for index in chosen])
        ids[rng.random(ids.shape, np.float32) < self.token_dropout] = UNKNOWN
        return Batch(Tokens(torch.from_numpy(ids), torch.from_numpy(mask)), torch.from_numpy(self.labels[chosen]))

    def score(self, network: Network, states: States, batch: Batch) -> Score:
        scores, labels = class_scores(network, states), batch.targets
        return Score(functional.cross_entropy(scores, labels), (scores.argmax(1) != labels).float().mean())
