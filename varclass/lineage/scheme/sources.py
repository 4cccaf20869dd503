"""Haplotypes and lineages from published definitions: a Nextclade tree, Pango's dates, and Nextstrain's clades."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from varclass.errors import VarclassError
from varclass.genome.bases import LETTERS, N
from varclass.genome.lineages import NO_PARENT, UNASSIGNED
from varclass.io.nextclade import Dataset, Node
from varclass.lineage.scheme.draft import Draft, Haplotype
from varclass.lineage.scheme.scheme import LineageFacts

_DEFAULT_LABELS = ("Nextclade_pango", "clade_membership")
RECOMBINANT = "recombinant"
_RECOMBINANT_HOLDER = "rec_parent"  # the dummy node under which SARS-CoV-2's tree hangs its recombinants
_NO_PRIOR = -10  # log10, for a node that has no `placement_prior`


def default_label(dataset: Dataset) -> str:
    present = {name for node in dataset.nodes for name in node.attributes}
    return next((label for label in _DEFAULT_LABELS if label in present), _DEFAULT_LABELS[-1])


def add_tree(draft: Draft, dataset: Dataset, label: str) -> None:
    """Every node is a haplotype: real genomes of a lineage often share changes with its children."""
    nodes, first_new = dataset.nodes, len(draft.haplotypes)
    if not any(label in node.attributes for node in nodes):
        present = ", ".join(sorted({name for node in nodes for name in node.attributes}))
        raise VarclassError(f"{dataset.source}: the tree has no attribute {label!r}; choose --label from {present}")
    lineages = [_name(node.attributes.get(label)) for node in nodes]
    places: list[int] = []  # each node's haplotype
    for node, lineage, keys in zip(nodes, lineages, draft.keys_from(_sequences(draft, dataset)), strict=True):
        parent = NO_PARENT if node.parent == NO_PARENT else places[node.parent]
        places.append(draft.merge(Haplotype(keys, lineage, parent, _clade(node))))
    for place, frequency in _frequencies(nodes, places).items():
        draft.haplotypes[place].frequency = frequency
    own_nodes = {node.name: index for index, node in enumerate(nodes) if node.name == lineages[index]}
    for lineage, first_node in _first_nodes(nodes, lineages).items():
        if lineage in draft.facts:
            continue
        above = nodes[first_node].parent
        is_root = (
            above == NO_PARENT or UNASSIGNED in (lineage, lineages[above]) or nodes[above].name == _RECOMBINANT_HOLDER
        )
        founder = own_nodes.get(lineage, first_node)
        attributes = nodes[founder].attributes
        variant = str(attributes.get("clade_who", "")).replace(RECOMBINANT, "")
        facts = LineageFacts(places[founder], str(attributes.get("designation_date", ""))[:10], variant)
        draft.found(lineage, None if is_root else lineages[above], facts)
        if first_new and (parent_lineage := draft.known_parent(lineage)):
            draft.adopt(lineage, parent_lineage, first_new)
        if draft.founder(lineage).learnt:  # labelled genomes showed it before it had a name
            draft.claim(replace(draft.founder(lineage), lineage=lineage))
    _renew_clades(draft, dict(zip(places, map(_clade, nodes), strict=True)), first_new)
    draft.updated = max(draft.updated, dataset.updated)


def _frequencies(nodes: list[Node], places: list[int]) -> dict[int, float]:
    """Each haplotype's share: by the tree's own priors if it has them, or else by its tips."""
    has_priors = any("placement_prior" in node.attributes for node in nodes)
    weights: dict[int, float] = {}
    for node, place in zip(nodes, places, strict=True):
        if has_priors:  # twins repeat one prior
            prior = 10 ** float(node.attributes.get("placement_prior", _NO_PRIOR))
            weights[place] = max(weights.get(place, 0), prior)
        else:
            weights[place] = weights.get(place, 0) + node.is_tip
    total = sum(weights.values())
    return {place: weight / total for place, weight in weights.items()}


def _clade(node: Node) -> str:
    return str(node.attributes.get("clade_membership", ""))


def _renew_clades(draft: Draft, in_tree: Mapping[int, str], first_new: int) -> None:
    """A clade that the older haplotypes lack reaches those that the tree puts in it, and their descendants."""
    older = draft.haplotypes[:first_new]
    former = [haplotype.clade for haplotype in older]
    new = set(in_tree.values()) - {"", *former}
    for index, haplotype in enumerate(older):
        if in_tree.get(index) in new:
            haplotype.clade = in_tree[index]
        elif index not in in_tree and haplotype.parent != NO_PARENT and former[haplotype.parent] == haplotype.clade:
            haplotype.clade = older[haplotype.parent].clade


def _name(value: object) -> str:
    return UNASSIGNED if value is None or str(value).casefold() in ("", "unassigned") else str(value)


def _sequences(draft: Draft, dataset: Dataset) -> Iterator[np.ndarray]:
    """Each node's sequence. Nodes come depth first, so only the path to the current one is held."""
    path: list[tuple[int, np.ndarray]] = [(NO_PARENT, draft.reference.sequence)]
    for index, node in enumerate(dataset.nodes):
        while path[-1][0] != node.parent:
            path.pop()
        sequence = path[-1][1].copy()
        for site, letter in node.mutations:
            if not 0 <= site < len(sequence):
                raise VarclassError(
                    f"{dataset.source}: node {node.name} has a change outside the reference; check the tree"
                )
            sequence[site] = LETTERS.index(letter) if letter in LETTERS else N
        path.append((index, sequence))
        yield sequence


def _first_nodes(nodes: list[Node], lineages: list[str]) -> dict[str, int]:
    """The node at which each lineage's largest branch begins, largest first, which puts parents before children."""
    sizes = [1] * len(nodes)
    for index in range(len(nodes) - 1, 0, -1):
        sizes[nodes[index].parent] += sizes[index]
    firsts: dict[str, int] = {}
    for index in sorted(range(len(nodes)), key=lambda index: -sizes[index]):
        firsts.setdefault(lineages[index], index)
    return firsts


def add_designations(draft: Draft, designations: Mapping[str, str]) -> None:
    for name, facts in draft.facts.items():
        draft.facts[name] = replace(facts, designated=designations.get(name, facts.designated))
    draft.updated = max([draft.updated, *(facts.designated for facts in draft.facts.values())])


def add_clades(draft: Draft, roots: Mapping[str, str]) -> None:
    """Apply the clades that are newer than the tree. `roots` gives each clade's root lineage."""
    known, hierarchy = {haplotype.clade for haplotype in draft.haplotypes}, draft.hierarchy()
    by_root = {root: clade for clade, root in roots.items()}
    for haplotype in draft.haplotypes:
        clade = next((by_root[name] for name in hierarchy.ancestry(haplotype.lineage) if name in by_root), None)
        if clade and clade not in known:
            haplotype.clade = clade


def inherit_variants(draft: Draft) -> None:
    """A lineage has its parent's WHO name, and a recombinant the one that all its parents share."""

    def variant(name: str) -> str:
        if name in draft.facts and draft.facts[name].variant:
            return draft.facts[name].variant
        if parent := draft.known_parent(name):
            return variant(parent)
        shared = set(map(variant, draft.pango.recombinant_parents(name))) if draft.pango else set()
        return shared.pop() if len(shared) == 1 else ""

    for name, facts in draft.facts.items():
        draft.facts[name] = replace(facts, variant=variant(name))
