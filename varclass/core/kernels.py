"""The network's arithmetic, compiled, on float32 matrices with a column for each token."""

import math

import numpy as np

from varclass.jit.compiled import compiled, unsigned
from varclass.jit.vectors import LANES, Vector, load, maximum, spread, square_root, store

_SMALLEST_EXPONENT = -30.0  # far below this, weights would be denormals, which are slow
_TAYLOR = tuple(1 / math.factorial(power) for power in range(6, 0, -1))
_NORM_EPSILON = 1e-5  # as torch's


@compiled
def add_product(total: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """total += left @ right. For matrices this small, calling BLAS would take longer than the arithmetic."""
    last = len(total) - 1
    for column in range(0, total.shape[1], LANES):
        # Four sums at once keep the multipliers busy. Past the end, the last row is just done again.
        for first in range(0, len(total), 4):
            i, j, k, m = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
            a, b, c, d = load(total, i, column), load(total, j, column), load(total, k, column), load(total, m, column)
            for inner in range(len(right)):
                factor = load(right, inner, column)
                a += left[unsigned(i), inner] * factor
                b += left[unsigned(j), inner] * factor
                c += left[unsigned(k), inner] * factor
                d += left[unsigned(m), inner] * factor
            store(total, i, column, a)
            store(total, j, column, b)
            store(total, k, column, c)
            store(total, m, column, d)


@compiled
def fill_rows(matrix: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(matrix)):
        for column in range(0, matrix.shape[1], LANES):
            store(matrix, row, column, spread(values[row]))


@compiled
def normalise_columns(source: np.ndarray, target: np.ndarray) -> None:
    """Layer normalisation, with no gain or bias."""
    rows = len(source)
    for column in range(0, source.shape[1], LANES):
        total = squares = spread(0)
        for row in range(rows):
            total += load(source, row, column)
        mean = total / rows
        for row in range(rows):
            centred = load(source, row, column) - mean
            squares += centred * centred
        scale = 1 / square_root(squares / rows + _NORM_EPSILON)
        for row in range(rows):
            store(target, row, column, (load(source, row, column) - mean) * scale)


@compiled
def softmax_columns(scores: np.ndarray) -> None:
    for column in range(0, scores.shape[1], LANES):
        top, total = spread(-np.inf), spread(0)
        for row in range(len(scores)):
            top = maximum(load(scores, row, column), top)
        for row in range(len(scores)):
            weight = _exp(load(scores, row, column) - top)
            store(scores, row, column, weight)
            total += weight
        scale = 1 / total
        for row in range(len(scores)):
            store(scores, row, column, load(scores, row, column) * scale)


@compiled
def softmax_columns_backward(weights: np.ndarray, gradient: np.ndarray) -> None:
    """Turn the gradient of a softmax's weights into that of its scores."""
    for column in range(0, weights.shape[1], LANES):
        mean = spread(0)
        for row in range(len(weights)):
            mean += load(weights, row, column) * load(gradient, row, column)
        for row in range(len(weights)):
            store(gradient, row, column, load(weights, row, column) * (load(gradient, row, column) - mean))


@compiled
def transposed(matrix: np.ndarray) -> np.ndarray:
    """A copy, with columns of zeros added up to whole vectors, which are quicker than part of one."""
    rows, columns = matrix.shape
    turned = np.zeros((columns, (rows + LANES - 1) // LANES * LANES), np.float32)
    for column in range(columns):
        for row in range(rows):
            turned[column, row] = matrix[row, column]
    return turned


@compiled
def _exp(exponent: Vector) -> Vector:
    """exp(x) for x ≤ 0, as (exp(x / 32))³², to about 1e-6."""
    x = maximum(exponent, _SMALLEST_EXPONENT) * (1 / 32)
    a, b, c, d, e, one = _TAYLOR
    value = (((((a * x + b) * x + c) * x + d) * x + e) * x + one) * x + one
    for _ in range(5):
        value *= value
    return value
