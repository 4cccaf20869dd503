"""The lineage task: damaged genomes in, and the log loss of their labels under the haplotype readout."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from varclass.core.network import Network, States
from varclass.core.task import Baseline, Batch, Score
from varclass.genome.events import Genomes, LabelledGenome
from varclass.genome.lineages import NO_PARENT
from varclass.jit.compiled import compiled, unsigned
from varclass.lineage.readout import (
    ABSENT,
    FALSE,
    PENALTY,
    START_OUTPUTS,
    VOTE,
    Observed,
    best_haplotypes,
    observe,
    plain_scores,
)
from varclass.lineage.scheme.from_genomes import MIN_RECURRENCE, Labels
from varclass.lineage.scheme.scheme import Tree
from varclass.lineage.simulate.damage import damaged_at_random
from varclass.lineage.simulate.genomes import Simulator
from varclass.lineage.tokens import VariantTokeniser
from varclass.lineage.train.voting import as_tokens, total_outputs

_SIMULATED_SHARE = 0.1  # beside real genomes, so that lineages without any are practised too
_ENOUGH_REAL = 2000  # with fewer real genomes than this, simulated ones make up the difference
_DAMAGE_WEIGHT = 2.0
_LABEL_NOISE = 1e-3  # a wrong label can cost no more than −log of this
_NEGLIGIBLE = 18.0  # in log probability below the best haplotype
_HIDDEN = -1e4
_BASELINE_BATCHES, _BATCH = 32, 64
_LEAST_BASELINE = Baseline(0.05, 0.02)  # on an easy scheme, growth would otherwise chase noise


class Targets(NamedTuple):
    observed: Observed
    places: np.ndarray
    allowed: np.ndarray  # (H, B)
    own: np.ndarray  # (B) the haplotype that each genome itself added to
    own_shifts: np.ndarray  # (B) the change to that log prior that takes the genome out again
    false: torch.Tensor | None = None  # (B, N) how much of each token's place was backfilled or contaminated


class LineageTask:
    def __init__(
        self, tokeniser: VariantTokeniser, genomes: Sequence[LabelledGenome], own: Sequence[int] | None
    ) -> None:
        """`own` is the haplotype at which each genome was counted, or None for genomes that were held out."""
        self.tokeniser, self.genomes, self._own = tokeniser, genomes, own
        scheme = self.scheme = tokeniser.scheme
        self._labels, self._simulator = Labels(scheme), Simulator(scheme)
        self._real_share = (
            min(len(genomes) / _ENOUGH_REAL, 1) * (1 - _SIMULATED_SHARE) if own is not None else bool(genomes)
        )
        stored = scheme.haplotypes
        self._is_spare = (stored.parents != NO_PARENT) & (stored.lineages == stored.lineages[stored.parents])
        self._is_spare[stored.parents[stored.parents != NO_PARENT]] = False
        # A genome must not find itself: new genomes won't.
        self._shifts = np.log1p(-np.minimum(stored.counts, 1) / scheme.weights)
        self._shifts[self._is_spare & stored.learnt & (stored.counts <= MIN_RECURRENCE)] = _HIDDEN

    @cached_property
    def baseline(self) -> Baseline:
        batches = (self.batch(0, _BATCH, np.random.default_rng(seed)) for seed in range(_BASELINE_BATCHES))
        loss, error = np.mean([self.measure(batch.targets, untrained_outputs(batch)) for batch in batches], axis=(0, 2))
        return Baseline(max(float(loss), _LEAST_BASELINE.loss), max(float(error), _LEAST_BASELINE.error))

    def _draw(self, rng: np.random.Generator) -> tuple[LabelledGenome, int, float]:
        if rng.random() < self._real_share:
            index = int(rng.integers(len(self.genomes)))
            if self._own is None:
                return self.genomes[index], 0, 0.0
            return self.genomes[index], self._own[index], self._shifts[self._own[index]]
        haplotype = self._simulator.haplotype(rng, natural=not self.genomes)
        label = self.scheme.hierarchy.names[self.scheme.haplotypes.lineages[haplotype]]
        # A tip of the tree that is hidden stands in for a real genome that the tree lacks.
        shift = _HIDDEN if self._is_spare[haplotype] and rng.random() < 0.5 else 0.0
        return LabelledGenome(self._simulator.genome(haplotype, rng), label), haplotype, shift

    def batch(self, step: int, size: int, rng: np.random.Generator) -> Batch:
        genomes, own, shifts = zip(*(self._draw(rng) for _ in range(size)), strict=True)
        events, cuts = zip(
            *(
                damaged_at_random(one.events, genomes[index - 1].events, self.scheme.reference, rng)
                for index, one in enumerate(genomes)
            ),
            strict=True,
        )
        batch = self.batch_of(events, genomes, own, shifts)
        positions, tiles = np.asarray(batch.tokens.positions), self.scheme.tiles
        false = np.zeros(positions.shape, np.float32)
        for lane in range(size):
            _mark_false(cuts[lane] * (tiles / len(self.scheme.reference)), positions[lane], tiles, false[lane])
        return batch._replace(targets=batch.targets._replace(false=torch.from_numpy(false)))

    def batch_of(
        self,
        events: Sequence[np.ndarray],
        genomes: Sequence[LabelledGenome],
        own: Sequence[int] | None = None,
        shifts: Sequence[float] | None = None,
    ) -> Batch:
        """`events` are the genomes' own, already damaged. Genomes that were held out need no `own` or `shifts`."""
        zeros = [0] * len(events)
        haplotypes, by = np.array(own or zeros), np.array(shifts or zeros, np.float32)
        observed, nearest = self._first_look(events, haplotypes, by)
        encoded = self.tokeniser.encode(observed, nearest)
        targets = Targets(observed, encoded.places, self._labels.allowed(genomes), haplotypes, by)
        return Batch(as_tokens(encoded), targets)

    def undamaged(self, count: int, rng: np.random.Generator) -> Iterator[tuple[Observed, np.ndarray]]:
        """About `count` genomes as they are, in batches, with their nearest haplotypes."""
        for _ in range(0, count, _BATCH):
            genomes, own, shifts = zip(*(self._draw(rng) for _ in range(_BATCH)), strict=True)
            yield self._first_look([genome.events for genome in genomes], np.array(own), np.array(shifts, np.float32))

    def _first_look(
        self, events: Sequence[np.ndarray], own: np.ndarray, shifts: np.ndarray
    ) -> tuple[Observed, np.ndarray]:
        observed = observe(Genomes.of(events), self.scheme.tree)
        plain = plain_scores(observed, self.scheme.tree, self.scheme.tiles)
        plain[own, np.arange(len(own))] += shifts
        return observed, best_haplotypes(plain)

    def _scores(self, targets: Targets, outputs: np.ndarray) -> np.ndarray:
        scores = self.tokeniser.scores(targets.observed, targets.places, outputs)
        scores[targets.own, np.arange(len(outputs))] += targets.own_shifts
        return scores

    def measure(self, targets: Targets, outputs: np.ndarray, temperature: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """Each genome's log loss, and whether its best haplotype is in a wrong lineage."""
        scores = self._scores(targets, outputs) / np.float32(temperature)
        return _log_loss(scores, best_haplotypes(scores), targets.allowed)

    def score(self, network: Network, states: States, batch: Batch) -> Score:
        outputs, targets = total_outputs(network, states), batch.targets
        scores = self._scores(targets, outputs.detach().cpu().numpy())
        losses, wrong = _log_loss(scores, best_haplotypes(scores), targets.allowed)
        loss, error = outputs.new_tensor(losses.mean()), outputs.new_tensor(wrong.mean())
        if outputs.requires_grad:
            # The readout is compiled, not traced, so its gradient enters through a term whose value is zero.
            gradient = np.zeros(outputs.shape, np.float32)
            _pull_back(scores, targets.observed, targets.places, self.scheme.tree, self.scheme.tiles, gradient)
            pull = (outputs - outputs.detach()) * torch.from_numpy(gradient).to(outputs.device)
            loss = loss + pull.sum() / len(losses)
        if targets.false is not None:
            # Few genomes' calls turn on their damage, but every token can be asked whether it is damaged.
            misses = functional.binary_cross_entropy_with_logits(
                outputs[..., FALSE], targets.false.to(outputs.device), reduction="none"
            )
            loss = loss + _DAMAGE_WEIGHT * (misses * states.mask).mean()
        return Score(loss, error)


def untrained_outputs(batch: Batch) -> np.ndarray:
    return np.broadcast_to(np.array(START_OUTPUTS, np.float32), (*batch.tokens.mask.shape, len(START_OUTPUTS)))


@compiled
def _mark_false(cuts: np.ndarray, positions: np.ndarray, tiles: int, false: np.ndarray) -> None:
    for stretch in range(0, len(cuts), 2):
        start, end = cuts[stretch], cuts[stretch + 1]
        for tile in range(int(start), min(int(end) + 1, tiles)):
            false[tile] += min(end, tile + 1) - max(start, tile)
        for place in range(tiles, len(positions)):
            false[place] += start <= positions[place] < end


@compiled
def _log_loss(scores: np.ndarray, best: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each lane's loss and error. The scores are overwritten with the gradient of the loss."""
    lanes = len(best)
    top, total, right = np.empty(lanes, np.float32), np.zeros(lanes), np.zeros(lanes)
    losses, wrong = np.empty(lanes), np.empty(lanes)
    for lane in range(lanes):
        top[lane], wrong[lane] = scores[best[lane], lane], not allowed[best[lane], lane]
    for node in range(len(scores)):
        for lane in range(lanes):
            gap = scores[node, lane] - top[lane]
            scores[node, lane] = 0
            if gap > -_NEGLIGIBLE:
                scores[node, lane] = weight = math.exp(gap)
                total[lane] += weight
                right[lane] += weight * allowed[node, lane]
    push, pull = np.empty(lanes, np.float32), np.empty(lanes, np.float32)
    for lane in range(lanes):
        likelihood = right[lane] / total[lane] + _LABEL_NOISE
        losses[lane] = math.log((1 + _LABEL_NOISE) / likelihood)
        pull[lane] = 1 / (total[lane] * likelihood)
        push[lane] = pull[lane] * right[lane] / total[lane]
    for node in range(len(scores)):
        for lane in range(lanes):
            scores[node, lane] *= push[lane] - pull[lane] * np.float32(allowed[node, lane])
    return losses, wrong


@compiled
def _pull_back(
    by_haplotype: np.ndarray, observed: Observed, places: np.ndarray, tree: Tree, tiles: int, gradient: np.ndarray
) -> None:
    """The readout in reverse: from the gradient of the scores (H, B) to that of the outputs (B, N, outputs)."""
    _, offsets, tokens, states = observed
    parents, edge_offsets, edge_tokens, signs = tree.parents, tree.edge_offsets, tree.edge_tokens, tree.edge_signs
    lanes = states.shape[1]
    by_token, by_slot = np.zeros(states.shape, np.float32), np.zeros((2 * tiles, lanes), np.float32)
    subtree = np.empty(lanes, np.float32)
    for node in range(len(parents) - 1, -1, -1):
        for lane in range(lanes):
            subtree[lane] = by_haplotype[unsigned(node), lane]
        for edge in range(edge_offsets[node], edge_offsets[node + 1]):
            token, sign = unsigned(edge_tokens[edge]), signs[edge]
            for lane in range(lanes):
                by_token[token, lane] += sign * subtree[lane]
        if parents[node] != NO_PARENT:
            parent = unsigned(parents[node])
            for lane in range(lanes):
                by_haplotype[parent, lane] += subtree[lane]
    for token in range(len(states)):
        slot = unsigned(tree.slots[token])
        for lane in range(lanes):
            by_slot[slot, lane] -= by_token[token, lane] * np.float32(states[token, lane] == ABSENT)
    for lane in range(lanes):
        for slot in range(2 * tiles):
            gradient[lane, slot // 2, PENALTY + slot % 2] = by_slot[slot, lane]
        for row in range(offsets[lane], offsets[lane + 1]):
            if tokens[row] >= 0:
                gradient[lane, places[row], VOTE] += by_token[tokens[row], lane]
