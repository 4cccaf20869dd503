"""A consensus from mapped reads: BAM or CRAM."""

import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pysam

from varclass.errors import VarclassError
from varclass.genome.consensus import DELETED, ROWS, Pile
from varclass.io.fasta import Record
from varclass.io.files import write_scratch
from varclass.io.htslib import htslib_errors

_MIN_BASE_QUALITY = 13
_SKIPPED_READS = 0x4 | 0x100 | 0x200 | 0x400  # unmapped, secondary, failed QC, duplicate
_MATCHES, _INSERT, _DELETE, _SKIP, _CLIP = (0, 7, 8), 1, 2, 3, 4


def read_alignments(path: Path, reference: str, min_depth: int) -> Record:
    """A BAM or CRAM file holds one sample, named after the file."""
    pile = Pile(np.zeros((5, len(reference)), np.int64), {})
    with htslib_errors(path) as location, tempfile.TemporaryDirectory() as folder:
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
        write_scratch(fasta, f">{contigs[0]}\n{reference}\n".encode())
        with pysam.AlignmentFile(location, reference_filename=str(fasta)) as reads:
            for read in reads.fetch(until_eof=True):
                if not read.flag & _SKIPPED_READS and read.reference_name == contigs[0] and read.query_sequence:
                    _add_read(pile, read)
    return Record(path.stem, *pile.consensus(min_depth))


def _add_read(pile: Pile, read: Any) -> None:
    sequence, site, position, length = read.query_sequence, read.reference_start, 0, pile.counts.shape[1]
    rows = ROWS[np.frombuffer(sequence.encode(), np.uint8)]
    if read.query_qualities is not None:
        rows[np.asarray(read.query_qualities) < _MIN_BASE_QUALITY] = -1
    for operation, size in read.cigartuples or ():
        if operation in _MATCHES:
            piece = rows[position : position + max(min(size, length - site), 0)]
            good = np.flatnonzero(piece >= 0)
            pile.counts[piece[good], site + good] += 1
        elif operation == _DELETE:
            pile.counts[DELETED, site : site + size] += 1
        elif operation == _INSERT and 0 < site <= length:
            pile.insert(site - 1, sequence[position : position + size], 1)
        position += size if operation in (*_MATCHES, _INSERT, _CLIP) else 0
        site += size if operation in (*_MATCHES, _DELETE, _SKIP) else 0
