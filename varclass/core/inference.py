"""A trained network's forward pass without torch.

Importing torch takes longer than classifying a few thousand genomes. Here each sequence is also computed apart from
its batch mates, so they can't change its last digits. The tests hold this to `Network`.

Shapes: B sequences, H heads, N tokens, d the width, v the head dimension, K prototypes.
"""

import math
from typing import NamedTuple

import numpy as np

from varclass.compiled import compiled
from varclass.core.settings import PADDING_SCORE, TEMPERATURE_RANGE, Architecture
from varclass.core.snapshot import Snapshot

_PATH_STEPS = 32
_FLOOR = np.float32(-30)
_TAYLOR = tuple(np.float32(1 / math.factorial(power)) for power in range(6, 0, -1))
_SMALLEST_EXPONENT = -60.0  # below this, exp would give denormals, which are slow


class Trace(NamedTuple):
    centroids: np.ndarray  # (B, H, v, N)
    attention: list[np.ndarray]  # for each layer (B, H, keys, queries)
    assignments: list[np.ndarray]  # for each layer (B, H, K, N)
    contents: list[tuple[np.ndarray, np.ndarray]]  # for each layer, the values and own content (B, H, v, N)


class _Layer(NamedTuple):
    projections: np.ndarray  # (4·H·v, d) queries, keys, values and own content
    prototypes: np.ndarray  # (H, K, v)
    temperatures: np.ndarray  # (H, 1, 1)
    reaches: np.ndarray  # (H)
    hidden: np.ndarray | None  # (H, K, v) where an MLP stands in for DDCL
    to_next_layer: np.ndarray  # (d, H·v)


class FrozenNetwork:
    def __init__(self, snapshot: Snapshot) -> None:
        description, arrays = snapshot.description["network"], snapshot.part("network.")
        self.architecture = Architecture(**description["architecture"])
        self._embedding, self._feature_embedding = arrays["embedding"], arrays["feature_embedding"]
        self._layers: list[_Layer] = []
        every_head = []
        for index, ranks in enumerate(description["ranks"]):
            heads = [snapshot.part(f"network.layers.{index}.heads.{head}.") for head in range(len(ranks))]
            self._layers.append(self._stack(heads))
            every_head += heads
        self.readouts = np.stack([head["readout"] for head in every_head])  # (H, v, outputs)
        self.reaches = np.concatenate([layer.reaches for layer in self._layers])
        self.offsets = np.stack([head["offset"] for head in every_head])  # (H, outputs)

    def _stack(self, heads: list[dict[str, np.ndarray]]) -> _Layer:
        def rows(head: dict[str, np.ndarray], name: str) -> np.ndarray:
            rank = head[name].shape[1]
            scale = np.float32(rank**-0.5 if name == "query" else 1)
            return np.pad(head[name].T * scale, ((0, self.architecture.head_dim - rank), (0, 0)))

        return _Layer(
            np.concatenate([rows(head, name) for name in ("query", "key", "value", "own") for head in heads]),
            np.stack([head["prototypes"] for head in heads]),
            np.exp([head["log_temperature"] for head in heads]).clip(*TEMPERATURE_RANGE).reshape(-1, 1, 1),
            np.exp([head["log_reach"] for head in heads]),
            np.stack([head["hidden"].T for head in heads]) if self.architecture.mixer == "mlp" else None,
            np.concatenate([head["to_next_layer"] for head in heads]).T,
        )

    def __call__(
        self, ids: np.ndarray, mask: np.ndarray, features: np.ndarray | None = None, positions: np.ndarray | None = None
    ) -> Trace:
        stream = self._embedding[ids[..., 0]]
        for slot in range(1, ids.shape[-1]):
            stream += self._embedding[ids[..., slot]]
        if features is not None:
            stream += features @ self._feature_embedding
        places = np.zeros(mask.shape, np.float32) if positions is None else positions
        centroids, attention, assignments, contents = [], [], [], []
        for layer in self._layers:
            projected = (layer.projections @ _normalise(stream).mT).reshape(
                len(ids), 4, len(layer.prototypes), -1, ids.shape[1]
            )
            queries, keys, values, own = projected.swapaxes(0, 1)
            scores = keys.mT @ queries
            if self.architecture.attention == "uniform":
                scores[:], places = 0, np.zeros_like(places)
            _attend(scores, places, mask, layer.reaches)
            contents.append((values, own))
            attention.append(scores)
            assignments.append(_mix(layer, values @ attention[-1] + own))
            centroids.append(layer.prototypes.mT @ assignments[-1])
            if layer is not self._layers[-1]:
                stream = stream + (layer.to_next_layer @ centroids[-1].reshape(len(ids), -1, ids.shape[1])).mT
        return Trace(np.concatenate(centroids, axis=1), attention, assignments, contents)

    def votes(self, trace: Trace) -> np.ndarray:
        """Each head's outputs for each token: (B, H, N, outputs)."""
        return trace.centroids.mT @ self.readouts + self.offsets[:, None]

    def credit(self, trace: Trace, directions: np.ndarray) -> tuple[np.ndarray, float]:
        """For a batch of one, split Σ direction · centroid among the tokens whose content caused it: (H, N).

        Attention carries a token's content into the states of others, so their votes are traced back along the
        gradient, averaged over the path from an empty state. Also returns what empty states would have given.
        """
        credits, empty = [], 0.0
        per_layer = np.split(directions, np.cumsum([len(layer.prototypes) for layer in self._layers])[:-1])
        path = ((np.arange(_PATH_STEPS) + 0.5) / _PATH_STEPS)[:, None, None, None]
        for layer, direction, attention, (values, own) in zip(
            self._layers, per_layer, trace.attention, trace.contents, strict=True
        ):
            worth, states = layer.prototypes @ direction[..., None], values @ attention + own  # worth is (H, K, 1)
            along = _mix(layer, path * states)
            deviations = along * (worth - (along * worth).sum(-2, keepdims=True))
            gradients = 2 / layer.temperatures * (layer.prototypes.mT @ deviations.mean(0))
            carried = (attention * (values.mT @ gradients))[0]  # (H, from, to)
            start, end = ((_mix(layer, one) * worth).sum(-2)[0] for one in (0 * states, states))
            credits.append(end - start - carried.sum(1) + carried.sum(2))
            empty += float(start.sum())
        return np.concatenate(credits), empty


