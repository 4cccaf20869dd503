"""A model with the dense readout, opened for use. On the CPU it needs no torch."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from varclass.core.inference import FrozenNetwork
from varclass.core.padding import pad
from varclass.core.settings import DeviceName
from varclass.models.job import snapshot_of
from varclass.models.model_file import ModelFile

_BATCH = 128


class DenseClassifier:
    def __init__(self, model: ModelFile, device: DeviceName) -> None:
        """The network is small, so `auto` leaves it on the CPU."""
        with model.parsing():
            self.labels: list[str] = model.document["labels"]
            self._scores = FrozenNetwork(snapshot_of(model)).class_scores
        if device == "cuda":
            from varclass.core.dense import predict_scores
            from varclass.core.device import choose_device
            from varclass.core.network import Network

            self._scores = partial(predict_scores, Network.restore(snapshot_of(model)).to(choose_device(device)))

    def classify(self, sequences: Sequence[np.ndarray]) -> list[tuple[str, float]]:
        """Each sequence's likeliest label, and its probability."""
        scores = np.empty((len(sequences), len(self.labels)))
        by_length = np.argsort([len(sequence) for sequence in sequences])  # so that little of a batch is padding
        for start in range(0, len(sequences), _BATCH):
            rows = by_length[start : start + _BATCH]
            scores[rows] = self._scores(*pad([sequences[row] for row in rows]))
        probabilities = 1 / np.exp(scores - scores.max(1, keepdims=True)).sum(1)
        return [(self.labels[best], float(p)) for best, p in zip(scores.argmax(1), probabilities, strict=True)]
