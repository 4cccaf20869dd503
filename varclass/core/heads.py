"""One INCRT head, and a layer of them.

A head owns every parameter that serves it, its part of the readout included. A birth or a pruning therefore adds or
removes whole tensors, and the others keep their optimiser state.

Shapes: B sequences, N tokens, H heads, d the width, r a head's rank, v the head dimension, K prototypes.
"""

from collections.abc import Iterator
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from varclass.core import ddcl
from varclass.core.compiled_layer import CompiledLayer
from varclass.core.device import is_gpu
from varclass.core.settings import PADDING_SCORE, TEMPERATURE_RANGE, Architecture

_START_TEMPERATURE = 2.0
_START_REACHES = (30.0, 1.0, 4.0, 0.5)  # in units of position; heads take turns, so that near and far are both seen
_BIRTH_NOISE = 0.3


class Head(nn.Module):
    def __init__(self, architecture: Architecture, rank: int, number: int, generator: torch.Generator) -> None:
        """`number` counts the heads made so far."""
        super().__init__()
        width, dim = architecture.width, architecture.head_dim

        def normal(rows: int, columns: int, scale: float) -> nn.Parameter:
            return nn.Parameter(torch.randn(rows, columns, generator=generator) * scale)

        self.query = normal(width, rank, 0.3 * width**-0.5)
        self.key = normal(width, rank, width**-0.5)
        self.value = normal(width, dim, width**-0.5)
        self.own = normal(width, dim, 0.5 * width**-0.5)  # how a token's own content enters its state
        self.prototypes = normal(architecture.prototypes, dim, 0.5)
        self.log_temperature = nn.Parameter(torch.tensor(_START_TEMPERATURE).log())
        self.log_reach = nn.Parameter(torch.tensor(_START_REACHES[number % len(_START_REACHES)]).log())
        # Both outputs start at zero, so a birth leaves the predictions where they were.
        self.to_next_layer = nn.Parameter(torch.zeros(dim, width))
        self.readout = nn.Parameter(torch.zeros(dim, architecture.outputs))
        self.offset = nn.Parameter(torch.zeros(architecture.outputs))
        if architecture.mixer == "mlp":
            self.hidden = normal(dim, architecture.prototypes, dim**-0.5)

    @property
    def rank(self) -> int:
        return self.query.shape[1]

    @property
    def temperature(self) -> Tensor:
        return self.log_temperature.exp().clamp(*TEMPERATURE_RANGE)

    def antisymmetric(self) -> Tensor:
        """M_a = (M − Mᵀ) / 2 with M = W_Q W_Kᵀ: (d, d)."""
        product = self.query @ self.key.T
        return (product - product.T) / 2

    @torch.no_grad()
    def aim(self, major: Tensor, minor: Tensor, strength: float) -> None:
        """Start at M_a = √λ (u⁺u⁻ᵀ − u⁻u⁺ᵀ) plus noise, with the first value along u⁺."""
        scale = strength**0.25
        self.query[:, :2] += scale * torch.stack([major, -minor], dim=1)
        self.key.mul_(_BIRTH_NOISE)[:, :2] += scale * torch.stack([minor, major], dim=1)
        self.value[:, 0] = major


class LayerStates(NamedTuple):
    inputs: Tensor  # (B, N, d)
    attended: Tensor  # (H, B·N, v) z, before the prototypes
    assignment: ddcl.Assignment | None  # None where an MLP stands in for DDCL
    centroids: Tensor  # (H, B, N, v)


