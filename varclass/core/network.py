"""The transformer: an embedding, then layers of heads. Every output is a sum over the heads.

Shapes: B sequences, N tokens, H heads (of all layers, lowest first), v the head dimension.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from varclass.core import ddcl
from varclass.core.device import is_gpu
from varclass.core.heads import Head, Layer, LayerStates
from varclass.core.settings import Architecture
from varclass.core.snapshot import Snapshot


class Tokens(NamedTuple):
    ids: Tensor  # (B, N, slots) a token's embedding is the sum over its slots
    mask: Tensor  # (B, N) False on padding; every sequence has at least one token
    features: Tensor | None = None  # (B, N, features)
    positions: Tensor | None = None  # (B, N) neighbours are about 1 apart; without them, order means nothing


class States(NamedTuple):
    centroids: Tensor  # (H, B, N, v)
    mask: Tensor  # (B, N)
    layers: list[LayerStates]  # empty after `Network.quick`


class Network(nn.Module):
    def __init__(self, architecture: Architecture, ranks: Sequence[Sequence[int]] | None = None, seed: int = 0) -> None:
        """`ranks` lists each layer's heads. The default is one layer with one head."""
        super().__init__()
        self.architecture = architecture
        generator = torch.Generator().manual_seed(seed)
        width = architecture.width
        self.embedding = nn.Parameter(
            architecture.embedding_scale * torch.randn(architecture.vocabulary, width, generator=generator)
        )
        self.feature_embedding = nn.Parameter(
            architecture.embedding_scale * torch.randn(architecture.features, width, generator=generator)
        )
        self.layers = nn.ModuleList()
        for layer_ranks in ranks or [[architecture.head_dim]]:
            heads = (Head(architecture, rank, number, generator) for number, rank in enumerate(layer_ranks))
            self.add_layer().heads.extend(heads)

    def __iter__(self) -> Iterator[Layer]:
        return cast(Iterator[Layer], iter(self.layers))

    @property
    def heads(self) -> list[Head]:
        return [head for layer in self for head in layer]

    @property
    def device(self) -> torch.device:
        return self.embedding.device

    def add_layer(self) -> Layer:
        layer = Layer(self.architecture)
        self.layers.append(layer)
        return layer

    def embed(self, tokens: Tokens) -> Tensor:
        stream = functional.embedding_bag(tokens.ids.flatten(0, 1), self.embedding, mode="sum")
        stream = stream.unflatten(0, tokens.mask.shape)
        return stream if tokens.features is None else stream + tokens.features @ self.feature_embedding

    def forward(self, tokens: Tokens, embedded: Tensor | None = None, silenced: Head | None = None) -> States:
        stream = self.embed(tokens) if embedded is None else embedded
        layers: list[LayerStates] = []
        for layer in self:
            states = layer(functional.layer_norm(stream, stream.shape[-1:]), tokens.mask, tokens.positions)
            layers.append(_with_silenced(silenced, layer, states, tokens.mask))
            if len(layers) < len(self.layers):
                stream = stream + layer.passed_up(layers[-1].centroids)
        return _joined(layers, tokens.mask)

    def quick(self, tokens: Tokens, embedded: Tensor | None = None) -> tuple[States, Tensor]:
        """The device's fastest way to the centroids, and to `competitive_loss`."""
        if is_gpu(self.device) or self.architecture.mixer != "ddcl":
            states = self(tokens, embedded)
            return states, self.competitive_loss(states)
        stream = self.embed(tokens) if embedded is None else embedded
        results: list[tuple[Tensor, Tensor]] = []
        for layer in self:
            inputs = functional.layer_norm(stream, stream.shape[-1:])
            results.append(layer.compiled_forward(inputs, tokens.mask, tokens.positions))
            if len(results) < len(self.layers):
                stream = stream + layer.passed_up(results[-1][0])
        centroids, losses = map(torch.cat, zip(*results, strict=True))
        return States(centroids, tokens.mask, []), losses.mean() / (tokens.mask.sum() * self.architecture.head_dim)

    def competitive_loss(self, states: States) -> Tensor:
        """L_q per token and dimension, averaged over the heads."""
        shares = states.mask.flatten() / states.mask.sum()
        with torch.autocast(self.device.type, enabled=False):
            per_head = [
                ddcl.decompose(one.attended, layer.stacked("prototypes"), one.assignment).total @ shares
                for layer, one in zip(self, states.layers, strict=True)
                if one.assignment is not None
            ]
        return torch.cat(per_head).mean() / self.architecture.head_dim if per_head else shares.new_zeros(())

    def silence(self, head: Head, tokens: Tokens, states: States) -> States:
        """The tokens' states if one head gave each its mean state over the batch, and so carried no information."""
        top = list(self)[-1]
        if head not in list(top):
            return self(tokens, silenced=head)  # the layers above it must run again
        return _joined([*states.layers[:-1], _with_silenced(head, top, states.layers[-1], tokens.mask)], tokens.mask)

    def votes(self, centroids: Tensor) -> Tensor:
        """Each head's outputs for its states: (H, ..., v) to (H, ..., outputs)."""
        readouts = torch.stack([head.readout for head in self.heads])
        offsets = torch.stack([head.offset for head in self.heads])[:, None]
        return torch.baddbmm(offsets, centroids.flatten(1, -2), readouts).unflatten(1, centroids.shape[1:-1])

    def describe(self) -> dict[str, Any]:
        return {"architecture": asdict(self.architecture), "ranks": [[head.rank for head in layer] for layer in self]}

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    @classmethod
    def restore(cls, snapshot: Snapshot) -> "Network":
        description = snapshot.description["network"]
        network = cls(Architecture(**description["architecture"]), description["ranks"])
        network.load_state_dict({name: torch.tensor(array) for name, array in snapshot.part("network.").items()})
        return network


def _joined(layers: list[LayerStates], mask: Tensor) -> States:
    return States(torch.cat([states.centroids for states in layers]), mask, layers)


def _with_silenced(head: Head | None, layer: Layer, states: LayerStates, mask: Tensor) -> LayerStates:
    if head is None or head not in list(layer):
        return states
    centroids, index = states.centroids.clone(), list(layer).index(head)
    centroids[index] = centroids[index][mask].mean(0)
    return states._replace(centroids=centroids)
