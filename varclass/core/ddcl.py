"""DDCL: soft assignment of tokens to prototypes (Cirrincione, arXiv 2604.01880).

Shapes: H heads, N tokens, K prototypes, v the head dimension.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Assignment(NamedTuple):
    weights: Tensor  # (H, K, N) q = softmax(−‖z − p‖² / T)
    centroids: Tensor  # (H, N, v) p̄ = Σ q p


class Decomposition(NamedTuple):
    """L_q = L_OLS + V, for each head and token: (H, N)."""

    total: Tensor  # Σ q ‖z − p‖²
    fit: Tensor  # ‖z − p̄‖²
    spread: Tensor  # Σ q ‖p − p̄‖²


def logit_weights(prototypes: Tensor, temperatures: Tensor) -> tuple[Tensor, Tensor]:
    """−‖z − p‖² / T as a linear map of z, and its biases. ‖z‖² is the same for every prototype, so it is left out."""
    scaled = prototypes / temperatures[:, None, None]
    return 2 * scaled, -(scaled * prototypes).sum(-1)


def assign(states: Tensor, prototypes: Tensor, temperatures: Tensor) -> Assignment:
    """Assign states (H, N, v) to prototypes (H, K, v) at temperatures (H)."""
    to_logits, biases = logit_weights(prototypes, temperatures)
    weights = torch.baddbmm(biases[..., None], to_logits, states.mT).softmax(dim=1)
    return Assignment(weights, weights.mT @ prototypes)


def decompose(states: Tensor, prototypes: Tensor, assignment: Assignment) -> Decomposition:
    weights, centroids = assignment
    fit = (states - centroids).square().sum(-1)
    spread = (prototypes.square().sum(-1)[:, None] @ weights)[:, 0] - centroids.square().sum(-1)
    return Decomposition(fit + spread, fit, spread)


def separation_force(prototypes: Tensor, weights: Tensor) -> Tensor:
    """∇_P V = 2 Σ_q P with Σ_q = diag(q) − qqᵀ, at fixed q and averaged over tokens: (H, K, v)."""
    covariance = torch.diag_embed(weights.mean(-1)) - weights @ weights.mT / weights.shape[-1]
    return 2 * covariance @ prototypes


def separation(prototypes: Tensor) -> Tensor:
    """Each head's mean distance from a prototype to its nearest neighbour. It falls to 0 in a collapse."""
    distances = torch.cdist(prototypes, prototypes)
    distances.diagonal(dim1=1, dim2=2).fill_(torch.inf)
    return distances.amin(-1).mean(-1)


def usage(weights: Tensor) -> Tensor:
    """Each head's effective number of prototypes in use: the perplexity of its mean assignment."""
    return torch.special.entr(weights.mean(-1)).sum(-1).exp()
