"""Tracing votes back through attention, to the tokens whose content caused them."""

import numpy as np

from varclass.core.head_pass import OWN, VALUE, HeadWeights, assign
from varclass.core.inference import Trace

_PATH_STEPS = 32


def credit(weights: HeadWeights, trace: Trace, directions: np.ndarray) -> tuple[np.ndarray, float]:
    """For a batch of one, split Σ direction · centroid among the heads and tokens (H, N).

    Attention carries a token's content into the states of others, so their votes are traced back along the gradient,
    averaged over the path from an empty state. Also returns what empty states would have given.
    """
    credits, empty = [], 0.0
    path = (np.arange(_PATH_STEPS) + 0.5) / _PATH_STEPS
    for head, (attention, projected) in enumerate(zip(trace.attention[0], trace.projected[0], strict=True)):
        worth = directions[head] @ weights.prototypes[head]  # (K)
        states = projected[VALUE] @ attention + projected[OWN]
        start, *along, end = (_assigned(weights, head, share * states) for share in (0, *path, 1))
        deviations = np.mean([one * (worth[:, None] - worth @ one) for one in along], axis=0)
        carried = attention * (projected[VALUE].T @ (weights.to_logits[head].T @ deviations))  # (from, to)
        credits.append(worth @ (end - start) - carried.sum(0) + carried.sum(1))
        empty += float((worth @ start).sum())
    return np.array(credits), empty


def _assigned(weights: HeadWeights, head: int, states: np.ndarray) -> np.ndarray:
    assignment = np.empty((weights.biases.shape[1], states.shape[1]), np.float32)
    assign(states.astype(np.float32), weights.to_logits[head], weights.biases[head], weights.is_mlp, assignment)
    return assignment.astype(np.float64)
