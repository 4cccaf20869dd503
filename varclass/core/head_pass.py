"""One head's pass over one sequence, forwards and backwards, compiled. Matrices have a column for each token.

Shapes: H heads, N tokens, d the width, v the head dimension, K prototypes.
"""

from typing import NamedTuple

import numpy as np

from varclass.core.kernels import add_product, fill_rows, softmax_columns, softmax_columns_backward, transposed
from varclass.core.settings import PADDING_SCORE
from varclass.jit.compiled import compiled
from varclass.jit.vectors import LANES, load, spread, store

QUERY, KEY, VALUE, OWN = range(4)


class HeadWeights(NamedTuple):
    """Several heads' parameters, as their arithmetic uses them."""

    projections: np.ndarray  # (H, 4, v, d)
    slopes: np.ndarray  # (H) what a unit of distance takes from an attention score
    to_logits: np.ndarray  # (H, K, v) with the biases: −‖z − p‖² / T, less the ‖z‖² that a softmax ignores
    biases: np.ndarray  # (H, K)
    prototypes: np.ndarray  # (H, v, K)
    is_mlp: bool  # whether the logits pass through a ReLU, in place of DDCL's softmax


class Sequence(NamedTuple):
    inputs: np.ndarray  # (d, N)
    positions: np.ndarray  # (1, N)
    mask: np.ndarray  # (N)


class Pass(NamedTuple):
    """What a head works out on the way."""

    projected: np.ndarray  # (4, v, N) queries, keys, values and own content
    attention: np.ndarray  # (keys, queries)
    states: np.ndarray  # (v, N) z
    assignment: np.ndarray  # (K, N) q
    centroids: np.ndarray  # (v, N)


@compiled
def forward(sequence: Sequence, weights: HeadWeights, head: int, filled: Pass) -> None:
    projected, attention, states, assignment, centroids = filled
    rows = projected.reshape(-1, projected.shape[-1])
    _clear(rows)
    add_product(rows, weights.projections[head].reshape(len(rows), -1), sequence.inputs)
    _fill_bias(attention, sequence.positions, sequence.mask, weights.slopes[head])
    add_product(attention, projected[KEY].T, projected[QUERY])
    softmax_columns(attention)
    _copy(projected[OWN], states)
    add_product(states, projected[VALUE], attention)
    assign(states, weights.to_logits[head], weights.biases[head], weights.is_mlp, assignment)
    _clear(centroids)
    add_product(centroids, weights.prototypes[head], assignment)


@compiled
def assign(states: np.ndarray, to_logits: np.ndarray, biases: np.ndarray, is_mlp: bool, weights: np.ndarray) -> None:
    """Fill in the weight (K, N) of each of one head's prototypes for the states (v, N)."""
    fill_rows(weights, biases)
    add_product(weights, to_logits, states)
    if is_mlp:
        for index in np.ndindex(weights.shape):
            weights[index] = max(weights[index], 0)
    else:
        softmax_columns(weights)


@compiled
def attention_backward(
    sequence: Sequence, done: Pass, by_states: np.ndarray, by_projected: np.ndarray, by_scores: np.ndarray
) -> float:
    """From the gradient of the states to that of `projected`. Returns the slope's. `by_scores` is scratch space.

    With z = V A + own, and A the softmax of S = KᵀQ − slope · distance:

        ∂own = ∂z      ∂V = ∂z Aᵀ      ∂A = Vᵀ ∂z      ∂Q = K ∂S      ∂K = Q ∂Sᵀ
    """
    projected, attention, positions = done.projected, done.attention, sequence.positions
    _copy(by_states, by_projected[OWN])
    _set_to_product_with_transpose(by_projected[VALUE], by_states, attention)
    _clear(by_scores)
    add_product(by_scores, projected[VALUE].T, by_states)
    softmax_columns_backward(attention, by_scores)
    _clear(by_projected[QUERY])
    add_product(by_projected[QUERY], projected[KEY], by_scores)
    _set_to_product_with_transpose(by_projected[KEY], projected[QUERY], by_scores)
    total, lanes = spread(0), np.empty((1, LANES), np.float32)
    for key in range(len(by_scores)):
        for query in range(0, len(by_scores), LANES):
            total -= load(by_scores, key, query) * abs(load(positions, 0, query) - positions[0, key])
    store(lanes, 0, 0, total)
    return lanes.sum()


@compiled
def _set_to_product_with_transpose(target: np.ndarray, small: np.ndarray, large: np.ndarray) -> None:
    """target = small @ large.T, worked out as (large @ small.T).T so that only small matrices are turned."""
    turned = transposed(small)
    product = np.zeros_like(turned)
    add_product(product, large, turned)
    for row in range(len(target)):
        for column in range(target.shape[1]):
            target[row, column] = product[column, row]


@compiled
def _fill_bias(scores: np.ndarray, positions: np.ndarray, mask: np.ndarray, slope: float) -> None:
    """(keys, queries): attention falls with distance, and ignores padding."""
    for key in range(len(scores)):
        at, padding = positions[0, key], 0 if mask[key] else PADDING_SCORE
        for query in range(0, len(scores), LANES):
            store(scores, key, query, padding - slope * abs(load(positions, 0, query) - at))


@compiled
def _clear(matrix: np.ndarray) -> None:
    flat = matrix.reshape(-1)
    for index in range(len(flat)):
        flat[index] = 0


@compiled
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for row in range(len(source)):
        for column in range(0, source.shape[1], LANES):
            store(target, row, column, load(source, row, column))
