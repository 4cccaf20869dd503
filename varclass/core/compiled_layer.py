"""A layer of DDCL heads for training on a CPU, as one compiled call each way.

torch writes each (B, H, N, N) intermediate out to memory, and works on padding too. Here a sequence stays in the cache
from its inputs to its centroids. The tests hold this to `Layer`.

Shapes: B sequences, N tokens, H heads, d the width, v the head dimension, K prototypes.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from varclass.core.head_pass import HeadWeights, Pass, Sequence, attention_backward, forward
from varclass.core.kernels import add_product, softmax_columns_backward, transposed
from varclass.jit.compiled import compiled
from varclass.jit.vectors import LANES


class CompiledLayer(torch.autograd.Function):
    """From inputs (B, N, d) to centroids (H, B, N, v), and each head's L_q summed over the tokens.

    The weights are those of `HeadWeights`. Padding must follow a sequence's tokens.
    """

    @staticmethod
    def forward(context: Any, inputs: Tensor, mask: Tensor, positions: Tensor, *weights: Tensor) -> Any:
        arrays = [np.ascontiguousarray(one.detach().numpy()) for one in (inputs, positions, *weights)]
        context.arguments = arrays[0], mask.sum(1).numpy(), arrays[1], HeadWeights(*arrays[2:], False)  # type: ignore[call-arg,arg-type]
        centroids, losses, context.passes = _forward(*context.arguments)
        return torch.from_numpy(centroids), torch.from_numpy(losses)

    @staticmethod
    def backward(context: Any, by_centroids: Tensor, by_losses: Tensor) -> Any:
        inputs, _, _, weights = context.arguments
        by_inputs, by_weights = np.zeros_like(inputs), HeadWeights._make([*map(np.zeros_like, weights[:-1]), False])
        given = (one.contiguous().numpy() for one in (by_centroids, by_losses))
        _backward(*context.arguments, context.passes, *given, by_inputs, by_weights)  # type: ignore[call-arg]
        return torch.from_numpy(by_inputs), None, None, *map(torch.from_numpy, by_weights[:-1])


@compiled
def _padded(inputs: np.ndarray, positions: np.ndarray, length: int) -> Sequence:
    """One sequence, padded only to whole vectors."""
    columns = transposed(inputs[:length])
    size = columns.shape[1]
    padded, mask = np.zeros((1, size), np.float32), np.zeros(size, np.bool_)
    for token in range(length):
        padded[0, token], mask[token] = positions[token], True
    return Sequence(columns, padded, mask)


@compiled
def _pass_in(room: np.ndarray, size: int, weights: HeadWeights) -> Pass:
    """The parts of a pass over `size` tokens, as rows of one matrix at the start of the room."""
    _, dim, count = weights.prototypes.shape
    rows = room[: (6 * dim + count + size) * size].reshape(-1, size)
    return Pass(
        projected=rows[: 4 * dim].reshape(4, dim, size),
        states=rows[4 * dim : 5 * dim],
        centroids=rows[5 * dim : 6 * dim],
        assignment=rows[6 * dim : 6 * dim + count],
        attention=rows[6 * dim + count :],
    )


@compiled
def _squared_norms(prototypes: np.ndarray) -> np.ndarray:
    norms = np.zeros(prototypes.shape[1], np.float32)
    for dimension in range(len(prototypes)):
        for prototype in range(len(norms)):
            norms[prototype] += prototypes[dimension, prototype] ** 2
    return norms


@compiled
def _forward(
    inputs: np.ndarray, lengths: np.ndarray, positions: np.ndarray, weights: HeadWeights
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Also returns each pass, for the way back. L_q = Σ q ‖z − p‖² = ‖z‖² − 2 z·p̄ + Σ q ‖p‖²."""
    heads, dim, count = weights.prototypes.shape
    longest = inputs.shape[1] + LANES
    passes = np.empty((len(inputs), heads, (6 * dim + count + longest) * longest), np.float32)
    centroids, losses = np.zeros((heads, len(inputs), inputs.shape[1], dim), np.float32), np.zeros(heads, np.float32)
    for row, length in enumerate(lengths):
        sequence = _padded(inputs[row], positions[row], length)
        for head in range(heads):
            done = _pass_in(passes[row, head], len(sequence.mask), weights)
            forward(sequence, weights, head, done)
            states, own, assignment = done.states, done.centroids, done.assignment
            by_token = np.zeros(length, np.float32)
            for dimension in range(dim):
                for token in range(length):
                    state = states[dimension, token]
                    by_token[token] += state * (state - np.float32(2) * own[dimension, token])
                for token in range(length):
                    centroids[head, row, token, dimension] = own[dimension, token]
            for prototype, norm in enumerate(_squared_norms(weights.prototypes[head])):
                for token in range(length):
                    by_token[token] += norm * assignment[prototype, token]
            losses[head] += by_token.sum()
    return centroids, losses, passes


