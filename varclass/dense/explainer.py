"""Explanations from the dense readout, by word or by k-mer."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from varclass.core.credit import credit
from varclass.core.inference import FrozenNetwork
from varclass.models.explanation import Explanation, Margin, head_ids, part, strongest_first, view_heads
from varclass.models.job import snapshot_of
from varclass.models.model_file import ModelFile


class DenseExplainer:
    def __init__(self, model: ModelFile) -> None:
        with model.parsing():
            self._model, self._network = model, FrozenNetwork(snapshot_of(model))

    def __call__(self, name: str, ids: np.ndarray, tokens: Sequence[str]) -> Explanation:
        """`ids` (n, slots) are those of the n `tokens`. The prior is what the heads give tokens with no content."""
        network, labels = self._network, self._model.document["labels"]
        if not len(ids):
            ids, tokens = np.zeros((1, ids.shape[1]), np.int64), [""]
        mask = np.ones(len(ids), np.bool_)
        trace = network(ids[None], mask[None])
        pooling, offsets = len(ids) ** -0.5, network.offsets.sum(0)
        scores = pooling * np.einsum("hvn,hvc->c", trace.centroids[0], network.readouts) + offsets
        call, rival = np.argsort(-scores)[:2]
        directions = pooling * (network.readouts[..., call] - network.readouts[..., rival])
        votes, empty = credit(network.weights.heads, trace, directions)
        parts = strongest_first([part(token, "", votes[:, at]) for at, token in enumerate(tokens)])
        prior = empty + float(offsets[call] - offsets[rival])
        margin = Margin("runner_up", labels[rival], float(scores[call] - scores[rival]), parts, [], prior)
        names = {at: (token, "") for at, token in enumerate(tokens)}
        heads = view_heads(trace, mask, head_ids(self._model.document["core"]), names, np.arange(len(ids)))
        confidence = round(float(softmax(scores)[call]), 4)
        return Explanation(name, self._model.id, labels[call], confidence, "", labels[call], [margin], heads)
