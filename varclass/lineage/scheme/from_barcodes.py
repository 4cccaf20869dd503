"""Haplotypes from Freyja's barcodes, and the sites at which those and a tree disagree.

A barcode has no deletions and omits masked sites, so those come from a template: the nearest ancestor or, for a
recombinant, the nearest lineage by barcode. Where the tree has the lineage too and says otherwise, both haplotypes
stand, for it and for the newer lineages below it. Every change that the barcode doesn't confirm is unknown for that
lineage, until genomes settle it.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from varclass.errors import VarclassError
from varclass.genome.bases import GAP, LETTERS
from varclass.genome.changes import LENGTH_SHIFT, START_SHIFT, key_bases, key_starts
from varclass.genome.lineages import NO_PARENT
from varclass.io.barcodes import Barcodes
from varclass.lineage.scheme.draft import Draft, Haplotype
from varclass.lineage.scheme.scheme import LineageFacts
from varclass.lineage.scheme.sources import RECOMBINANT


class _Table:
    """The barcodes as sequences."""

    def __init__(self, barcodes: Barcodes, reference: np.ndarray) -> None:
        self._reference, self._carried = reference, barcodes.carried
        self._sites = np.array([int(name[1:-1]) - 1 for name in barcodes.substitutions], np.int64)
        for name, site in zip(barcodes.substitutions, self._sites, strict=True):
            if not 0 <= site < len(reference):
                raise VarclassError(f"{barcodes.source}: {name} lies outside the reference; give this virus's barcodes")
        self._bases = np.array([LETTERS.index(name[-1]) for name in barcodes.substitutions], np.uint8)
        self._packed = np.packbits(barcodes.carried, axis=1)
        self.rows = {lineage: row for row, lineage in enumerate(barcodes.lineages)}
        self.has_column = np.isin(np.arange(len(reference)), self._sites)

    def size(self, lineage: str) -> int:
        return int(self._carried[self.rows[lineage]].sum())

    def sequence(self, lineage: str | None) -> np.ndarray:
        sequence = self._reference.copy()
        if lineage:
            carried = self._carried[self.rows[lineage]]
            sequence[self._sites[carried]] = self._bases[carried]
        return sequence

    def keys(self, lineage: str) -> np.ndarray:
        carried = self._carried[self.rows[lineage]]
        sites, first = np.unique(self._sites[carried], return_index=True)
        return sites << START_SHIFT | 1 << LENGTH_SHIFT | self._bases[carried][first]

    def nearest(self, lineage: str, among: list[str]) -> str:
        others = self._packed[[self.rows[name] for name in among]]
        return among[np.bitwise_count(others ^ self._packed[self.rows[lineage]]).sum(1).argmin()]


def add_barcodes(draft: Draft, barcodes: Barcodes, designations: Mapping[str, str]) -> None:
    table, tree_date = _Table(barcodes, draft.reference.sequence), draft.updated
    ancestors = {name: _ancestors(draft, name) for name in table.rows}
    done: dict[str, int] = {}  # each lineage's haplotype as the tree has it, or would
    # The lineages that are known come first, so that a new one can take any of them as its template.
    for lineage in sorted(table.rows, key=lambda one: (one not in draft.facts, len(ancestors[one]), table.size(one))):
        template = next((one for one in ancestors[lineage] if one in done), None)
        if template is None and done:
            template = table.nearest(lineage, list(done))
        if lineage in draft.facts:
            by_tree = draft.facts[lineage].founder
            _add_second_opinion(draft, table, lineage, template)
        else:
            # Without a date, a lineage that the tree lacks is taken to be newer than the tree.
            designated = designations.get(lineage, tree_date)
            first_new = len(draft.haplotypes)
            _add_lineage(draft, table, lineage, template, designated)
            by_tree = _add_trees_version(draft, lineage, template, done)
            if template and designated >= tree_date:
                draft.adopt(lineage, template, first_new)
        done[lineage], draft.barcodes[lineage] = by_tree, table.keys(lineage)


def _ancestors(draft: Draft, lineage: str) -> list[str]:
    if draft.pango:
        return list(draft.pango.ancestors(lineage))
    parent = draft.parents.get(lineage)
    return [parent, *_ancestors(draft, parent)] if parent else []


def _template_sequence(draft: Draft, template: str | None) -> np.ndarray:
    return draft.aligned(draft.haplotypes[draft.facts[template].barcode].keys) if template else draft.reference.sequence


def _add_lineage(draft: Draft, table: _Table, lineage: str, template: str | None, designated: str) -> None:
    barcode, inherited = table.sequence(lineage), _template_sequence(draft, template)
    sequence = np.where((barcode != table.sequence(template)) & (inherited != GAP), barcode, inherited)
    (keys,) = draft.keys_from([sequence])
    is_recombinant = draft.pango is not None and bool(draft.pango.recombinant_parents(lineage))
    clade = RECOMBINANT if is_recombinant else draft.founder(template).clade if template else ""
    parent = draft.facts[template].barcode if template else NO_PARENT
    place = draft.claim(Haplotype(keys, lineage, parent, clade))
    draft.found(lineage, None, LineageFacts(place, designated, barcode=place))
    draft.unknown[lineage] = keys[barcode[key_starts(keys)] != key_bases(keys)]


def _add_trees_version(draft: Draft, lineage: str, template: str | None, by_tree: Mapping[str, int]) -> int:
    """Where the tree and the barcodes disagree about a template, a new lineage may be like either."""
    own = draft.facts[lineage].founder
    if template is None or by_tree[template] == draft.facts[template].barcode:
        return own
    founder, other = draft.haplotypes[own], draft.aligned(draft.haplotypes[by_tree[template]].keys)
    sequence = draft.aligned(founder.keys)
    (keys,) = draft.keys_from([np.where(sequence == _template_sequence(draft, template), other, sequence)])
    draft.unknown[lineage] = np.union1d(draft.unknown[lineage], np.setxor1d(keys, founder.keys))
    return draft.claim(replace(founder, keys=keys, parent=by_tree[template]))


def _add_second_opinion(draft: Draft, table: _Table, lineage: str, template: str | None) -> None:
    facts, founder, barcode = draft.facts[lineage], draft.founder(lineage), table.sequence(lineage)
    known = draft.aligned(founder.keys)
    is_inherited = (barcode == table.sequence(template)) & (known == _template_sequence(draft, template))
    is_silent = (known == GAP) | ~table.has_column
    sequence = np.where(is_silent | is_inherited, known, barcode)
    place, keys = facts.founder, founder.keys
    if not np.array_equal(sequence, known):
        (keys,) = draft.keys_from([sequence])
        if facts.barcode != NO_PARENT and np.array_equal(keys, draft.haplotypes[facts.barcode].keys):
            return
        place = draft.claim(Haplotype(keys, lineage, facts.founder, founder.clade))
    elif founder.lineage != lineage:
        draft.claim(replace(founder, lineage=lineage))  # a bare fork of the tree was its twin
    if place != facts.barcode:  # otherwise nothing is new, and what genomes have settled stays so
        # If the tree couldn't tell the lineage from its parent, the barcode founds it.
        is_merged = founder.lineage != lineage and draft.haplotypes[place].lineage == lineage
        draft.facts[lineage] = replace(facts, barcode=place, founder=place if is_merged else facts.founder)
        unconfirmed = keys[(barcode[key_starts(keys)] != key_bases(keys)) & (key_bases(keys) != GAP)]
        draft.unknown[lineage] = np.union1d(unconfirmed, np.setxor1d(keys, founder.keys))
