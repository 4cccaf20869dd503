"""Where two genomes, as events, were both read and differ."""

import numpy as np

from varclass.genome.events import BASE, END, INSERTION, KIND, MISSING, START
from varclass.jit.compiled import compiled


@compiled
def differing_sites(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Rising. A deletion counts at its first site, and an insertion not at all."""
    sites, count = np.empty(len(one) + len(other), np.int64), 0
    for own, rest in ((one, other), (other, one)):
        match = 0
        for row in range(len(own)):
            kind, site = own[row, KIND], own[row, START]
            if kind == MISSING or kind == INSERTION:
                continue
            while match < len(rest) and rest[match, END] <= site:
                match += 1
            is_covered = match < len(rest) and rest[match, START] <= site
            if not (is_covered and (rest[match, KIND] == MISSING or rest[match, BASE] == own[row, BASE])):
                sites[count], count = site, count + 1
    return np.unique(sites[:count])


@compiled
def base_at(genome: np.ndarray, site: int, reference: np.ndarray) -> int:
    for row in range(len(genome)):
        if genome[row, START] <= site < genome[row, END]:
            return genome[row, BASE]
    return reference[site]
