"""Suspect regions: runs of tiles whose bases may not be the genome's own."""

from typing import NamedTuple

import numpy as np

from varclass.lineage.doubts import Doubts

TRUSTED, REFERENCE, FOREIGN = range(3)
_KINDS = ("", "reference", "foreign")


class Region(NamedTuple):
    kind: str
    start: int  # 1-based and inclusive
    end: int

    @property
    def sites(self) -> str:
        return f"{self.start}-{self.end}"

    def __str__(self) -> str:
        return f"{self.kind}:{self.sites}"

    @classmethod
    def parse(cls, text: str) -> "Region":
        kind, _, sites = text.partition(":")
        return cls(kind, *map(int, sites.split("-")))


def tile_kinds(doubts: Doubts, least: float) -> np.ndarray:
    """(B, tiles). A tile is suspect if its probability of a false base is at least `least`."""
    return np.where(doubts.false < least, TRUSTED, np.where(2 * doubts.foreign > doubts.false, FOREIGN, REFERENCE))


def regions_of(kinds: np.ndarray, length: int) -> list[Region]:
    """From one genome's tiles."""
    regions: list[Region] = []
    for tile in np.flatnonzero(kinds).tolist():
        before, end = (-(-edge * length // len(kinds)) for edge in (tile, tile + 1))
        region = Region(_KINDS[kinds[tile]], before + 1, end)
        if regions and (regions[-1].kind, regions[-1].end) == (region.kind, before):
            region = regions.pop()._replace(end=end)
        regions.append(region)
    return regions
