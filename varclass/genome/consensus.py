"""Bases piled on each site, and their consensus. A thin site is N, never the reference."""

from dataclasses import dataclass

import numpy as np

from varclass.genome.bases import ASCII, GAP, N

_CONSENSUS_SHARE = 0.75  # below it the two commonest bases make an ambiguity code, as in iVar
_MINOR_SHARE, _MINOR_READS = 0.1, 3
DELETED = 4  # the row of a pile after A, C, G and T
ROWS = np.array(["ACGT".find(chr(byte)) for byte in range(256)])


@dataclass
class Pile:
    counts: np.ndarray  # (5, sites) reads with each base, or a deletion
    insertions: dict[int, dict[str, float]]  # by the site that they follow

    def insert(self, site: int, bases: str, reads: float) -> None:
        here = self.insertions.setdefault(site, {})
        here[bases] = here.get(bases, 0) + reads

    def consensus(self, min_depth: int) -> tuple[bytes, bytes]:
        """The sequence, and the same with ambiguity codes for minor alleles too."""
        depth = self.counts.sum(0)
        second, first = np.argsort(self.counts[:DELETED], axis=0, kind="stable")[-2:]
        minor, major = np.take_along_axis(self.counts, np.stack([second, first]), axis=0)

        def spell(is_mixed: np.ndarray) -> bytes:
            codes = np.where(2 * self.counts[DELETED] > depth, GAP, 1 << first | is_mixed << second)
            letters = ASCII[np.where(depth < min_depth, N, codes)].tobytes()
            for site in sorted(self.insertions, reverse=True):
                bases, reads = max(self.insertions[site].items(), key=lambda pair: pair[1])
                if 2 * reads > depth[site] >= min_depth:
                    letters = letters[: site + 1] + bases.encode() + letters[site + 1 :]
            return letters

        has_minor = (minor >= _MINOR_SHARE * depth) & (minor >= _MINOR_READS)
        return spell(has_minor & (major < _CONSENSUS_SHARE * (major + minor))), spell(has_minor)
