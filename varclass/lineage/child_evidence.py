"""Whether a genome gives cause to call a lineage, and not just its parent."""

from typing import NamedTuple

import numpy as np

from varclass.jit.compiled import compiled
from varclass.lineage.readout import ABSENT, SEEN, UNKNOWN
from varclass.lineage.scheme.definitions import LOST, OWN, Definitions
from varclass.lineage.scheme.scheme import PENALTIES_PER_TILE, Tree, carried_tokens


class Evidence(NamedTuple):
    """Counts of a lineage's defining changes. A base that is surely false shows neither a loss nor an absence."""

    sites: int
    read: int
    seen: int
    own_seen: int
    own_absent: int


@compiled
def evidence_for(
    lineage: int,
    haplotype: int,
    states: np.ndarray,
    is_suspect: np.ndarray,
    definitions: Definitions,
    tree: Tree,
    marks: np.ndarray,
) -> Evidence:
    """`haplotype` is the lineage's best. A change that it lacks is one that the lineage is known to do without."""
    first, last = definitions.offsets[lineage], definitions.offsets[lineage + 1]
    carried = carried_tokens(tree, haplotype, marks)
    for token in carried:
        marks[token] = 1
    read = seen = own_seen = own_absent = 0
    for row in range(first, last):
        token, kind = definitions.tokens[row], definitions.kinds[row]
        is_absent = states[token] == ABSENT and not is_suspect[tree.slots[token] // PENALTIES_PER_TILE]
        read += states[token] != UNKNOWN
        seen += is_absent if kind == LOST else states[token] == SEEN
        own_seen += kind == OWN and states[token] == SEEN
        own_absent += kind == OWN and is_absent and marks[token] > 0
    for token in carried:
        marks[token] = 0
    return Evidence(last - first, read, seen, own_seen, own_absent)
