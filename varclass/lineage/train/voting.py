"""The network's side of the haplotype readout, in torch."""

import numpy as np
import torch
from torch import Tensor

from varclass.core.device import move
from varclass.core.network import Network, States, Tokens
from varclass.lineage.readout import FALSE
from varclass.lineage.tokens import Encoded


def as_tokens(encoded: Encoded) -> Tokens:
    return Tokens(*(torch.from_numpy(part) for part in encoded[:-1]))


def total_outputs(network: Network, states: States) -> Tensor:
    """(B, N, outputs), summed over the heads. A change that was seen never counts against, nor an absent one for."""
    outputs = network.votes(states.centroids).sum(0)
    return torch.cat([outputs[..., :FALSE].clamp(min=0), outputs[..., FALSE:]], dim=-1)


@torch.no_grad()
def cast_votes(network: Network, tokens: Tokens) -> np.ndarray:
    return total_outputs(network, network.quick(move(tokens, network.device))[0]).cpu().numpy()
