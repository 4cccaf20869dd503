"""INCRT's residual matrix and the two probes that track its extreme directions (Cirrincione, arXiv 2604.10703)."""

import math

import torch
from torch import Tensor

_PROBE_RATE = 0.5
_MOST_PROBE_STEPS = 5000  # where the two largest eigenvalues are close, they take thousands to rest
_PROBE_TOLERANCE = 1e-4


def directional_matrix(covariance: Tensor, antisymmetric: Tensor) -> Tensor:
    """A = sym(C M_a). Its trace is zero, so its eigenvalues come in both signs."""
    product = covariance @ antisymmetric
    return (product + product.T) / 2


def deflate(matrix: Tensor, captured: Tensor) -> Tensor:
    """A_res = P⊥ A P⊥, where P⊥ removes the span of the captured directions (d, n)."""
    basis = torch.linalg.qr(captured).Q
    outside = torch.eye(len(matrix)) - basis @ basis.T
    return outside @ matrix @ outside


def extreme_directions(matrix: Tensor) -> Tensor:
    """u⁺ and u⁻, the eigenvectors of the largest and the smallest eigenvalue: (d, 2)."""
    return torch.linalg.eigh(matrix).eigenvectors[:, [-1, 0]]


def settle_probes(matrix: Tensor, probes: Tensor) -> Tensor:
    """Move u⁺ by Oja's rule and u⁻ by MCA EXIN, the columns of `probes` (d, 2), until they rest.

    The published rules have a further factor R(u), with which u⁻ never reaches the smallest eigenvalue.
    """
    scaled = matrix / matrix.norm().clamp(min=1e-30)
    rates = torch.tensor([_PROBE_RATE, -_PROBE_RATE])
    for step in range(_MOST_PROBE_STEPS):
        pulled = scaled @ probes
        gradient = pulled - (probes * pulled).sum(0) * probes
        major, minor = (probes + rates * gradient).T
        major = major / major.norm()
        minor = minor - (minor @ major) * major
        probes = torch.stack([major, minor / minor.norm()], dim=1)
        if step % 20 == 19 and gradient.norm() < _PROBE_TOLERANCE:
            break
    return probes


def rayleigh(matrix: Tensor, direction: Tensor) -> float:
    """R(u) = uᵀAu for a unit u."""
    return float(direction @ matrix @ direction)


def spectral_rank(matrix: Tensor, fraction: float) -> int:
    """How many eigenvalues, of either sign, reach `fraction` of the largest."""
    eigenvalues = torch.linalg.eigvalsh(matrix)
    return int((eigenvalues.abs() >= fraction * eigenvalues[-1]).sum())


def predict_head_count(matrix: Tensor, relative_threshold: float) -> tuple[float, float]:
    """κ_T = Γ₀ / λ_max, and the head-count law K* = κ_T² ln(Γ₀ / θ_w) for θ_w = relative_threshold · Γ₀."""
    complexity = float(matrix.norm() / torch.linalg.eigvalsh(matrix)[-1].clamp(min=1e-30))
    return complexity, complexity**2 * math.log(1 / relative_threshold)


def cone_index(tokens: Tensor, mask: Tensor) -> float:
    """‖Σ x‖ / (n √d) over each sequence's normalised tokens (B, N, d): 1 when they all point the same way."""
    sums = (tokens * mask[..., None]).sum(1).norm(dim=-1)
    return float((sums / (mask.sum(1) * tokens.shape[-1] ** 0.5)).mean())
