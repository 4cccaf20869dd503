import gzip

import numpy as np
import pysam
import pytest
from conftest import write_fasta

from varclass.genome import bases
from varclass.genome.align.aligner import Aligner
from varclass.genome.events import DELETION, SUBSTITUTION, lay_over

CONTIG, THIN = "MN908947.3", (5000, 6000)


@pytest.fixture
def aligned(bundled, genome):
    def make(lineage):
        events = Aligner(bundled.reference)([genome(lineage).encode()]).genomes[0]
        sequence = bundled.reference.sequence.copy()
        lay_over(sequence, events[events[:, 0] <= DELETION])
        return bases.decode(sequence), events

    return make


def write_reads(path, reference, depths):
    """Simulated error-free reads. Over THIN there are only two, and they show the reference."""
    header = {"HD": {"SO": "coordinate"}, "SQ": [{"SN": CONTIG, "LN": len(reference)}]}
    fasta = write_fasta(path.with_suffix(".fa"), {CONTIG: reference})
    with pysam.AlignmentFile(
        path, "wc" if path.suffix == ".cram" else "wb", header=header, reference_filename=str(fasta)
    ) as out:
        for start in range(0, len(reference), 1000):
            for sequence, depth in ({reference: 2} if start == THIN[0] else depths).items():
                piece = sequence[start : start + 1000]
                read = pysam.AlignedSegment(out.header)
                read.query_name, read.reference_id, read.reference_start, read.mapping_quality = "r", 0, start, 60
                read.query_sequence = piece.replace("-", "")
                runs = np.split(np.array(list(piece)) == "-", np.flatnonzero(np.diff(np.array(list(piece)) == "-")) + 1)
                read.cigartuples = [(2 * int(run[0]), len(run)) for run in runs]
                read.query_qualities = [30] * len(read.query_sequence)
                for _ in range(depth):
                    out.write(read)
    fasta.unlink()
    return path


@pytest.mark.parametrize("suffix", ["bam", "cram"])
def test_reads_give_the_genomes_call_and_low_depth_is_missing(varclass, bundled, aligned, tmp_path, suffix):
    path = write_reads(tmp_path / f"s1.{suffix}", bases.decode(bundled.reference.sequence), {aligned("KP.3")[0]: 12})
    (row,) = varclass("predict", path).rows
    assert (row["name"], row["lineage"], row["missing"], row["reversions"]) == ("s1", "KP.3", "5001-6000", "")
    assert "11288-11296" in row["deletions"]


def test_minor_alleles_flag_a_mixture_and_leave_the_call(varclass, bundled, aligned, tmp_path):
    depths = {aligned("BA.5.2")[0]: 25, aligned("XBB.1.5")[0]: 5}
    path = write_reads(tmp_path / "s.bam", bases.decode(bundled.reference.sequence), depths)
    (row,) = varclass("predict", path).rows
    assert (row["lineage"], row["ambiguous_sites"]) == ("BA.5.2", "") and "mixture" in row["flags"]
    assert set(row["components"].split(",")) == {"BA.5.2", "XBB.1.5"}
    path.write_bytes(path.read_bytes()[:-200])
    varclass("predict", path).refused("s.bam")


def test_a_vcf_needs_its_mask(varclass, bundled, aligned, tmp_path):
    reference = bases.decode(bundled.reference.sequence)
    lines = [
        f"101\t.\t{reference[100]}\t{reference[100]}CCC\t.\tPASS\tDP=50",
        f"151\t.\t{reference[150]}\tA\t.\tPASS\tDP=3",
    ]
    for kind, start, end, base in aligned("XEC")[1]:
        if kind == SUBSTITUTION:
            lines.append(f"{end}\t.\t{reference[start]}\t{bases.LETTERS[base]}\t.\tPASS\tDP=50")
        elif kind == DELETION:
            lines.append(f"{start}\t.\t{reference[start - 1 : end]}\t{reference[start - 1]}\t.\tPASS\tDP=50")
    header = f'##fileformat=VCFv4.2\n##contig=<ID={CONTIG}>\n##INFO=<ID=DP,Number=1,Type=Integer,Description="">\n'
    vcf = tmp_path / "s.vcf"
    vcf.write_text(
        header + "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n" + "".join(f"{CONTIG}\t{line}\n" for line in lines)
    )
    (tmp_path / "mask.bed").write_text(f"{CONTIG}\t5000\t6000\n")
    (row,) = varclass("predict", vcf, "--mask", tmp_path / "mask.bed").rows
    assert (row["name"], row["lineage"], row["missing"], row["reversions"]) == ("s", "XEC", "151,5001-6000", "")
    assert row["insertions"].endswith(":CCC")
    varclass("predict", vcf).refused("s.vcf", "--mask")
    with pysam.VariantFile(vcf) as source, pysam.VariantFile(tmp_path / "s.bcf", "wb", header=source.header) as target:
        for variant in source:
            target.write(variant)
    (tmp_path / "s.vcf.gz").write_bytes(gzip.compress(vcf.read_bytes().replace(b"Number=1", b"Number=.")))
    vcf.write_text(vcf.read_text().replace("ID=DP", "ID=OTHER"))
    for name in ("s.bcf", "s.vcf.gz", "s.vcf"):
        assert varclass("predict", tmp_path / name, "--mask", tmp_path / "mask.bed").rows == [row]
    (tmp_path / "depth.txt").write_text(f"{CONTIG}\t1\t500\n{CONTIG}\t600\t500\n")
    varclass("predict", vcf, "--mask", tmp_path / "depth.txt").refused("depth.txt", "line 2")
