"""The lineage task: damaged genomes in, and the log loss of their labels under the haplotype readout."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from varclass.core.device import is_gpu
from varclass.core.network import Network, States
from varclass.core.task import Baseline, Batch, Score
from varclass.genome.events import Genomes
from varclass.jit.compiled import compiled
from varclass.lineage.readout import FALSE, START_OUTPUTS, Observed, best_haplotypes, observe, plain_scores
from varclass.lineage.simulate.damage import FalseStretches, damaged_at_random
from varclass.lineage.tokens import VariantTokeniser
from varclass.lineage.train.compiled_loss import CompiledLoss, measure
from varclass.lineage.train.examples import Examples, Truths
from varclass.lineage.train.targets import Targets
from varclass.lineage.train.tensor_loss import TensorLoss
from varclass.lineage.train.voting import as_tokens, total_outputs

_DAMAGE_WEIGHT = 2.0
_BASELINE_BATCHES, _BATCH = 32, 64
_LEAST_BASELINE = Baseline(0.05, 0.02)  # on an easy scheme, growth would otherwise chase noise


class LineageTask:
    """A batch is a few compiled calls, which release the GIL, so threads can make them as fast as a GPU takes them."""

    def __init__(self, tokeniser: VariantTokeniser, examples: Examples) -> None:
        self.tokeniser, self.examples, self.scheme = tokeniser, examples, tokeniser.scheme
        self.compiled_loss = CompiledLoss(tokeniser)
        self._tensor_losses: dict[torch.device, TensorLoss] = {}

    @cached_property
    def baseline(self) -> Baseline:
        batches = (self.batch(0, _BATCH, np.random.default_rng(seed)) for seed in range(_BASELINE_BATCHES))
        loss, error = np.mean([self.measure(batch.targets, untrained_outputs(batch)) for batch in batches], axis=(0, 2))
        return Baseline(max(float(loss), _LEAST_BASELINE.loss), max(float(error), _LEAST_BASELINE.error))

    def batch(self, step: int, size: int, rng: np.random.Generator) -> Batch:
        whole, truths = self.examples.draw(size, rng)
        genomes, false = damaged_at_random(whole, self.scheme.reference, rng)
        batch, scheme = self.batch_of(genomes, truths), self.scheme
        _mark_false(false, np.asarray(batch.tokens.positions), scheme.tiles, len(scheme.reference), batch.targets.false)
        return batch

    def batch_of(self, genomes: Genomes, truths: Truths) -> Batch:
        """Of genomes as they are given, with no base marked as false."""
        observed, nearest = self._first_look(genomes, truths)
        encoded = self.tokeniser.encode(observed, nearest)
        lanes = np.repeat(np.arange(len(genomes)), np.diff(genomes.offsets))
        allowed = self.examples.labels.allowed(truths.lineages, truths.days)
        false = np.zeros(encoded.mask.shape, np.float32)
        targets = Targets(observed, lanes, encoded.places, allowed, truths.own, truths.own_shifts, false)
        return Batch(as_tokens(encoded), targets)

    def undamaged(self, count: int, rng: np.random.Generator) -> Iterator[tuple[Observed, np.ndarray]]:
        """About `count` genomes as they are, in batches, with their nearest haplotypes."""
        return (self._first_look(*self.examples.draw(_BATCH, rng)) for _ in range(0, count, _BATCH))

    def _first_look(self, genomes: Genomes, truths: Truths) -> tuple[Observed, np.ndarray]:
        observed = observe(genomes, self.scheme.tree)
        plain = plain_scores(observed, self.scheme.tree, self.scheme.tiles)
        plain[truths.own, np.arange(len(genomes))] += truths.own_shifts
        return observed, best_haplotypes(plain)

    def measure(self, targets: Targets, outputs: np.ndarray, temperature: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Each genome's log loss, and whether its best haplotype is in a wrong lineage."""
        return measure(self.compiled_loss.scores(outputs, targets), targets.allowed, temperature)

    def score(self, network: Network, states: States, batch: Batch) -> Score:
        outputs = total_outputs(network, states)
        loss, error = self._label_loss(outputs, batch.targets)
        # Few genomes' calls turn on their damage, but every token can be asked whether it is damaged.
        false = torch.as_tensor(batch.targets.false)
        misses = functional.binary_cross_entropy_with_logits(outputs[..., FALSE], false, reduction="none")
        return Score(loss + _DAMAGE_WEIGHT * (misses * states.mask).mean(), error)

    def _label_loss(self, outputs: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
        if not is_gpu(outputs.device):
            return self.compiled_loss(outputs, targets)
        if outputs.device not in self._tensor_losses:
            self._tensor_losses[outputs.device] = TensorLoss(self.scheme, outputs.device)
        return self._tensor_losses[outputs.device](outputs, targets)


def untrained_outputs(batch: Batch) -> np.ndarray:
    return np.broadcast_to(np.array(START_OUTPUTS, np.float32), (*batch.tokens.mask.shape, len(START_OUTPUTS)))


@compiled
def _mark_false(stretches: FalseStretches, positions: np.ndarray, tiles: int, length: int, false: np.ndarray) -> None:
    """For a tile, the share of it that is false; for a change, whether it is."""
    cuts, offsets, _ = stretches
    for lane in range(len(false)):
        for cut in range(offsets[lane], offsets[lane + 1], 2):
            start, end = cuts[cut] * tiles / length, cuts[cut + 1] * tiles / length
            for tile in range(int(start), min(int(end) + 1, tiles)):
                false[lane, tile] += min(end, tile + 1) - max(start, tile)
            for place in range(tiles, false.shape[1]):
                false[lane, place] += start <= positions[lane, place] < end
