"""Genomes from whatever a lab brings: FASTA, archives, mapped reads or called variants."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from varclass.errors import VarclassError
from varclass.io.fasta import Record, read_fasta

_READS = re.compile(r"\.(bam|cram)$", re.IGNORECASE)
_VARIANTS = re.compile(r"\.(vcf(\.gz)?|bcf)$", re.IGNORECASE)


def read_genomes(
    paths: Sequence[Path], reference: str | None, masks: Sequence[Path], min_depth: int
) -> Iterator[Record]:
    """`masks` pair up, in order, with the VCF files."""
    variants = [path for path in paths if _VARIANTS.search(path.name)]
    if len(variants) != len(masks):
        raise VarclassError(
            f"{(variants or masks)[0]}: {len(variants)} VCF files and {len(masks)} masks; "
            "give one --mask of uncovered sites for each VCF (an empty file if all were covered)"
        )
    remaining = iter(masks)
    for path in paths:
        if not (_READS.search(path.name) or path in variants):
            yield from read_fasta([path])
        elif reference is None:
            raise VarclassError(f"{path}: this model has no reference to read it against; give a consensus as FASTA")
        elif path in variants:
            from varclass.io.vcf import read_variants

            yield read_variants(path, _VARIANTS.sub("", path.name), next(remaining), reference, min_depth)
        else:
            from varclass.io.bam import read_alignments

            yield read_alignments(path, reference, min_depth)
