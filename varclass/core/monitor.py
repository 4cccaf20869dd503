"""The measurements that make a training's history."""

from typing import Any

import torch
from torch import Tensor

from varclass.core import ddcl
from varclass.core.growth import Growth
from varclass.core.network import States


@torch.no_grad()
def measure_heads(growth: Growth, states: States) -> list[dict[str, Any]]:
    """One row a head: its energy, and the health of its prototypes."""
    rows: list[dict[str, Any]] = []
    real = states.mask.flatten()
    for layer, one, record in zip(growth.network, states.layers, growth.state.layers, strict=True):
        columns: dict[str, Tensor] = {}
        if one.assignment is not None:
            prototypes, weights = layer.stacked("prototypes"), one.assignment.weights[:, :, real]
            parts = ddcl.decompose(one.attended, prototypes, one.assignment)
            columns = {
                "temperature": layer.stacked("temperature"),
                "fit": parts.fit[:, real].mean(1),
                "spread": parts.spread[:, real].mean(1),
                "force": ddcl.separation_force(prototypes, weights).norm(dim=(1, 2)),
                "separation": ddcl.separation(prototypes),
                "usage": ddcl.usage(weights),
            }
        rows += [
            {"id": head.id, "energy": round(head.energy, 5)}
            | {name: round(float(column[index]), 5) for name, column in columns.items()}
            for index, head in enumerate(record.heads)
        ]
    return rows
