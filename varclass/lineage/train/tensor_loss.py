"""The labels' log loss with the readout as a sparse product in torch, so that a GPU's step never leaves the device."""

import math
import warnings
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from varclass.genome.events import offsets_of
from varclass.lineage.readout import ABSENT, FALSE, PENALTY, VOTE
from varclass.lineage.scheme.scheme import Scheme
from varclass.lineage.train.hiding import HIDDEN_SCORE
from varclass.lineage.train.targets import LABEL_NOISE, Targets


class TensorLoss:
    def __init__(self, scheme: Scheme, device: torch.device) -> None:
        tree = scheme.tree
        rows = [scheme.tokens_of(haplotype) for haplotype in range(len(tree.parents))]
        columns = np.concatenate(rows)
        shape = len(rows), len(tree.keys)
        carried = sparse.csr_array((np.ones(len(columns), np.float32), columns, offsets_of(map(len, rows))), shape)
        self._carried, self._transposed = _sparse_tensor(carried, device), _sparse_tensor(carried.T.tocsr(), device)
        self._slots, self._log_priors = (torch.tensor(one, device=device) for one in (tree.slots, tree.log_priors))
        self._tiles, self._lineages = scheme.tiles, torch.tensor(tree.lineages[:, None], device=device)

    def scores(self, outputs: Tensor, targets: Targets) -> Tensor:
        """(H, B), from the network's outputs (B, N, outputs)."""
        tokens, states = map(torch.as_tensor, (targets.observed.tokens, targets.observed.states))
        size, length, _ = outputs.shape
        penalties = outputs[:, : self._tiles, PENALTY:FALSE].flatten(1).T
        evidence = -penalties.index_select(0, self._slots) * (states == ABSENT)
        # Picking out the events that have a token would wait for the device, so the others cast a vote of zero.
        votes = outputs[..., VOTE].flatten().index_select(0, targets.lanes * length + targets.places) * (tokens >= 0)
        evidence = evidence.flatten().index_add(0, tokens.clamp(min=0) * size + targets.lanes, votes).view_as(states)
        scores = _SparseProduct.apply(evidence, self._carried, self._transposed) + self._log_priors[:, None]
        is_hidden = (targets.hidden[0] <= self._lineages) & (self._lineages < targets.hidden[1])
        return scores.masked_fill(is_hidden, HIDDEN_SCORE).scatter_add(0, targets.own[None], targets.own_shifts[None])

    def __call__(self, outputs: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
        """The mean loss and error."""
        scores = self.scores(outputs, targets)
        right = (scores.softmax(0) * targets.allowed).sum(0)
        is_right = targets.allowed.gather(0, scores.argmax(0, keepdim=True))
        return (math.log1p(LABEL_NOISE) - (right + LABEL_NOISE).log()).mean(), 1 - is_right.float().mean()


class _SparseProduct(torch.autograd.Function):
    """matrix @ dense. Left to itself, autograd would transpose the matrix in every step."""

    @staticmethod
    def forward(context: Any, dense: Tensor, matrix: Tensor, transposed: Tensor) -> Tensor:
        context.transposed = transposed
        return matrix @ dense

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.transposed @ gradient.contiguous(), None, None


def _sparse_tensor(matrix: sparse.csr_array, device: torch.device) -> Tensor:
    offsets, columns, values = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    with warnings.catch_warnings(action="ignore"):  # that torch calls this layout beta
        return torch.sparse_csr_tensor(offsets, columns, values, size=matrix.shape).to(device)
