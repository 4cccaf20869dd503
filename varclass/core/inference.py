"""A trained network's forward pass without torch.

Importing torch takes longer than classifying a few thousand genomes. Here each sequence is also computed apart from
its batch mates, so they can't change its last digits. The tests hold this to `Network`.

Shapes: B sequences, H heads (of all layers), N tokens, d the width, v the head dimension, K prototypes.
"""

from typing import NamedTuple

import numpy as np

from varclass.core.kernels import add_product, fill_rows, normalise_columns, softmax_columns
from varclass.core.settings import PADDING_SCORE, TEMPERATURE_RANGE, Architecture
from varclass.core.snapshot import Snapshot
from varclass.jit.compiled import compiled, unsigned
from varclass.jit.vectors import LANES, load, store

QUERY, KEY, VALUE, OWN = range(4)


class Trace(NamedTuple):
    centroids: np.ndarray  # (B, H, v, N)
    attention: np.ndarray  # (B, H, keys, queries)
    assignments: np.ndarray  # (B, H, K, N)
    projected: np.ndarray  # (B, H, 4, v, N) queries, keys, values and own content


class Weights(NamedTuple):
    embedding: np.ndarray  # (vocabulary, d)
    feature_embedding: np.ndarray  # (d, features)
    layer_offsets: np.ndarray  # (layers + 1) into the heads
    projections: np.ndarray  # (H, 4, v, d)
    slopes: np.ndarray  # (H) what a unit of distance takes from an attention score
    to_logits: np.ndarray  # (H, K, v) with the biases: −‖z − p‖² / T, less the ‖z‖² that a softmax ignores
    biases: np.ndarray  # (H, K)
    prototypes: np.ndarray  # (H, v, K)
    to_next_layer: np.ndarray  # (H, d, v)
    is_mlp: bool  # whether the logits pass through a ReLU, in place of DDCL's softmax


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
            _floats(projections),
            _floats(slopes),
            _floats(to_logits),
            _floats(biases),
            _floats(prototypes.mT),
            _floats(stacked("to_next_layer", dim, width).mT),
            sizes.mixer == "mlp",
        )

    def __call__(
        self, ids: np.ndarray, mask: np.ndarray, features: np.ndarray | None = None, positions: np.ndarray | None = None
    ) -> Trace:
        return self._run(ids, mask, features, positions, len(ids))

    def outputs(self, ids: np.ndarray, mask: np.ndarray, features: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The votes summed over the heads (B, N, outputs), without the cost of keeping each sequence's trace."""
        centroids = self._run(ids, mask, features, positions, 1).centroids.reshape(len(ids), -1, ids.shape[1])
        return centroids.mT @ self.readouts.reshape(-1, self.architecture.outputs) + self.offsets.sum(0)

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
    inputs = np.empty_like(stream)
    for row in range(len(ids)):
        kept = row % len(trace.attention)
        _embed(ids[row], weights.embedding, stream)
        add_product(stream, weights.feature_embedding, features[row])
        for layer in range(len(offsets) - 1):
            normalise_columns(stream, inputs)
            for head in range(offsets[layer], offsets[layer + 1]):
                projected, attention = trace.projected[kept, head], trace.attention[kept, head]
                _project(inputs, weights.projections[head], projected)
                _fill_bias(attention, positions, mask, row, weights.slopes[head])
                add_product(attention, projected[KEY].T, projected[QUERY])
                softmax_columns(attention)
                states = projected[OWN].copy()
                add_product(states, projected[VALUE], attention)
                assignment, centroids = trace.assignments[kept, head], trace.centroids[row, head]
                assign(states, weights.to_logits[head], weights.biases[head], weights.is_mlp, assignment)
                add_product(centroids, weights.prototypes[head], assignment)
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


@compiled
def _project(inputs: np.ndarray, projections: np.ndarray, projected: np.ndarray) -> None:
    rows = projected.reshape(-1, projected.shape[-1])
    rows[:] = 0
    add_product(rows, projections.reshape(len(rows), -1), inputs)


@compiled
def _fill_bias(scores: np.ndarray, positions: np.ndarray, mask: np.ndarray, row: int, slope: float) -> None:
    """(keys, queries): attention falls with distance, and ignores padding."""
    for key in range(len(scores)):
        at, padding = positions[unsigned(row), key], 0 if mask[unsigned(row), key] else PADDING_SCORE
        for query in range(0, len(scores), LANES):
            store(scores, key, query, padding - slope * abs(load(positions, row, query) - at))


@compiled
def assign(states: np.ndarray, to_logits: np.ndarray, biases: np.ndarray, is_mlp: bool, weights: np.ndarray) -> None:
    """Fill in the weight (K, N) of each of one head's prototypes for the states (v, N)."""
    fill_rows(weights, biases)
    add_product(weights, to_logits, states)
    if is_mlp:
        for index in np.ndindex(weights.shape):
            weights[index] = max(weights[index], 0)
    else:
        softmax_columns(weights)