class Layer(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.heads = nn.ModuleList()

    def __iter__(self) -> Iterator[Head]:
        return cast(Iterator[Head], iter(self.heads))

    def stacked(self, name: str) -> Tensor:
        return torch.stack([getattr(head, name) for head in self])

    def forward(self, inputs: Tensor, mask: Tensor, positions: Tensor | None) -> LayerStates:
        values = _project(inputs, self.stacked("value"))
        if self.architecture.attention == "uniform":
            context = _uniform(mask)[:, None, None].to(values.dtype) @ values
        elif positions is not None and not is_gpu(inputs.device):  # the CPU's fused kernel can't train a bias
            context = (values.mT @ self.attention(inputs, mask, positions).mT).mT
        else:
            queries, keys = self._queries_and_keys(inputs)
            bias = mask[:, None, None] if positions is None else self._bias(mask, positions).mT.contiguous()
            context = functional.scaled_dot_product_attention(queries, keys, values, bias, scale=1.0)
        attended = (context + _project(inputs, self.stacked("own"))).transpose(0, 1).flatten(1, 2).float()
        prototypes = self.stacked("prototypes")
        # Distances divided by a low temperature need more digits than bfloat16 has.
        with torch.autocast(inputs.device.type, enabled=False):
            if self.architecture.mixer == "mlp":
                assignment, mixed = None, functional.relu(attended @ self.stacked("hidden")) @ prototypes
            else:
                assignment = ddcl.assign(attended, prototypes, self.stacked("temperature"))
                mixed = assignment.centroids
        return LayerStates(inputs, attended, assignment, mixed.unflatten(1, mask.shape))

    def passed_up(self, centroids: Tensor) -> Tensor:
        """What the heads add to the stream that the next layer reads: (B, N, d)."""
        return torch.einsum("hbnv,hvd->bnd", centroids, self.stacked("to_next_layer"))

    def attention(self, inputs: Tensor, mask: Tensor, positions: Tensor | None) -> Tensor:
        """The weights that the fused kernel never writes out: (B, H, queries, keys), each row summing to 1."""
        if self.architecture.attention == "uniform":
            return _uniform(mask)[:, None, None].expand(-1, len(self.heads), mask.shape[1], -1)
        queries, keys = self._queries_and_keys(inputs)
        return (keys @ queries.mT + self._bias(mask, positions)).softmax(-2).mT

    def _bias(self, mask: Tensor, positions: Tensor | None) -> Tensor:
        """(B, H, keys, queries): attention falls by a factor of e with each reach of distance, and ignores padding."""
        padding = torch.where(mask, 0.0, PADDING_SCORE)[:, None, :, None]
        if positions is None:
            return padding
        distances = (positions[:, :, None] - positions[:, None]).abs_()[:, None]
        return torch.addcmul(padding, distances, -(-self.stacked("log_reach")).exp()[:, None, None])

    def compiled_forward(self, inputs: Tensor, mask: Tensor, positions: Tensor | None) -> tuple[Tensor, Tensor]:
        """On a CPU, for DDCL heads: the centroids, and each head's L_q summed over the tokens."""
        learnt = float(self.architecture.attention == "learned")
        queries, keys = self._query_and_key_weights()
        projections = torch.stack([learnt * queries, keys, self.stacked("value"), self.stacked("own")], dim=1).mT
        slopes, prototypes = learnt * (-self.stacked("log_reach")).exp(), self.stacked("prototypes")
        to_logits, biases = ddcl.logit_weights(prototypes, self.stacked("temperature"))
        positions = inputs.new_zeros(mask.shape) if positions is None else positions
        return CompiledLayer.apply(inputs, mask, positions, projections, slopes, to_logits, biases, prototypes.mT)

    def _queries_and_keys(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        queries, keys = self._query_and_key_weights()
        return _project(inputs, queries), _project(inputs, keys)

    def _query_and_key_weights(self) -> tuple[Tensor, Tensor]:
        # Zero columns bring heads of lower rank to one size without changing their scores.
        size = self.architecture.head_dim
        queries = torch.stack([functional.pad(head.query, (0, size - head.rank)) * head.rank**-0.5 for head in self])
        return queries, torch.stack([functional.pad(head.key, (0, size - head.rank)) for head in self])


def _project(inputs: Tensor, weights: Tensor) -> Tensor:
    """(B, N, d) by (H, d, v), as one matrix product: (B, H, N, v)."""
    return (inputs @ weights.transpose(0, 1).flatten(1)).unflatten(-1, (len(weights), -1)).transpose(1, 2)


def _uniform(mask: Tensor) -> Tensor:
    return mask / mask.sum(-1, keepdim=True)