@compiled
def _attend(scores: np.ndarray, positions: np.ndarray, mask: np.ndarray, reaches: np.ndarray) -> None:
    """Turn scores (B, H, keys, queries) into attention, in place. Every inner loop runs along the queries."""
    size = scores.shape[2]
    top, total = np.empty(size, np.float32), np.empty(size, np.float32)
    for row in range(len(scores)):
        for head in range(len(reaches)):
            slope = np.float32(1 / reaches[head])
            top[:], total[:] = -np.inf, 0
            for key in range(size):
                at, padding = positions[row, key], np.float32(0 if mask[row, key] else PADDING_SCORE)
                for query in range(size):
                    score = scores[row, head, key, query] + padding - slope * abs(positions[row, query] - at)
                    scores[row, head, key, query] = score
                    top[query] = score if score > top[query] else top[query]
            for key in range(size):
                for query in range(size):
                    scores[row, head, key, query] = weight = _exp(scores[row, head, key, query] - top[query])
                    total[query] += weight
            for query in range(size):
                total[query] = 1 / total[query]
            for key in range(size):
                for query in range(size):
                    scores[row, head, key, query] *= total[query]


@compiled
def _exp(exponent: np.float32) -> np.float32:
    """exp(x) for x ≤ 0, as (exp(x / 32))³², to about 1e-6. Plain arithmetic vectorises; a library call wouldn't."""
    x = (exponent if exponent > _FLOOR else _FLOOR) * np.float32(1 / 32)
    a, b, c, d, e, one = _TAYLOR
    value = (((((a * x + b) * x + c) * x + d) * x + e) * x + one) * x + one
    for _ in range(5):
        value *= value
    return value


def _normalise(stream: np.ndarray) -> np.ndarray:
    centred = stream - stream.mean(-1, keepdims=True)
    variance = np.einsum("bnd,bnd->bn", centred, centred) / stream.shape[-1]
    centred *= (1 / np.sqrt(variance + 1e-5))[..., None]
    return centred


def _mix(layer: _Layer, states: np.ndarray) -> np.ndarray:
    if layer.hidden is not None:
        return np.maximum(layer.hidden @ states, 0)
    scaled = layer.prototypes / layer.temperatures
    return _softmax(2 * scaled @ states - (scaled * layer.prototypes).sum(-1, keepdims=True))


def _softmax(scores: np.ndarray) -> np.ndarray:
    """In place, down the rows, where numpy's reductions are vectorised."""
    scores -= scores.max(-2, keepdims=True)
    np.exp(np.maximum(scores, _SMALLEST_EXPONENT, out=scores), out=scores)
    scores *= 1 / scores.sum(-2, keepdims=True)
    return scores
