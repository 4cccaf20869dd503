"""The reference genome, its genes, and how sequences are aligned to it."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from varclass.genome import bases


@dataclass(frozen=True)
class Gene:
    """A coding sequence. Its parts are 0-based, end-exclusive, and in the order in which they are translated."""

    name: str
    parts: tuple[tuple[int, int], ...]
    reverse: bool = False

    @property
    def span(self) -> tuple[int, int]:
        return min(start for start, _ in self.parts), max(end for _, end in self.parts)

    def sites(self) -> np.ndarray:
        """The reference site of each base of each whole codon."""
        sites = np.concatenate([np.arange(start, end)[:: -1 if self.reverse else 1] for start, end in self.parts])
        return sites[: len(sites) // 3 * 3]


@dataclass(frozen=True)
class AlignmentRules:
    """Nextclade's scores, so that gaps fall where its trees have them. Extending a gap is free."""

    match: int = 3
    mismatch: int = 1
    gap_open: int = 6
    gap_open_in_frame: int = 7
    gap_open_out_of_frame: int = 8
    gaps_right: bool = False


@dataclass(frozen=True, eq=False)
class Reference:
    name: str
    sequence: np.ndarray
    genes: tuple[Gene, ...] = ()
    main_gene: str = ""  # the one that labs sequence alone, such as the spike
    alignment: AlignmentRules = field(default_factory=AlignmentRules)
    masked: tuple[tuple[int, int], ...] = ()  # stretches too error-prone to place a genome by

    def __len__(self) -> int:
        return len(self.sequence)

    @property
    def main_gene_span(self) -> tuple[int, int] | None:
        return next((gene.span for gene in self.genes if gene.name == self.main_gene), None)

    def has_sequence_of(self, other: "Reference") -> bool:
        return np.array_equal(self.sequence, other.sequence)

    def masked_sites(self) -> np.ndarray:
        masked = np.zeros(len(self), np.bool_)
        for start, end in self.masked:
            masked[start:end] = True
        return masked

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"sequence": bases.decode(self.sequence)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Reference":
        genes = tuple(Gene(gene["name"], tuple(map(tuple, gene["parts"])), gene["reverse"]) for gene in stored["genes"])
        rules, masked = AlignmentRules(**stored["alignment"]), tuple(map(tuple, stored["masked"]))
        return cls(stored["name"], bases.encode(stored["sequence"]), genes, stored["main_gene"], rules, masked)
