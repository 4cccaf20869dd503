"""Measurements that two of the papers' theorems need, and that training doesn't record."""

import copy
from typing import Any

import numpy as np
import torch

from varclass.core import residual
from varclass.core.heads import Head
from varclass.core.network import Network
from varclass.core.task import Batch, Task

_RANDOM_BIRTHS = 40


def ntk_percentile(network: Network, task: Task, batch: Batch) -> float:
    """The share of randomly aimed births that one aimed at u⁺ and u⁻ beats.

    A newborn's readout is zero, so the kernel K that it adds to the NTK comes from the readout's gradient alone, and
    that gradient's squared norm is rᵀKr: the rate at which the new head can close the residual r.
    """
    with torch.no_grad():
        states = network(batch.tokens)
        tokens = states.layers[0].inputs[states.mask]
        antisymmetric = torch.stack([head.antisymmetric() for head in network.heads]).mean(0)
        matrix = residual.directional_matrix(torch.cov(tokens.T), antisymmetric)
        values, vectors = torch.linalg.eigh(matrix)

    def rate(directions: torch.Tensor, noise: int) -> float:
        grown = copy.deepcopy(network)
        head = Head(network.architecture, network.architecture.head_dim, 1, torch.Generator().manual_seed(noise))
        head.aim(*directions.T, float(values[-1] / matrix.norm()))
        next(iter(grown)).heads.append(head)
        task.score(grown, grown(batch.tokens), batch).loss.backward()
        return float(head.readout.grad.square().sum())

    generator = torch.Generator().manual_seed(0)
    randoms = torch.linalg.qr(torch.randn(_RANDOM_BIRTHS, len(matrix), 2, generator=generator)).Q
    return float(np.mean([rate(vectors[:, [-1, 0]], noise) > rate(one, noise) for noise, one in enumerate(randoms)]))


@torch.no_grad()
def directional_loss(network: Network, batch: Batch) -> float:
    """The share of attention's directional signal that the DDCL bank, or the MLP, doesn't pass on.

    Swapping W_Q and W_K flips M_a and leaves the rest, so the change that it makes to a head's states is that signal.
    What a linear map can't recover of it from the change in the head's output is lost.
    """
    flipped = copy.deepcopy(network)
    for head in flipped.heads:
        head.query, head.key = head.key, head.query
    one, other = (model(batch.tokens).layers[0] for model in (network, flipped))
    real = batch.tokens.mask.flatten()
    before = (one.attended - other.attended)[:, real].double()
    after = (one.centroids - other.centroids).flatten(1, 2)[:, real].double()
    unexplained = before - after @ torch.linalg.lstsq(after, before, driver="gelsd").solution
    return float((unexplained.square().sum((1, 2)) / before.square().sum((1, 2))).mean())


@torch.no_grad()
def held_out_losses(network: Network, task: Task) -> dict[str, Any]:
    """The task's loss on batches that no trial saw: of the whole network, and with each head silenced."""
    rows = []
    for index in range(48):
        batch = task.batch(0, 64, np.random.default_rng([0, index, 9]))
        whole = network(batch.tokens)
        passes = [whole, *(network.silence(head, batch.tokens, whole) for head in network.heads)]
        rows.append([float(task.score(network, states, batch).loss) for states in passes])
    loss, *silenced = np.mean(rows, axis=0).tolist()
    return {"loss": loss, "silenced": silenced}
