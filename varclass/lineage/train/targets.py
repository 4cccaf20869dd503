"""What a batch of genomes is scored against."""

from typing import Any, NamedTuple

from varclass.lineage.readout import Observed

LABEL_NOISE = 1e-3  # a wrong label can cost no more than −log of this


class Targets(NamedTuple):
    """Arrays on the CPU, and tensors on a GPU."""

    observed: Observed
    lanes: Any  # (events) the genome of each
    places: Any  # (events) the token, of the genome's N, that casts each change's vote
    allowed: Any  # (H, B) the haplotypes that each label allows
    own: Any  # (B) with `own_shifts`, the leave-one-out prior
    own_shifts: Any
    hidden: Any  # (2, B) the run of lineages that each is scored without
    false: Any  # (B, N, 2) whether each token holds a false base, and whether a foreign one
    none_of_these: Any  # (B)
