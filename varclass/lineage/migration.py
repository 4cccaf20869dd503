"""Lineage models of format 1, brought to today's shape. The file itself, and so the model's id, stays as it is."""

import copy
from typing import Any

import numpy as np

from varclass.core.snapshot import Snapshot
from varclass.genome.lineages import NO_PARENT
from varclass.lineage.features import FEATURES
from varclass.lineage.readout import START_OUTPUTS

FORMAT_1_FIRST_LOOK_PENALTY = 6.0


def scheme_from_format_1(
    document: dict[str, Any], arrays: dict[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """It knew of no barcode's haplotype, no withdrawn name, no unknown site and no raised prior."""
    count = len(document["parents"])
    facts = document["facts"] | {"barcode": [NO_PARENT] * count, "replaced_by": [""] * count}
    added: dict[str, np.ndarray] = {
        "unknown.offsets": np.zeros(count + 1, np.int64),
        "unknown.tokens": np.zeros(0, np.int32),
        "prior_factors": np.ones(len(arrays["haplotypes.parents"]), np.float32),
    }
    return document | {"facts": facts}, arrays | added


def network_from_format_1(snapshot: Snapshot) -> Snapshot:
    """It ignores the features added since, and gives the outputs added since their untrained values."""
    description, arrays = copy.deepcopy(snapshot.description), dict(snapshot.arrays)
    sizes, heads = description["network"]["architecture"], sum(map(len, description["network"]["ranks"]))
    added = np.array(START_OUTPUTS[sizes["outputs"] :], np.float32)
    for name, array in snapshot.arrays.items():
        if name == "network.feature_embedding":
            arrays[name] = np.pad(array, ((0, FEATURES - sizes["features"]), (0, 0)))
        elif name.endswith(".readout"):
            arrays[name] = np.pad(array, ((0, 0), (0, len(added))))
        elif name.endswith(".offset"):
            arrays[name] = np.append(array, added / heads)
    sizes |= {"features": FEATURES, "outputs": len(START_OUTPUTS)}
    return Snapshot(description, arrays)
