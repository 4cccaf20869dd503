"""The labels' log loss under the compiled readout, with its gradient written out. On a CPU this is the faster.

With p the softmax of a genome's scores, r the share of p that its label allows, and ε the label noise:

    loss = log(1 + ε) − log(r + ε)          ∂loss / ∂score[h] = p[h] (r − allowed[h]) / (r + ε)

Scores are linear in the votes and penalties, so their gradient is the readout run backwards.
"""

import math

import numpy as np
import torch
from torch import Tensor

from varclass.genome.lineages import NO_PARENT
from varclass.jit.compiled import compiled, unsigned
from varclass.jit.vectors import LANES, load, store
from varclass.lineage.readout import ABSENT, PENALTY, VOTE, Observed, best_haplotypes
from varclass.lineage.scheme.scheme import PENALTIES_PER_TILE, Tree
from varclass.lineage.tokens import VariantTokeniser
from varclass.lineage.train.hiding import hide
from varclass.lineage.train.targets import LABEL_NOISE, Targets

_NEGLIGIBLE = 16.0  # in log probability below the best haplotype


class CompiledLoss:
    def __init__(self, tokeniser: VariantTokeniser) -> None:
        self._tokeniser = tokeniser

    def scores(self, outputs: np.ndarray, targets: Targets) -> np.ndarray:
        scores = self._tokeniser.scores(targets.observed, targets.places, outputs)
        return hide(scores, self._tokeniser.scheme.tree.lineages, targets.hidden, targets.own, targets.own_shifts)

    def __call__(self, outputs: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
        """The mean loss and error."""
        scores, scheme = self.scores(outputs.detach().numpy(), targets), self._tokeniser.scheme
        losses, wrong, matters = _log_loss(scores, best_haplotypes(scores), targets.allowed, outputs.requires_grad)
        loss, error = outputs.new_tensor(losses.mean()), outputs.new_tensor(wrong.mean())
        if outputs.requires_grad:
            gradient = np.zeros(outputs.shape, np.float32)
            _pull_back(scores, matters, targets.observed, targets.places, scheme.tree, scheme.tiles, gradient)
            # The gradient enters autograd through a term whose value is zero.
            loss = loss + ((outputs - outputs.detach()) * torch.from_numpy(gradient)).sum() / len(losses)
        return loss, error


def measure(scores: np.ndarray, allowed: np.ndarray, temperature: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Each genome's log loss, and whether its best haplotype is in a wrong lineage."""
    scaled = scores / np.float32(temperature)
    return _log_loss(scaled, best_haplotypes(scaled), allowed, False)[:2]


@compiled
def _log_loss(
    scores: np.ndarray, best: np.ndarray, allowed: np.ndarray, with_gradient: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each lane's loss and error, and which haplotypes matter to any lane. Their scores become their gradients."""
    lanes = len(best)
    floors, losses, wrong = np.empty(lanes, np.float32), np.empty(lanes), np.empty(lanes)
    total, right, matters = np.zeros(lanes), np.zeros(lanes), np.zeros(len(scores), np.bool_)
    for lane in range(lanes):
        floors[lane], wrong[lane] = scores[best[lane], lane] - _NEGLIGIBLE, not allowed[best[lane], lane]
    for node in range(len(scores)):
        above = False
        for lane in range(lanes):
            above |= scores[node, lane] > floors[lane]
        matters[node] = above
        for lane in range(lanes if above else 0):
            height, scores[node, lane] = scores[node, lane] - floors[lane], 0
            if height > 0:
                scores[node, lane] = weight = math.exp(height)
                total[lane] += weight
                right[lane] += weight * allowed[node, lane]
    shares, scales = np.empty(lanes, np.float32), np.empty(lanes, np.float32)
    for lane in range(lanes):
        share = right[lane] / total[lane]
        losses[lane] = math.log((1 + LABEL_NOISE) / (share + LABEL_NOISE))
        shares[lane], scales[lane] = share, 1 / (total[lane] * (share + LABEL_NOISE))
    for node in range(len(scores) if with_gradient else 0):
        for lane in range(lanes if matters[node] else 0):
            scores[node, lane] *= scales[lane] * (shares[lane] - np.float32(allowed[node, lane]))
    return losses, wrong, matters


@compiled
def _pull_back(
    by_haplotype: np.ndarray,
    matters: np.ndarray,
    observed: Observed,
    places: np.ndarray,
    tree: Tree,
    tiles: int,
    gradient: np.ndarray,
) -> None:
    """From the gradient of the scores (H, B) to that of the outputs (B, N, outputs)."""
    _, offsets, tokens, states = observed
    by_token, lanes = _by_token(by_haplotype, matters, tree), states.shape[1]
    by_slot = np.zeros((PENALTIES_PER_TILE * tiles, lanes), np.float32)
    for token in range(len(states)):
        slot = unsigned(tree.slots[token])
        for lane in range(lanes):
            by_slot[slot, lane] -= by_token[token, lane] * np.float32(states[token, lane] == ABSENT)
    for lane in range(lanes):
        for slot in range(len(by_slot)):
            gradient[lane, slot // PENALTIES_PER_TILE, PENALTY + slot % PENALTIES_PER_TILE] = by_slot[slot, lane]
        for row in range(offsets[lane], offsets[lane + 1]):
            if tokens[row] >= 0:
                gradient[lane, places[row], VOTE] += by_token[tokens[row], lane]


@compiled
def _by_token(by_haplotype: np.ndarray, matters: np.ndarray, tree: Tree) -> np.ndarray:
    """A change on an edge counts in every score below it, so its gradient is that subtree's sum: (V, B)."""
    parents, offsets, tokens, signs = tree.parents, tree.edge_offsets, tree.edge_tokens, tree.edge_signs
    by_token = np.zeros((len(tree.keys), by_haplotype.shape[1]), np.float32)
    for node in range(len(parents) - 1, -1, -1):
        if not matters[node]:
            continue
        parent = parents[node]
        for lane in range(0, by_token.shape[1], LANES):
            subtree = load(by_haplotype, node, lane)
            for edge in range(offsets[node], offsets[node + 1]):
                store(by_token, tokens[edge], lane, load(by_token, tokens[edge], lane) + signs[edge] * subtree)
            if parent != NO_PARENT:
                store(
                    by_haplotype,
                    parent,
                    lane,
                    load(by_haplotype, parent, lane) + subtree if matters[parent] else subtree,
                )
        if parent != NO_PARENT:
            matters[parent] = True
    return by_token
