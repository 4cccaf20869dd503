"""What tells each lineage from its parent, and which of that is truly its own."""

from typing import NamedTuple

import numpy as np

from varclass.genome.lineages import NO_PARENT
from varclass.jit.compiled import compiled, wide, with_room
from varclass.lineage.scheme.scheme import Scheme, Tree, is_deletion, is_unknown, mark_contrast

# A defining change is one that the lineage lost or gained. It is the lineage's own if it is a substitution that every
# source gives it and, where it has any such, that no sibling has.
LOST, GAINED, OWN = range(3)


class Definitions(NamedTuple):
    offsets: np.ndarray  # (lineages + 1) into the next two
    tokens: np.ndarray
    kinds: np.ndarray


def definitions_of(scheme: Scheme) -> Definitions:
    founders, barcodes = np.array([(one.founder, one.barcode) for one in scheme.facts]).T
    parents, tree = scheme.hierarchy.parents, scheme.tree
    by_source = np.stack([founders, np.where(barcodes == NO_PARENT, founders, barcodes)])
    offsets, (tokens, kinds) = _contrasts(tree, parents, by_source)
    lineages = np.repeat(np.arange(len(parents)), np.diff(offsets))
    # What its parent may have too, by the other source, tells a lineage apart only if nothing else does.
    is_telling = ~_is_disputed(tree, by_source[:, parents[lineages]], tokens) | (parents[lineages] == NO_PARENT)
    is_kept = is_telling | (np.bincount(lineages, is_telling, len(parents)) == 0)[lineages]
    lineages, tokens, kinds = lineages[is_kept], tokens[is_kept], kinds[is_kept]
    offsets = np.searchsorted(lineages, np.arange(len(parents) + 1))
    in_family = parents[lineages].astype(np.int64) * len(tree.keys) + tokens
    _, inverse, siblings = np.unique(np.where(kinds == LOST, -len(tree.keys) - 1, in_family), False, True, True)
    is_unique = (kinds == OWN) & (siblings[inverse] == 1)
    has_unique = np.bincount(lineages, is_unique, len(parents)) > 0
    return Definitions(offsets, tokens, np.where((kinds == OWN) & ~is_unique & has_unique[lineages], GAINED, kinds))


@compiled
def _is_disputed(tree: Tree, pairs: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """For each token, whether just one of its pair of haplotypes (2, tokens) has it."""
    marks, is_disputed = np.zeros(len(tree.keys), np.int8), np.zeros(len(tokens), np.bool_)
    for row, token in enumerate(tokens):
        if pairs[0, row] != pairs[1, row]:
            marked = mark_contrast(tree, pairs[0, row], pairs[1, row], marks)
            is_disputed[row] = marks[token] != 0
            for side in marked:
                for one in side:
                    marks[one] = 0
    return is_disputed


@compiled
def _contrasts(tree: Tree, parents: np.ndarray, by_source: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Offsets, and the tokens and kinds (2, changes) in which a lineage differs from its parent by either source."""
    marks, rows_of = np.zeros(len(tree.keys), np.int8), np.full(len(tree.keys), -1, np.int64)
    rows, count, offsets = np.empty((0, 2), np.int64), 0, np.zeros(len(parents) + 1, np.int64)
    for lineage, parent in enumerate(parents):
        for source, haplotypes in enumerate(by_source):
            inherited = wide(NO_PARENT) if parent == NO_PARENT else haplotypes[parent]
            for tokens in mark_contrast(tree, haplotypes[lineage], inherited, marks):
                rows = with_room(rows, count + len(tokens))
                for token in tokens:
                    if marks[token] and rows_of[token] < offsets[lineage]:
                        rows[count, 0], rows[count, 1] = token, GAINED if marks[token] > 0 else LOST
                        rows_of[token], count = count, count + 1
                    elif marks[token] > 0 and source and rows[rows_of[token], 1] == GAINED:
                        is_sure = not is_deletion(tree, token) and not is_unknown(tree, lineage, token)
                        rows[rows_of[token], 1] = OWN if is_sure else GAINED
                    marks[token] = 0
        offsets[lineage + 1] = count
    return offsets, rows[:count].T.copy()
