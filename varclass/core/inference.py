"""A trained network's forward pass without torch.

Importing torch takes longer than classifying a few thousand genomes. Here each sequence is also computed apart from
its batch mates, so they can't change its last digits. The tests hold this to `Network`.

Shapes: B sequences, H heads (of all layers), N tokens, d the width, v the head dimension, K prototypes.
"""

from typing import NamedTuple

import numpy as np

from varclass.core.head_pass import QUERY, HeadWeights, Pass, Sequence, forward
from varclass.core.kernels import add_product, normalise_columns
from varclass.core.settings import TEMPERATURE_RANGE, Architecture
from varclass.core.snapshot import Snapshot
from varclass.jit.compiled import compiled
from varclass.jit.vectors import LANES, load, store


class Trace(NamedTuple):
    centroids: np.ndarray  # (B, H, v, N)
    attention: np.ndarray  # (B, H, keys, queries)
    assignments: np.ndarray  # (B, H, K, N)
    projected: np.ndarray  # (B, H, 4, v, N) queries, keys, values and own content


class Weights(NamedTuple):
    embedding: np.ndarray  # (vocabulary, d)
    feature_embedding: np.ndarray  # (d, features)
    layer_offsets: np.ndarray  # (layers + 1) into the heads
    heads: HeadWeights
    to_next_layer: np.ndarray  # (H, d, v)