@compiled
def _backward(
    inputs: np.ndarray,
    lengths: np.ndarray,
    positions: np.ndarray,
    weights: HeadWeights,
    passes: np.ndarray,
    by_centroids: np.ndarray,
    by_losses: np.ndarray,
    by_inputs: np.ndarray,
    by_weights: HeadWeights,
) -> None:
    """Add the gradients to `by_inputs` and `by_weights`."""
    width = inputs.shape[2]
    for row, length in enumerate(lengths):
        sequence = _padded(inputs[row, :, :0], positions[row], length)  # the way back needs no transposed inputs
        size, dim = len(sequence.mask), weights.prototypes.shape[1]
        by_projected, by_scores = np.empty((4, dim, size), np.float32), np.empty((size, size), np.float32)
        by_rows = by_projected.reshape(-1, size)[:, :length]
        for head in range(len(by_losses)):
            done = _pass_in(passes[row, head], size, weights)
            given = by_centroids[head, row, :length]
            by_states = _ddcl_backward(done, given, by_losses[head], weights, by_weights, head)
            by_weights.slopes[head] += attention_backward(sequence, done, by_states, by_projected, by_scores)
            add_product(by_weights.projections[head].reshape(-1, width), by_rows, inputs[row, :length])
            add_product(by_inputs[row, :length], by_rows.T, weights.projections[head].reshape(-1, width))


@compiled
def _ddcl_backward(
    done: Pass, given: np.ndarray, by_loss: float, weights: HeadWeights, by_weights: HeadWeights, head: int
) -> np.ndarray:
    """From the gradients of the centroids (tokens, v) and of L_q, add to the prototypes'. Returns the states'."""
    states, assignment, prototypes = done.states, done.assignment, weights.prototypes[head]
    length, twice = len(given), np.float32(2) * by_loss
    by_centroids, by_states, by_logits = transposed(given), np.zeros_like(states), np.zeros_like(assignment)
    # L_q's own part of each.
    for dimension in range(len(states)):
        for token in range(length):
            by_centroids[dimension, token] -= twice * states[dimension, token]
            by_states[dimension, token] = twice * (states[dimension, token] - done.centroids[dimension, token])
    for prototype, norm in enumerate(_squared_norms(prototypes)):
        by_logits[prototype, :length] = by_loss * norm
        use = assignment[prototype, :length].sum()
        for dimension in range(len(states)):
            by_weights.prototypes[head, dimension, prototype] += twice * use * prototypes[dimension, prototype]
    # Back through p̄ = P q, and q = softmax(to_logits z + biases).
    add_product(by_weights.prototypes[head], by_centroids, transposed(assignment))
    add_product(by_logits, prototypes.T, by_centroids)
    softmax_columns_backward(assignment, by_logits)
    add_product(by_states, weights.to_logits[head].T, by_logits)
    by_to_logits = np.zeros((len(by_logits), (len(states) + LANES - 1) // LANES * LANES), np.float32)
    add_product(by_to_logits, by_logits, transposed(states))
    for prototype in range(len(by_logits)):
        by_weights.biases[head, prototype] += by_logits[prototype].sum()
        for dimension in range(len(states)):
            by_weights.to_logits[head, prototype, dimension] += by_to_logits[prototype, dimension]
    return by_states
