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

from varclass.core.heads import Head, Layer, LayerStates
from varclass.core.settings import Architecture
from varclass.core.snapshot import Snapshot


class Tokens(NamedTuple):
    ids: Tensor  # (B, N, slots) a token's embedding is the sum over its slots
    mask: Tensor  # (B, N) False on padding; every sequence has at least one token
    features: Tensor | None = None  # (B, N, features)
    positions: Tensor | None = None  # (B, N) neighbours are about 1 apart; without them, order means nothing

    def to(self, device: torch.device) -> "Tokens":
        return Tokens(*(part if part is None else part.to(device, non_blocking=True) for part in self))  # type: ignore[arg-type]


class States(NamedTuple):
    centroids: Tensor  # (H, B, N, v)
    mask: Tensor  # (B, N)
    layers: list[LayerStates]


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

    def forward(self, tokens: Tokens, silenced: Head | None = None, embedded: Tensor | None = None) -> States:
        """A `silenced` head gives every token its mean state over the batch, and so carries no information."""
        stream = self.embed(tokens) if embedded is None else embedded
        layers: list[LayerStates] = []
        for layer in self:
            states = layer(functional.layer_norm(stream, stream.shape[-1:]), tokens.mask, tokens.positions)
            if silenced is not None and silenced in list(layer):
                centroids = states.centroids.clone()
                index = list(layer).index(silenced)
                centroids[index] = centroids[index][tokens.mask].mean(0)
                states = states._replace(centroids=centroids)
            layers.append(states)
            if len(layers) < len(self.layers):
                stream = stream + torch.einsum("hbnv,hvd->bnd", states.centroids, layer.stacked("to_next_layer"))
        return States(torch.cat([states.centroids for states in layers]), tokens.mask, layers)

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
