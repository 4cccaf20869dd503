"""The network's side of the haplotype readout, in torch."""

import numpy as np
import torch
from torch import Tensor

from varclass.core.device import mixed_precision
from varclass.core.network import Network, States, Tokens
from varclass.lineage.readout import LEAST_OUTPUTS
from varclass.lineage.tokens import Encoded


def as_tokens(encoded: Encoded) -> Tokens:
    return Tokens(*(torch.from_numpy(part) for part in encoded[:-1]))


def total_outputs(network: Network, states: States) -> Tensor:
    """(B, N, outputs), summed over the heads."""
    return network.votes(states.centroids).sum(0).maximum(states.centroids.new_tensor(LEAST_OUTPUTS))


@torch.no_grad()
def cast_votes(network: Network, tokens: Tokens) -> np.ndarray:
    with mixed_precision(network.device):
        states = network(tokens.to(network.device))
    return total_outputs(network, states).cpu().numpy()
