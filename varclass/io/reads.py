"""A consensus from mapped reads or called variants. A site without enough reads is N, never the reference."""

import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pysam

from varclass.errors import VarclassError
from varclass.genome.bases import ASCII, GAP, N
from varclass.io.fasta import Record
from varclass.io.files import open_input, read_whole
from varclass.io.tables import read_lines

_MIN_BASE_QUALITY = 13
_CONSENSUS_SHARE = 0.75  # below it the two commonest bases make an ambiguity code, as in iVar
_MINOR_SHARE, _MINOR_READS = 0.1, 3
_SKIPPED_READS = 0x4 | 0x100 | 0x200 | 0x400  # unmapped, secondary, failed QC, duplicate
_DELETED = 4  # the row of a pile after A, C, G and T
_ROWS = np.array(["ACGT".find(chr(byte)) for byte in range(256)])
_MATCHES, _INSERT, _DELETE, _SKIP, _CLIP = (0, 7, 8), 1, 2, 3, 4


@dataclass
class _Pile:
    counts: np.ndarray  # (5, sites) reads with each base, or a deletion
    insertions: dict[int, dict[str, float]]  # by the site that they follow

    def insert(self, site: int, bases: str, reads: float) -> None:
        here = self.insertions.setdefault(site, {})
        here[bases] = here.get(bases, 0) + reads

    def record(self, name: str, min_depth: int) -> Record:
        depth = self.counts.sum(0)
        second, first = np.argsort(self.counts[:_DELETED], axis=0, kind="stable")[-2:]
        minor, major = np.take_along_axis(self.counts, np.stack([second, first]), axis=0)

        def spell(is_mixed: np.ndarray) -> bytes:
            codes = np.where(2 * self.counts[_DELETED] > depth, GAP, 1 << first | is_mixed << second)
            letters = ASCII[np.where(depth < min_depth, N, codes)].tobytes()
            for site in sorted(self.insertions, reverse=True):
                bases, reads = max(self.insertions[site].items(), key=lambda pair: pair[1])
                if 2 * reads > depth[site] >= min_depth:
                    letters = letters[: site + 1] + bases.encode() + letters[site + 1 :]
            return letters

        has_minor = (minor >= _MINOR_SHARE * depth) & (minor >= _MINOR_READS)
        return Record(name, spell(has_minor & (major < _CONSENSUS_SHARE * (major + minor))), spell(has_minor))


@contextmanager
def _htslib(path: Path) -> Iterator[str]:
    """Quieten htslib, and put its failures in one line. The path is made absolute so that it can't be read as a URL."""
    if not path.is_file():
        raise VarclassError(f"{path}: No such file; check the path")
    verbosity = pysam.set_verbosity(0)
    try:
        yield str(path.absolute())
    except (OSError, ValueError, NotImplementedError) as error:
        raise VarclassError(
            f"{path}: can't be read ({error}); check that it is whole and made on the model's reference"
        ) from None
    finally:
        pysam.set_verbosity(verbosity)


def read_alignments(path: Path, reference: str, min_depth: int) -> Record:
    """A BAM or CRAM file holds one sample, named after the file."""
    pile = _Pile(np.zeros((5, len(reference)), np.int64), {})
    with _htslib(path) as location, tempfile.TemporaryDirectory() as folder:
        # Left to itself, htslib would fetch a CRAM's reference from the internet.
        os.environ["REF_PATH"] = os.devnull
        with pysam.AlignmentFile(location, check_sq=False) as header:
            contigs = [
                name for name, length in zip(header.references, header.lengths, strict=True) if length == len(reference)
            ]
        if len(contigs) != 1:
            raise VarclassError(
                f"{path}: needs one contig of {len(reference):,} bases; map the reads to the model's reference"
            )
        fasta = Path(folder) / "reference.fasta"
        fasta.write_text(f">{contigs[0]}\n{reference}\n")
        with pysam.AlignmentFile(location, reference_filename=str(fasta)) as reads:
            for read in reads.fetch(until_eof=True):
                if not read.flag & _SKIPPED_READS and read.reference_name == contigs[0] and read.query_sequence:
                    _add_read(pile, read)
    return pile.record(path.stem, min_depth)


def _add_read(pile: _Pile, read: Any) -> None:
    sequence, site, position, length = read.query_sequence, read.reference_start, 0, pile.counts.shape[1]
    rows = _ROWS[np.frombuffer(sequence.encode(), np.uint8)]
    if read.query_qualities is not None:
        rows[np.asarray(read.query_qualities) < _MIN_BASE_QUALITY] = -1
    for operation, size in read.cigartuples or ():
        if operation in _MATCHES:
            piece = rows[position : position + max(min(size, length - site), 0)]
            good = np.flatnonzero(piece >= 0)
            pile.counts[piece[good], site + good] += 1
        elif operation == _DELETE:
            pile.counts[_DELETED, site : site + size] += 1
        elif operation == _INSERT and 0 < site <= length:
            pile.insert(site - 1, sequence[position : position + size], 1)
        position += size if operation in (*_MATCHES, _INSERT, _CLIP) else 0
        site += size if operation in (*_MATCHES, _DELETE, _SKIP) else 0


@contextmanager
def _open_variants(path: Path) -> Iterator[pysam.VariantFile]:
    """Unpacked first, since pysam reads bgzip but not gzip."""
    with tempfile.NamedTemporaryFile() as plain:
        plain.write(read_whole(path))
        plain.flush()
        with pysam.VariantFile(plain.name) as variants:
            yield variants


def read_variants(path: Path, name: str, mask: Path, reference: str, min_depth: int) -> Record:
    """A VCF of one sample says nothing of uncovered sites, so a mask must."""
    nominal = 1000.0 * min_depth  # the pile holds shares of this depth
    rows = _ROWS[np.frombuffer(reference.encode(), np.uint8)]
    pile = _Pile(np.zeros((5, len(reference))), {})
    pile.counts[rows, np.arange(len(reference))] = nominal * (rows >= 0)
    unread = _read_mask(mask, len(reference))
    with _htslib(path), _open_variants(path) as variants:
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
    return pile.record(name, min_depth)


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


def _add_allele(pile: _Pile, start: int, old: str, new: str, reads: float) -> None:
    if set(new) - set("ACGT"):
        return
    for offset, base in enumerate(old):
        pile.counts[_ROWS[ord(base)], start + offset] -= reads
        pile.counts[_ROWS[ord(new[offset])] if offset < len(new) else _DELETED, start + offset] += reads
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
