"""What a genome's events do to its proteins, in Nextclade's notation.

Codons are numbered through all genes, which are sorted by name. Inserted amino acids aren't reported, and neither are
changes downstream of a frame shift.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from varclass.genome.bases import BASE_NUMBER, COMPLEMENT, GAP, N
from varclass.genome.events import (
    BASE,
    DELETION,
    END,
    INSERTION,
    KIND,
    START,
    SUBSTITUTION,
    Genomes,
    lay_over,
    offsets_of,
)
from varclass.genome.notation import COMMA, DASH, NEWLINE, split_lines, write_number
from varclass.genome.reference import Reference
from varclass.jit.compiled import compiled, unsigned, wide, with_room

_UNKNOWN, _STOP = b"X*"
# The columns of a change. Only a frame shift has a last codon, and it has no amino acid.
_GENOME, _KIND, _CODON, _ACID, _LAST_CODON, _COLUMNS = range(6)
_SUBSTITUTED, _DELETED, _SHIFTED = range(3)
_MARKS_PER_WORD = 8  # a mark is a byte, and they are searched 64 bits at a time
_CHANGE_BYTES = 20  # the most that a change's text takes after its gene's name


class Codons(NamedTuple):
    sites: np.ndarray  # the reference site of each coding base
    genes: np.ndarray  # each codon's gene
    gene_starts: np.ndarray  # each gene's first codon
    reverse: np.ndarray  # by gene
    site_offsets: np.ndarray  # with `site_bases`: the coding bases that each site serves as
    site_bases: np.ndarray
    table: np.ndarray  # 64 amino acids, in ACGT order
    acids: np.ndarray  # each codon's in the reference


class ProteinChanges(NamedTuple):
    """A comma-separated list for each genome."""

    substitutions: list[str]
    deletions: list[str]
    frame_shifts: list[str]
    stops: list[str]


class Translator:
    def __init__(self, reference: Reference) -> None:
        from Bio.Data.CodonTable import unambiguous_dna_by_name

        genes = sorted(reference.genes, key=lambda gene: gene.name)
        coding = [gene.sites() for gene in genes]
        sites = np.concatenate([np.empty(0, np.int64), *coding])
        order = np.argsort(sites, kind="stable")
        acids = unambiguous_dna_by_name["Standard"].forward_table
        table = "".join(acids.get("".join(codon), "*") for codon in product("ACGT", repeat=3))
        self._reference = reference.sequence
        self._codons = Codons(
            sites,
            np.repeat(np.arange(len(genes)), [len(one) // 3 for one in coding]),
            offsets_of(len(one) // 3 for one in coding),
            np.array([gene.reverse for gene in genes], np.bool_),
            np.searchsorted(sites[order], np.arange(len(reference) + 2)),
            order,
            np.frombuffer(table.encode(), np.uint8),
            np.empty(len(sites) // 3, np.uint8),
        )
        _translate_reference(reference.sequence, self._codons)
        prefixes = [f"{gene.name}:".encode() for gene in genes]
        self._prefixes = np.frombuffer(b"".join(prefixes), np.uint8), offsets_of(map(len, prefixes))
        self._widest = max(map(len, prefixes), default=0) + _CHANGE_BYTES

    def __call__(self, genomes: Genomes) -> ProteinChanges:
        changes = _find_changes(genomes.events, genomes.offsets, self._reference, self._codons)
        kinds = changes[:, _KIND]
        lists = (kinds == _SUBSTITUTED, kinds == _DELETED, kinds == _SHIFTED, changes[:, _ACID] == _STOP)
        return ProteinChanges(*(self._describe(changes.compress(rows, axis=0), len(genomes)) for rows in lists))

    def _describe(self, changes: np.ndarray, genomes: int) -> list[str]:
        text = np.empty(len(changes) * self._widest + genomes, np.uint8)
        return split_lines(text[: _write(text, changes, genomes, self._codons, *self._prefixes)])


@compiled
def _translate(aligned: np.ndarray, sites: np.ndarray, table: np.ndarray, reverse: bool, first: int, last: int) -> int:
    """The amino acid of the three bases that codons `first` and `last` have left between them."""
    number = bases = 0
    for codon in range(first, last + 1, max(last - first, 1)):
        for coding in range(3 * codon, 3 * codon + 3):
            base = aligned[sites[coding]]
            if base != GAP:
                if BASE_NUMBER[base] < 0:
                    return _UNKNOWN
                number = 4 * number + BASE_NUMBER[COMPLEMENT[base] if reverse else base]
                bases += 1
    return table[number] if bases == 3 else DASH if bases == 0 else _UNKNOWN


@compiled
def _translate_reference(reference: np.ndarray, codons: Codons) -> None:
    for codon in range(len(codons.acids)):
        reverse = codons.reverse[codons.genes[codon]]
        codons.acids[codon] = _translate(reference, codons.sites, codons.table, reverse, codon, codon)


@compiled
def _gaps(aligned: np.ndarray, sites: np.ndarray, codon: int) -> int:
    gaps = 0
    for coding in range(3 * codon, 3 * codon + 3):
        gaps += aligned[sites[coding]] == GAP
    return gaps


@compiled
def _start_of_next_word(codon: int) -> int:
    return (codon // _MARKS_PER_WORD + 1) * _MARKS_PER_WORD


@compiled
def _next_touched(touched: np.ndarray, words: np.ndarray, codon: int) -> int:
    """The first marked codon from this one on, or one past all the marks. `words` is a view of the same marks."""
    while codon < len(touched) and not touched[unsigned(codon)]:
        codon = codon + 1 if words[unsigned(codon // _MARKS_PER_WORD)] else _start_of_next_word(codon)
    return codon


@compiled
def _find_changes(events: np.ndarray, offsets: np.ndarray, reference: np.ndarray, codons: Codons) -> np.ndarray:
    total = len(codons.genes)
    changes, count = np.empty((64 * len(offsets), _COLUMNS), np.int32), 0
    touched = np.zeros(_start_of_next_word(total), np.uint8)
    inserted = np.zeros(total, np.int64)
    for genome in range(len(offsets) - 1):
        own = events[offsets[genome] : offsets[genome + 1]]
        aligned = reference.copy()
        lay_over(aligned, own)
        changes = with_room(changes, count + 2 * _mark(own, codons, touched, inserted))
        first = count
        count = _read_codons(aligned, codons, touched, inserted, changes, count)
        changes[first:count, _GENOME] = genome
    return changes[:count]


@compiled
def _mark(events: np.ndarray, codons: Codons, touched: np.ndarray, inserted: np.ndarray) -> int:
    """Note the codons that events touch, and how many bases are inserted into each. Returns how many marks it made."""
    marks, unsure_site = 0, -1
    for row in range(len(events)):
        kind, start = events[row, KIND], events[row, START]
        if kind == INSERTION and (row == 0 or events[row - 1, KIND] != INSERTION or events[row - 1, START] != start):
            # An insertion with an N in it has no sure length, so it can't shift a frame.
            ahead = row
            while ahead < len(events) and events[ahead, KIND] == INSERTION and events[ahead, START] == start:
                unsure_site = start if events[ahead, BASE] == N else unsure_site
                ahead += 1
        if kind != SUBSTITUTION and kind != DELETION and (kind != INSERTION or start == unsure_site):
            continue
        for entry in range(codons.site_offsets[start], codons.site_offsets[max(events[row, END], start + 1)]):
            coding = codons.site_bases[entry]
            gene = codons.genes[coding // 3]
            if kind == INSERTION:
                coding += codons.reverse[gene]  # the coding base that follows the insertion
                if not 3 * codons.gene_starts[gene] < coding < 3 * codons.gene_starts[gene + 1]:
                    continue
                inserted[coding // 3] += 1
            touched[coding // 3] = 1
            marks += 1
    return marks


@compiled
def _read_codons(
    aligned: np.ndarray,
    codons: Codons,
    touched: np.ndarray,
    inserted: np.ndarray,
    changes: np.ndarray,
    count: int,
) -> int:
    """Walk the touched codons in order, clearing their marks, and append what changed."""
    words, sites, acids = touched.view(np.uint64), codons.sites, codons.acids
    frame = gene_end = shift_row = 0
    codon = _next_touched(touched, words, wide(0))
    while codon < len(codons.genes):
        if codon >= gene_end:
            frame, gene_end = 0, codons.gene_starts[codons.genes[codon] + 1]
        # A deletion is read whole, from its first codon to its last.
        last = codon
        while last + 1 < gene_end and aligned[sites[3 * last + 2]] == GAP and aligned[sites[3 * last + 3]] == GAP:
            last += 1
        was_shifted = frame != 0
        for one in range(codon, last + 1):
            frame = (frame + inserted[one] - _gaps(aligned, sites, one)) % 3
            touched[one] = inserted[one] = 0
        if was_shifted:
            if frame == 0:
                changes[shift_row, _LAST_CODON] = last
        elif frame != 0:
            if last + 1 < gene_end:
                # It runs to the gene's end, unless a later indel restores the frame.
                changes[count, _KIND], changes[count, _ACID] = _SHIFTED, _UNKNOWN
                changes[count, _CODON], changes[count, _LAST_CODON] = last + 1, gene_end - 1
                shift_row, count = count, count + 1
        else:
            acid = _translate(aligned, sites, codons.table, codons.reverse[codons.genes[codon]], codon, last)
            # The codon that a deletion joins stands last, unless it spells only the first one's amino acid.
            joined = codon if acid == acids[codon] != acids[last] else last
            for one in range(codon, last + 1):
                new_acid = acid if one == joined else DASH
                if new_acid != _UNKNOWN and new_acid != acids[one]:
                    changes[count, _KIND] = _DELETED if new_acid == DASH else _SUBSTITUTED
                    changes[count, _CODON], changes[count, _ACID] = one, new_acid
                    count += 1
        codon = _next_touched(touched, words, last + 1)
    return count


@compiled
def _write(
    text: np.ndarray,
    changes: np.ndarray,
    genomes: int,
    codons: Codons,
    prefixes: np.ndarray,
    prefix_offsets: np.ndarray,
) -> int:
    """A line for each genome, such as `S:N501Y,S:H69-` or `ORF8:119-122`. Returns the length of the text."""
    at = row = 0
    for genome in range(genomes):
        line = at
        while row < len(changes) and changes[row, _GENOME] == genome:
            codon = changes[row, _CODON]
            gene = codons.genes[codon]
            number = codon - codons.gene_starts[gene] + 1
            for index in range(prefix_offsets[gene], prefix_offsets[gene + 1]):
                text[at] = prefixes[index]
                at += 1
            if changes[row, _KIND] == _SHIFTED:
                at = write_number(text, at, number)
                if changes[row, _LAST_CODON] > codon:
                    text[at] = DASH
                    at = write_number(text, at + 1, number + changes[row, _LAST_CODON] - codon)
            else:
                text[at] = codons.acids[codon]
                at = write_number(text, at + 1, number) + 1
                text[at - 1] = changes[row, _ACID]
            text[at] = COMMA
            at, row = at + 1, row + 1
        if at > line:
            at -= 1  # the last comma
        text[at] = NEWLINE
        at += 1
    return at
