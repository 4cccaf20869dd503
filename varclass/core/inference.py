"""A trained network's forward pass in numpy.

Importing torch takes longer than classifying a few thousand genomes. Here each sequence is also computed apart from
its batch mates, so they can't change its last digits. The tests hold this to `Network`.

Shapes: B sequences, H heads, N tokens, d the width, v the head dimension, K prototypes.
"""

from typing import NamedTuple

import numpy as np

from varclass.core.settings import PADDING_SCORE, TEMPERATURE_RANGE, Architecture
from varclass.core.snapshot import Snapshot

_PATH_STEPS = 32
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
    reaches: np.ndarray  # (H, 1, 1)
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
        self.reaches = np.concatenate([layer.reaches.ravel() for layer in self._layers])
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
            np.exp([head["log_reach"] for head in heads]).reshape(-1, 1, 1),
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
        padding = np.where(mask, np.float32(0), np.float32(PADDING_SCORE))[:, None, :, None]
        centroids, attention, assignments, contents = [], [], [], []
        for layer in self._layers:
            projected = (layer.projections @ _normalise(stream).mT).reshape(
                len(ids), 4, len(layer.prototypes), -1, ids.shape[1]
            )
            queries, keys, values, own = projected.swapaxes(0, 1)
            scores = keys.mT @ queries
            if positions is not None:
                scores -= np.abs(positions[:, None, :, None] - positions[:, None, None]) * (1 / layer.reaches)
            if self.architecture.attention == "uniform":
                scores[:] = 0
            scores += padding
            contents.append((values, own))
            attention.append(_softmax(scores))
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
