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
from varclass.genome.events import END, START, Genomes
from varclass.genome.lineages import NO_PARENT
from varclass.jit.compiled import compiled
from varclass.lineage.neighbours import Neighbours, find_neighbours
from varclass.lineage.readout import FALSE, NONE_OF_THESE, START_OUTPUTS, Observed, observe
from varclass.lineage.simulate.damage import BACKFILL, CONTAMINATION, SPLICE, damaged_at_random
from varclass.lineage.simulate.differences import differing_sites
from varclass.lineage.tokens import VariantTokeniser
from varclass.lineage.train.compiled_loss import CompiledLoss, measure
from varclass.lineage.train.examples import Examples, Truths
from varclass.lineage.train.hiding import hide
from varclass.lineage.train.targets import Targets
from varclass.lineage.train.tensor_loss import TensorLoss
from varclass.lineage.train.voting import as_tokens, total_outputs

_DAMAGE_WEIGHT = 2.0
_RELATED_PARTNERS = 0.5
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
        genomes, kinds = damaged_at_random(whole, _partners(truths.lineages, rng), self.scheme.reference, rng)
        batch = self.batch_of(genomes, truths._replace(lineages=np.where(kinds == SPLICE, NO_PARENT, truths.lineages)))
        targets, tiles, length = batch.targets, self.scheme.tiles, len(self.scheme.reference)
        _mark_false(whole.events, whole.offsets, kinds, targets.observed, targets.places, tiles, length, targets.false)
        return batch

    def batch_of(self, genomes: Genomes, truths: Truths) -> Batch:
        """Of genomes as they are given, with no base marked as false."""
        observed, neighbours, lanes = self._first_look(genomes, truths)
        encoded, labels = self.tokeniser.encode(observed, neighbours), self.examples.labels
        is_unknown = truths.lineages == NO_PARENT
        allowed = labels.allowed(labels.callable[truths.lineages], truths.days)
        allowed[:, is_unknown] = True  # no haplotype is right, so none is to be learnt
        false, unknown = np.zeros((*encoded.mask.shape, 2), np.float32), is_unknown.astype(np.float32)
        targets = Targets(
            observed, lanes, encoded.places, allowed, truths.own, truths.own_shifts, truths.hidden, false, unknown
        )
        return Batch(as_tokens(encoded), targets)

    def undamaged(self, count: int, rng: np.random.Generator) -> Iterator[tuple[Observed, np.ndarray]]:
        """About `count` genomes of known lineages as they are, in batches, with their nearest haplotypes."""
        for _ in range(0, count, _BATCH):
            observed, neighbours, _ = self._first_look(*self.examples.draw(_BATCH, rng, hiding=False))
            yield observed, neighbours.nearest

    def _first_look(self, genomes: Genomes, truths: Truths) -> tuple[Observed, Neighbours, np.ndarray]:
        """Also returns each event's genome."""
        tree, lanes = self.scheme.tree, np.repeat(np.arange(len(genomes)), np.diff(genomes.offsets))
        observed, left_out = observe(genomes, tree), (truths.hidden, truths.own, truths.own_shifts)
        self.examples.hider.forget_changes(observed, lanes, truths.hidden)
        neighbours = find_neighbours(observed, self.scheme, lambda scores: hide(scores, tree.lineages, *left_out))
        return observed, neighbours, lanes

    def measure(self, targets: Targets, outputs: np.ndarray, temperature: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Each genome's log loss, and whether its best haplotype is in a wrong lineage."""
        return measure(self.compiled_loss.scores(outputs, targets), targets.allowed, temperature)

    def score(self, network: Network, states: States, batch: Batch) -> Score:
        outputs = total_outputs(network, states)
        loss, error = self._label_loss(outputs, batch.targets)
        # Few genomes' calls turn on their damage, but every token can be asked whether it is damaged.
        false, unknown = torch.as_tensor(batch.targets.false), torch.as_tensor(batch.targets.none_of_these)
        misses = functional.binary_cross_entropy_with_logits(outputs[..., FALSE:NONE_OF_THESE], false, reduction="none")
        none_of_these = outputs[:, : self.scheme.tiles, NONE_OF_THESE].mean(1)
        loss = loss + functional.binary_cross_entropy_with_logits(none_of_these, unknown)
        return Score(loss + _DAMAGE_WEIGHT * (misses.sum(-1) * states.mask).mean(), error)

    def _label_loss(self, outputs: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
        if not is_gpu(outputs.device):
            return self.compiled_loss(outputs, targets)
        if outputs.device not in self._tensor_losses:
            self._tensor_losses[outputs.device] = TensorLoss(self.scheme, outputs.device)
        return self._tensor_losses[outputs.device](outputs, targets)


def untrained_outputs(batch: Batch) -> np.ndarray:
    return np.broadcast_to(np.array(START_OUTPUTS, np.float32), (*batch.tokens.mask.shape, len(START_OUTPUTS)))


def _partners(lineages: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each genome, another of the batch. Half are its closest relative there, as in a lab's own run."""
    order, closest = np.argsort(lineages), np.empty(len(lineages), np.int64)
    closest[order] = np.roll(order, 1)
    return np.where(rng.random(len(order)) < _RELATED_PARTNERS, closest, np.roll(np.arange(len(order)), 1))


@compiled
def _mark_false(
    whole: np.ndarray,
    whole_offsets: np.ndarray,
    kinds: np.ndarray,
    damaged: Observed,
    places: np.ndarray,
    tiles: int,
    length: int,
    false: np.ndarray,
) -> None:
    """The tiles and the changes in which a genome now has a base that it didn't."""
    events, offsets, _, _ = damaged
    for lane, kind in enumerate(kinds):
        if kind != BACKFILL and kind != CONTAMINATION:
            continue
        row, end = offsets[lane], offsets[lane + 1]
        for site in differing_sites(whole[whole_offsets[lane] : whole_offsets[lane + 1]], events[row:end]):
            while row < end and events[row, END] <= site:
                row += 1
            tile = site * tiles // length
            has_token = row < end and events[row, START] == site and places[row] >= tiles
            for place in (tile, places[row] if has_token else tile):
                false[lane, place, 0], false[lane, place, 1] = 1, kind == CONTAMINATION
