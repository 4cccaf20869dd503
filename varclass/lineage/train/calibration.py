"""Genomes held out of training: the temperature and the novelty limit that they set, and what they show."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from varclass.core.device import move
from varclass.core.network import Network
from varclass.core.task import Batch
from varclass.genome.events import LabelledGenome
from varclass.lineage.flags.private_changes import PrivateChanges
from varclass.lineage.train.compiled_loss import measure
from varclass.lineage.train.task import LineageTask, untrained_outputs
from varclass.lineage.train.voting import cast_votes, total_outputs

_HELD_OUT_SHARE, _HELD_OUT_RANGE = 0.06, (100, 2000)
_CALIBRATION_BATCHES, _CALIBRATION_BATCH = 96, 64
_TEMPERATURES = np.geomspace(0.7, 2.0, 13)
_NOVEL_QUANTILE = 0.995


def hold_out(genomes: Sequence[LabelledGenome]) -> tuple[list[LabelledGenome], list[LabelledGenome]]:
    """The same part for every seed. If it would be too small, all are trained on, and simulated genomes calibrate."""
    fewest, most = _HELD_OUT_RANGE
    size = min(int(_HELD_OUT_SHARE * len(genomes)), most)
    chosen = set(np.random.default_rng(0).permutation(len(genomes))[: size if size >= fewest else 0].tolist())
    kept = [one for index, one in enumerate(genomes) if index not in chosen]
    return kept, [genomes[index] for index in sorted(chosen)]


class HeldOut:
    """Damaged genomes that shaped neither the haplotypes, nor the priors, nor the weights."""

    def __init__(self, task: LineageTask, network: Network) -> None:
        self._task, self._network = task, network

    def _batches(self, count: int) -> Iterator[Batch]:
        return (self._task.batch(0, _CALIBRATION_BATCH, np.random.default_rng([0, index, 1])) for index in range(count))

    def best_temperature(self) -> float:
        losses = np.zeros(len(_TEMPERATURES))
        for tokens, targets in self._batches(_CALIBRATION_BATCHES):
            scores = self._task.compiled_loss.scores(cast_votes(self._network, tokens), targets)
            losses += [measure(scores, targets.allowed, one)[0].sum() for one in _TEMPERATURES]
        return round(float(_TEMPERATURES[losses.argmin()]), 4)

    def novelty_limit(self) -> float:
        """More private changes than nearly any ordinary genome has, and enough for the dataset's QC to warn."""
        counts = [
            PrivateChanges(observed, nearest, self._task.scheme).changes
            for observed, nearest in self._task.undamaged(_HELD_OUT_RANGE[1], np.random.default_rng([0, 0, 2]))
        ]
        usual = np.quantile(np.concatenate(counts), _NOVEL_QUANTILE)
        return math.floor(max(usual, self._task.scheme.qc.private_warning)) + 1

    @torch.no_grad()
    def report(self, temperature: float) -> dict[str, Any]:
        """Log loss and top-1 error: untrained, trained, and with each head silenced."""
        network, rows = self._network, []
        for batch in self._batches(_CALIBRATION_BATCHES // 2):
            tokens = move(batch.tokens, network.device)
            whole = network(tokens)
            passes = [whole, *(network.silence(head, tokens, whole) for head in network.heads)]
            outputs = [total_outputs(network, states).cpu().numpy() for states in passes]
            measures = [self._task.measure(batch.targets, one, temperature) for one in outputs]
            rows.append([self._task.measure(batch.targets, untrained_outputs(batch)), *measures])
        untrained, trained, *without = (
            {"log_loss": round(loss, 4), "error": round(error, 4)}
            for loss, error in np.mean(rows, axis=(0, 3)).tolist()
        )
        return {
            "real_genomes": self._task.examples.real_genomes,
            "untrained": untrained,
            "trained": trained,
            "without_head": without,
        }
