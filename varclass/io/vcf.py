"""A consensus from called variants: VCF or BCF, with a mask of the sites that weren't covered."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pysam

from varclass.errors import VarclassError
from varclass.genome.consensus import DELETED, ROWS, Pile
from varclass.io.fasta import Record
from varclass.io.files import open_input, read_whole, write_scratch
from varclass.io.htslib import htslib_errors
from varclass.io.tables import read_lines


@contextmanager
def _open_variants(path: Path) -> Iterator[pysam.VariantFile]:
    """Unpacked first, since pysam reads bgzip but not gzip."""
    with tempfile.NamedTemporaryFile() as plain:
        write_scratch(Path(plain.name), read_whole(path))
        with pysam.VariantFile(plain.name) as variants:
            yield variants


def read_variants(path: Path, name: str, mask: Path, reference: str, min_depth: int) -> Record:
    """A VCF of one sample says nothing of uncovered sites, so a mask must."""
    nominal = 1000.0 * min_depth  # the pile holds shares of this depth
    rows = ROWS[np.frombuffer(reference.encode(), np.uint8)]
    pile = Pile(np.zeros((5, len(reference))), {})
    pile.counts[rows, np.arange(len(reference))] = nominal * (rows >= 0)
    unread = _read_mask(mask, len(reference))
    with htslib_errors(path), _open_variants(path) as variants:
        samples = list(variants.header.samples)
        if len(samples) > 1:
            raise VarclassError(f"{path}: holds {len(samples)} samples; split it, and give each its own mask")
        for variant in variants:
            start, old = variant.start, (variant.ref or "").upper()
            if reference[start : start + len(old)] != old:
                raise VarclassError(
                    f"{path}: REF at {variant.pos} is not the model's reference; call variants against that"
                )
            fields = {**variant.info, **(variant.samples[0] if samples else {})}
            shares = _allele_shares(fields, len(variant.alts or ()))
            is_doubtful = bool(set(variant.filter) - {"PASS"}) and (shares is None or sum(shares) >= 0.5)
            if shares is None or is_doubtful or _depth(fields) < min_depth:
                unread[start : start + len(old)] = True
            elif not set(variant.filter) - {"PASS"}:
                for new, share in zip(variant.alts or (), shares, strict=True):
                    _add_allele(pile, start, old, new.upper(), share * nominal)
    pile.counts = pile.counts.clip(min=0) * ~unread
    return Record(name, *pile.consensus(min_depth))


def _depth(fields: dict[str, Any]) -> float:
    """htslib gives a number, a tuple or text, by what the header declares."""
    depth = fields["DP"][0] if isinstance(fields.get("DP"), tuple) else fields.get("DP")
    return math.inf if depth in (None, ".") else float(depth)


def _allele_shares(fields: dict[str, Any], alleles: int) -> list[float] | None:
    """From read counts, a frequency or the genotype, whichever the caller wrote. None for a genotype not called."""
    depths = fields.get("AD")
    if isinstance(depths, tuple) and len(depths) == alleles + 1 and None not in depths and sum(depths):
        return [depth / sum(depths) for depth in depths[1:]]
    for name in ("ALT_FREQ", "AF"):
        shares = fields[name] if isinstance(fields.get(name), tuple) else (fields.get(name),)
        if len(shares) == alleles and None not in shares:
            return [float(share) for share in shares]  # type: ignore[arg-type]
    genotype = fields.get("GT", (1,))
    return None if None in genotype else [genotype.count(allele) / len(genotype) for allele in range(1, alleles + 1)]


def _add_allele(pile: Pile, start: int, old: str, new: str, reads: float) -> None:
    if set(new) - set("ACGT"):
        return
    for offset, base in enumerate(old):
        pile.counts[ROWS[ord(base)], start + offset] -= reads
        pile.counts[ROWS[ord(new[offset])] if offset < len(new) else DELETED, start + offset] += reads
    if len(new) > len(old):
        pile.insert(start + len(old) - 1, new[len(old) :], reads)


def _read_mask(path: Path, length: int) -> np.ndarray:
    """BED counts from 0. ARTIC's coverage_mask.txt has the same columns, but counts from 1."""
    unread, first = np.zeros(length, np.bool_), int("coverage_mask.txt" in path.name)
    with open_input(path) as handle:
        for number, line in enumerate(read_lines(handle, str(path)), start=1):
            cells = line.split()
            if cells and not line.startswith(("#", "track", "browser")):
                if len(cells) < 3 or not (cells[1] + cells[2]).isdecimal() or int(cells[1]) > int(cells[2]):
                    raise VarclassError(f"{path}: line {number} is not BED; give a contig, a start and a later end")
                unread[max(int(cells[1]) - first, 0) : int(cells[2])] = True
    return unread