class FrozenNetwork:
    def __init__(self, snapshot: Snapshot) -> None:
        """Raises ValueError if the arrays don't fit the architecture: compiled code trusts their sizes."""
        description, arrays = snapshot.description["network"], snapshot.part("network.")
        sizes = self.architecture = Architecture(**description["architecture"])
        width, dim, count = sizes.width, sizes.head_dim, sizes.prototypes
        heads = [
            snapshot.part(f"network.layers.{layer}.heads.{head}.")
            for layer, ranks in enumerate(description["ranks"])
            for head in range(len(ranks))
        ]

        def stacked(name: str, *shape: int) -> np.ndarray:
            return np.reshape([head[name] for head in heads], (len(heads), *shape))

        for head in heads:
            # Zero columns bring heads of lower rank to one size without changing their scores.
            rank = head["query"].shape[1]
            head["query"] = np.pad(head["query"], ((0, 0), (0, dim - rank))) / np.sqrt(rank, dtype=np.float32)
            head["key"] = np.pad(head["key"], ((0, 0), (0, dim - rank)))
        self.readouts, self.offsets = stacked("readout", dim, sizes.outputs), stacked("offset", sizes.outputs)
        self.reaches = np.exp(stacked("log_reach"))
        projections = np.stack([stacked(name, width, dim).mT for name in ("query", "key", "value", "own")], axis=1)
        slopes, prototypes = 1 / self.reaches, stacked("prototypes", count, dim)
        if sizes.attention == "uniform":
            projections[:, QUERY] = slopes[:] = 0
        if sizes.mixer == "mlp":
            to_logits, biases = stacked("hidden", dim, count).mT, np.zeros((len(heads), count))
        else:
            scaled = prototypes / np.exp(stacked("log_temperature", 1, 1)).clip(*TEMPERATURE_RANGE)
            to_logits, biases = 2 * scaled, -(scaled * prototypes).sum(-1)
        self.weights = Weights(
            _floats(arrays["embedding"].reshape(sizes.vocabulary, width)),
            _floats(arrays["feature_embedding"].reshape(sizes.features, width).T),
            np.cumsum([0, *map(len, description["ranks"])]),
            HeadWeights(
                _floats(projections),
                _floats(slopes),
                _floats(to_logits),
                _floats(biases),
                _floats(prototypes.mT),
                sizes.mixer == "mlp",
            ),
            _floats(stacked("to_next_layer", dim, width).mT),
        )

    def __call__(
        self, ids: np.ndarray, mask: np.ndarray, features: np.ndarray | None = None, positions: np.ndarray | None = None
    ) -> Trace:
        return self._run(ids, mask, features, positions, len(ids))

    def outputs(self, ids: np.ndarray, mask: np.ndarray, features: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The votes summed over the heads (B, N, outputs), without the cost of keeping each sequence's trace."""
        centroids = self._run(ids, mask, features, positions, 1).centroids.reshape(len(ids), -1, ids.shape[1])
        return centroids.mT @ self.readouts.reshape(-1, self.architecture.outputs) + self.offsets.sum(0)

    def class_scores(self, ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """The dense readout: (B, outputs)."""
        centroids = self._run(ids, mask, None, None, 1).centroids.reshape(len(ids), -1, ids.shape[1])
        pooled = (centroids * mask[:, None]).sum(-1, dtype=np.float64) / np.sqrt(mask.sum(1, keepdims=True))
        return pooled @ self.readouts.reshape(-1, self.architecture.outputs) + self.offsets.sum(0)

    def votes(self, trace: Trace) -> np.ndarray:
        """Each head's outputs for each token: (B, H, N, outputs)."""
        return trace.centroids.mT @ self.readouts + self.offsets[:, None]

    def _run(
        self, ids: np.ndarray, mask: np.ndarray, features: np.ndarray | None, positions: np.ndarray | None, kept: int
    ) -> Trace:
        sizes, heads, tokens = self.architecture, len(self.reaches), ids.shape[1]
        features = np.zeros((*mask.shape, sizes.features), np.float32) if features is None else features
        if ids.max() >= sizes.vocabulary or features.shape[-1] != sizes.features:
            raise ValueError("the tokens are not this network's")
        trace = Trace(
            np.zeros((len(ids), heads, sizes.head_dim, tokens), np.float32),
            np.empty((kept, heads, tokens, tokens), np.float32),
            np.empty((kept, heads, sizes.prototypes, tokens), np.float32),
            np.empty((kept, heads, 4, sizes.head_dim, tokens), np.float32),
        )
        positions = np.zeros(mask.shape, np.float32) if positions is None else positions
        _forward(ids.astype(np.int64, copy=False), mask, _floats(features.mT), positions, self.weights, trace)
        return trace


def _floats(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array, np.float32)


@compiled
def _forward(
    ids: np.ndarray, mask: np.ndarray, features: np.ndarray, positions: np.ndarray, weights: Weights, trace: Trace
) -> None:
    """Fill the trace. Where it has room for one sequence only, each writes over the one before."""
    offsets = weights.layer_offsets
    stream = np.empty((weights.embedding.shape[1], ids.shape[1]), np.float32)
    inputs, states = np.empty_like(stream), np.empty_like(trace.centroids[0, 0])
    for row in range(len(ids)):
        kept, sequence = row % len(trace.attention), Sequence(inputs, positions[row : row + 1], mask[row])
        _embed(ids[row], weights.embedding, stream)
        add_product(stream, weights.feature_embedding, features[row])
        for layer in range(len(offsets) - 1):
            normalise_columns(stream, inputs)
            for head in range(offsets[layer], offsets[layer + 1]):
                projected, attention = trace.projected[kept, head], trace.attention[kept, head]
                assignment, centroids = trace.assignments[kept, head], trace.centroids[row, head]
                forward(sequence, weights.heads, head, Pass(projected, attention, states, assignment, centroids))
                if layer + 2 < len(offsets):
                    add_product(stream, weights.to_next_layer[head], centroids)


@compiled
def _embed(ids: np.ndarray, embedding: np.ndarray, stream: np.ndarray) -> None:
    summed = np.zeros((len(ids), len(stream)), np.float32)
    for token in range(len(ids)):
        for slot in range(ids.shape[1]):
            for first in range(0, len(stream), LANES):
                store(summed, token, first, load(summed, token, first) + load(embedding, ids[token, slot], first))
    for dimension in range(len(stream)):
        for token in range(len(ids)):
            stream[dimension, token] = summed[token, dimension]
