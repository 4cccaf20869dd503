"""A lineage scheme: the reference, the lineages, and the haplotypes that stand for them."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from varclass.errors import VarclassError
from varclass.genome.bases import GAP
from varclass.genome.changes import BASE_MASK, key_bases, key_ends, key_starts
from varclass.genome.lineages import NO_PARENT, Hierarchy, PangoNames
from varclass.genome.qc import QcRules
from varclass.genome.reference import Reference
from varclass.jit.compiled import compiled

PENALTIES_PER_TILE = 2  # one for an absent substitution, and then one for an absent deletion
_TILE_BASES = 500
_TILE_RANGE = (8, 60)
_PSEUDO_GENOMES = 20_000  # the weight of the tree's own frequencies, beside counted genomes
_PRIOR_FLOOR = 0.3  # in genomes: what a haplotype that nobody has counted is worth


class Tree(NamedTuple):
    """The haplotypes as compiled code reads them. V tokens, H haplotypes, L sites."""

    keys: np.ndarray  # (V) the vocabulary of changes
    starts: np.ndarray  # (V)
    ends: np.ndarray  # (V)
    slots: np.ndarray  # (V) which penalty applies if it is absent: twice its tile, plus 1 for a deletion
    first_from: np.ndarray  # (L + 1) the first token that starts at or after a site
    first_over: np.ndarray  # (L + 1) the first token that ends after a site
    masked: np.ndarray  # (L)
    parents: np.ndarray  # (H) earlier than their children, or NO_PARENT
    edge_offsets: np.ndarray  # (H + 1) into the next two: each haplotype's differences from its parent
    edge_tokens: np.ndarray
    edge_signs: np.ndarray  # +1 gained, −1 lost
    log_priors: np.ndarray  # (H)
    lineages: np.ndarray  # (H)
    unknown_offsets: np.ndarray  # (lineages + 1)
    unknown_tokens: np.ndarray


class Unknown(NamedTuple):
    """By lineage, the changes that it may or may not have. A genome that lacks one has no reversion there."""

    offsets: np.ndarray
    tokens: np.ndarray


@dataclass(frozen=True, eq=False)
class Haplotypes:
    """What a model file stores of them."""

    keys: np.ndarray
    parents: np.ndarray
    edge_offsets: np.ndarray
    edge_tokens: np.ndarray
    edge_signs: np.ndarray
    lineages: np.ndarray
    clades: np.ndarray  # indices into `Scheme.clades`
    frequencies: np.ndarray  # from the tree, on any scale
    counts: np.ndarray  # labelled genomes placed here
    learnt: np.ndarray  # found in labelled genomes, not in a tree or a barcode


@dataclass(frozen=True)
class LineageFacts:
    founder: int  # the haplotype that the lineage began with
    designated: str = ""
    variant: str = ""  # the WHO name
    first_seen: str = ""  # the earliest collection date among its labelled genomes
    dated_genomes: int = 0
    barcode: int = NO_PARENT  # the haplotype that its barcode gives, if it has one
    replaced_by: str = ""  # if its name was withdrawn


@dataclass(frozen=True, eq=False)
class Scheme:
    reference: Reference
    qc: QcRules
    hierarchy: Hierarchy
    facts: list[LineageFacts]
    haplotypes: Haplotypes
    clades: list[str]
    updated: str  # the date of the newest lineage data
    unknown: Unknown
    prior_factors: np.ndarray  # (H) 1, or more for a definition that would otherwise lose to a commoner lineage

    @cached_property
    def tiles(self) -> int:
        return int(np.clip(round(len(self.reference) / _TILE_BASES), *_TILE_RANGE))

    @cached_property
    def designated(self) -> dict[str, str]:
        return {name: facts.designated for name, facts in zip(self.hierarchy.names, self.facts, strict=True)}

    @cached_property
    def weights(self) -> np.ndarray:
        """Each haplotype's natural frequency, in genomes."""
        frequencies = self.haplotypes.frequencies.astype(np.float64)
        return self.haplotypes.counts + _PSEUDO_GENOMES * frequencies / max(frequencies.sum(), 1e-30) + _PRIOR_FLOOR

    @cached_property
    def lineage_shares(self) -> np.ndarray:
        """Each lineage's share of the prior, with its descendants."""
        totals = np.append(0, np.bincount(self.haplotypes.lineages, self.weights, len(self.facts)).cumsum())
        return (totals[self.hierarchy.subtree_ends] - totals[:-1]) / totals[-1]

    @cached_property
    def tree(self) -> Tree:
        haplotypes, length = self.haplotypes, len(self.reference)
        priors = self.weights * self.prior_factors
        starts, ends, sites = key_starts(haplotypes.keys), key_ends(haplotypes.keys), np.arange(length + 1)
        return Tree(
            haplotypes.keys,
            starts,
            ends,
            PENALTIES_PER_TILE * (starts * self.tiles // length) + (key_bases(haplotypes.keys) == GAP),
            np.searchsorted(starts, sites),
            np.searchsorted(np.maximum.accumulate(ends), sites, side="right"),
            self.reference.masked_sites(),
            haplotypes.parents,
            haplotypes.edge_offsets,
            haplotypes.edge_tokens,
            haplotypes.edge_signs.astype(np.float32),
            np.log(priors / priors.sum()).astype(np.float32),
            haplotypes.lineages,
            *self.unknown,
        )

    @cached_property
    def origins(self) -> np.ndarray:
        """How often each token arose in the tree: a change that recurs says less."""
        haplotypes = self.haplotypes
        return np.bincount(haplotypes.edge_tokens[haplotypes.edge_signs > 0], minlength=len(haplotypes.keys))

    @cached_property
    def learnt_origins(self) -> np.ndarray:
        """How many of those were in haplotypes learnt from genomes, where a change names no new lineage."""
        haplotypes = self.haplotypes
        learnt = np.repeat(haplotypes.learnt, np.diff(haplotypes.edge_offsets))
        return np.bincount(haplotypes.edge_tokens[learnt & (haplotypes.edge_signs > 0)], minlength=len(haplotypes.keys))

    @cached_property
    def shares(self) -> np.ndarray:
        """The share of haplotypes that carry each token."""
        haplotypes = self.haplotypes
        sizes = [1] * len(haplotypes.parents)
        for child, parent in reversed(list(enumerate(haplotypes.parents.tolist()))):
            if parent != NO_PARENT:
                sizes[parent] += sizes[child]
        carriers = haplotypes.edge_signs * np.repeat(sizes, np.diff(haplotypes.edge_offsets))
        return np.bincount(haplotypes.edge_tokens, carriers, len(haplotypes.keys)) / len(sizes)

    def lineage_number(self, name: str) -> int:
        number = self.hierarchy.numbers.get(self.hierarchy.spelling(name.strip()))
        if number is None:
            raise VarclassError(f"{name}: the model has no such lineage; check its spelling, or update the model")
        return number

    def tokens_of(self, haplotype: int) -> np.ndarray:
        return np.sort(carried_tokens(self.tree, haplotype, np.zeros(len(self.tree.keys), np.int8)))

    def unknown_for(self, lineage: int) -> np.ndarray:
        return self.unknown.tokens[self.unknown.offsets[lineage] : self.unknown.offsets[lineage + 1]]

    def defining(self, lineage: int) -> tuple[np.ndarray, np.ndarray]:
        """The tokens that a lineage's founder gained over its parent lineage's, and those that it lost."""
        parent = self.hierarchy.parents[lineage]
        inherited = NO_PARENT if parent == NO_PARENT else self.facts[parent].founder
        signs = contrast(self.tree, self.facts[lineage].founder, inherited)
        return np.flatnonzero(signs > 0), np.flatnonzero(signs < 0)

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        pango = self.hierarchy.pango
        document = {
            "reference": self.reference.to_json(),
            "qc": asdict(self.qc),
            "parents": self.hierarchy.parents.tolist(),
            "aliases": dict(pango.aliases) if pango else None,
            "facts": {name: [getattr(one, name) for one in self.facts] for name in LineageFacts.__dataclass_fields__},
            "clades": self.clades,
            "updated": self.updated,
        }
        arrays = {f"haplotypes.{name}": array for name, array in vars(self.haplotypes).items()}
        arrays["prior_factors"] = self.prior_factors
        return document, arrays | {f"unknown.{name}": array for name, array in self.unknown._asdict().items()}

    @classmethod
    def from_stored(cls, names: list[str], document: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Scheme":
        pango = PangoNames(document["aliases"]) if document["aliases"] else None
        qc: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in document["qc"].items()
        }
        facts = zip(*(document["facts"][name] for name in LineageFacts.__dataclass_fields__), strict=True)
        scheme = cls(
            Reference.from_json(document["reference"]),
            QcRules(**qc),
            Hierarchy(names, np.array(document["parents"], np.int32), pango),
            [LineageFacts(*row) for row in facts],
            Haplotypes(**{name: arrays[f"haplotypes.{name}"] for name in Haplotypes.__dataclass_fields__}),
            document["clades"],
            document["updated"],
            Unknown(arrays["unknown.offsets"], arrays["unknown.tokens"]),
            arrays["prior_factors"],
        )
        scheme._check_indices()
        return scheme

    def _check_indices(self) -> None:
        """Compiled code trusts these, so a file must not be able to point it outside an array."""
        stored, lineages, length = self.haplotypes, len(self.hierarchy.names), len(self.reference)
        count, edges = len(stored.parents), len(stored.edge_tokens)
        bounds = [
            (key_starts(stored.keys), 0, length),
            (key_ends(stored.keys), 1, length + 1),
            (stored.parents, NO_PARENT, np.arange(count)),
            (stored.edge_offsets, np.append(0, stored.edge_offsets[:-1]), edges + 1),
            (stored.edge_tokens, 0, len(stored.keys)),
            (stored.lineages, 0, lineages),
            (stored.clades, 0, len(self.clades)),
            (self.hierarchy.parents, NO_PARENT, np.arange(lineages)),
            (np.array([one.founder for one in self.facts]), 0, count),
            (np.array([one.barcode for one in self.facts]), NO_PARENT, count),
            (self.unknown.offsets, np.append(0, self.unknown.offsets[:-1]), len(self.unknown.tokens) + 1),
            (self.unknown.tokens, 0, len(stored.keys)),
            (np.array([gene.span for gene in self.reference.genes]), 0, length + 1),
        ]
        by_haplotype = stored.lineages, stored.clades, stored.counts, stored.edge_offsets[1:], self.prior_factors
        sizes = set(map(len, by_haplotype))
        by_lineage = {len(self.facts), len(self.unknown.offsets) - 1}
        consistent = sizes == {count} and len(stored.edge_signs) == edges and by_lineage == {lineages}
        if not consistent or not all(np.all((low <= values) & (values < high)) for values, low, high in bounds):
            raise ValueError("an index is out of range")


@compiled
def carried_tokens(tree: Tree, haplotype: int, marks: np.ndarray) -> np.ndarray:
    """A haplotype's tokens, in no order. `marks` is scratch space, a zero for each token, and is left so."""
    parents, offsets, tokens, signs = tree.parents, tree.edge_offsets, tree.edge_tokens, tree.edge_signs
    node, edges = haplotype, 0
    while node != NO_PARENT:
        for edge in range(offsets[node], offsets[node + 1]):
            marks[tokens[edge]] += 1 if signs[edge] > 0 else -1
        edges += offsets[node + 1] - offsets[node]
        node = parents[node]
    carried, count, node = np.empty(edges, np.int64), 0, haplotype
    while node != NO_PARENT:
        for edge in range(offsets[node], offsets[node + 1]):
            if marks[tokens[edge]] > 0:
                carried[count] = tokens[edge]
                count += 1
            marks[tokens[edge]] = 0
        node = parents[node]
    return carried[:count]


@compiled
def is_deletion(tree: Tree, token: int) -> bool:
    return tree.keys[token] & BASE_MASK == GAP


@compiled
def is_unknown(tree: Tree, lineage: int, token: int) -> bool:
    for row in range(tree.unknown_offsets[lineage], tree.unknown_offsets[lineage + 1]):
        if tree.unknown_tokens[row] == token:
            return True
    return False


@compiled
def contrast(tree: Tree, one: int, other: int) -> np.ndarray:
    """For each token: +1 if only the one haplotype carries it, and −1 if only the other does."""
    signs = np.zeros(len(tree.keys), np.int8)
    mark_contrast(tree, one, other, signs)
    return signs


@compiled
def mark_contrast(tree: Tree, one: int, other: int, signs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Write the contrast over zeros. Returns each haplotype's tokens, by which to find the marks without a search."""
    own, others = carried_tokens(tree, one, signs), carried_tokens(tree, other, signs)
    for token in own:
        signs[token] += 1
    for token in others:
        signs[token] -= 1
    return own, others
