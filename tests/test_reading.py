import gzip
import io
import tarfile
import tracemalloc
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from xopen import xopen

from varclass.errors import VarclassError
from varclass.genome.reference import Gene
from varclass.io import archives, fasta, files
from varclass.io.annotation import parse_annotation
from varclass.io.fasta import parse_fasta, read_fasta

TWO = b">one a>b|c\nACGT\nAC\n\n>two\nGG"


def pairs(records):
    return [(name, b"".join(sequence.split())) for name, sequence, _ in records]


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz", ".zst"])
def test_every_compression_is_read_and_a_cut_is_refused(tmp_path, suffix):
    path = tmp_path / f"in.fasta{suffix}"
    with xopen(path, "wb") as handle:
        handle.write(TWO)
    assert pairs(read_fasta([path, path])) == [("one a>b|c", b"ACGTAC"), ("two", b"GG")] * 2
    if suffix:
        path.write_bytes(path.read_bytes()[:-6])
        with pytest.raises(VarclassError, match=r"in\.fasta.*cut short"):
            list(read_fasta([path]))


@given(
    st.lists(
        st.tuples(st.text("ab >|é", max_size=6).map(str.strip), st.text("ACGT", max_size=30)), min_size=1, max_size=6
    ),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(4, 40),
)
def test_records_survive_any_line_ending_and_block_size(records, ending, block):
    text = "\ufeff" + "".join(f">{name}{ending}{sequence}{ending}" for name, sequence in records)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fasta, "_BLOCK_BYTES", block)
        assert pairs(parse_fasta(io.BytesIO(text.encode()), "x")) == [(name, one.encode()) for name, one in records]


def test_files_joined_without_a_line_end_and_headers_that_are_not_utf8():
    assert pairs(parse_fasta(io.BytesIO(b">C\xf4te\nAC>b\nGT"), "x")) == [("C\\xf4te", b"AC"), ("b", b"GT")]
    assert pairs(parse_fasta(io.BytesIO("\ufeff>a\nAC\n".encode() * 2), "x")) == [("a", b"AC")] * 2


@pytest.mark.parametrize(
    ("start", "words"),
    [
        (b"@read\nACGT\n+\nIIII\n", "FASTQ"),
        (b"LOCUS  X", "GenBank"),
        (b"a,b\n", "a table"),
        (b"ACGT\n", "without its"),
        (b" \n", "empty"),
    ],
)
def test_other_formats_are_named(start, words):
    with pytest.raises(VarclassError, match=f"^in.txt: .*{words}"):
        list(parse_fasta(io.BytesIO(start), "in.txt"))


@pytest.mark.parametrize(("start", "words"), [(b">", "header of over"), (b">a\nAC\n>b\n", "record 2 is over")])
def test_an_endless_record_is_refused(start, words):
    class Endless:
        def __init__(self):
            self.given = 0

        def read(self, size):
            self.given += size
            assert self.given < 2 * fasta.MAX_RECORD_BYTES
            return (start if self.given == size else b"") + b"A" * size

    with pytest.raises(VarclassError, match=words):
        list(parse_fasta(Endless(), "x"))


def test_archives_are_read_and_a_cut_between_members_is_noticed(tmp_path):
    (tmp_path / "1.sequences.fasta").write_bytes(TWO)
    with xopen(tmp_path / "2.sequences.fasta.xz", "wb") as handle:
        handle.write(b">three\nTT\n")
    with tarfile.open(tmp_path / "gisaid.tar", "w", format=tarfile.USTAR_FORMAT) as archive:
        for name in ("1.sequences.fasta", "2.sequences.fasta.xz"):
            archive.add(tmp_path / name, name)
    with zipfile.ZipFile(tmp_path / "ncbi.zip", "w") as archive:
        archive.writestr("ncbi_dataset/data/genomic.fna", TWO)
        archive.writestr("ncbi_dataset/data/cds.fna", ">gene\nATG\n")
    names = [record.name for record in read_fasta([tmp_path / "gisaid.tar", tmp_path / "ncbi.zip"])]
    assert names == ["one a>b|c", "two", "three", "one a>b|c", "two"]
    (tmp_path / "cut.tar").write_bytes((tmp_path / "gisaid.tar").read_bytes()[:1024])
    with pytest.raises(VarclassError, match="cut short"):
        list(read_fasta([tmp_path / "cut.tar"]))


def tar_header(name, size, kind=tarfile.REGTYPE):
    header = tarfile.TarInfo(name)
    header.size, header.type = size, kind
    return header.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize(
    ("kind", "words"),
    [(tarfile.REGTYPE, "5,000 times its size"), (tarfile.XHDTYPE, "damaged"), (tarfile.GNUTYPE_LONGNAME, "damaged")],
)
def test_a_huge_part_of_a_tar_is_refused_before_it_is_read(tmp_path, kind, words):
    (tmp_path / "in.tar").write_bytes(tar_header("notes.txt", 1 << 32, kind) + bytes(2_000_000) * (words == "damaged"))
    tracemalloc.start()
    with pytest.raises(VarclassError, match=words):
        list(read_fasta([tmp_path / "in.tar"]))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1_000_000


@pytest.mark.parametrize("member", ["in.fasta", "in.fasta.gz"])
def test_a_zip_may_expand_only_so_far(tmp_path, monkeypatch, member):
    with zipfile.ZipFile(tmp_path / "in.zip", "w", zipfile.ZIP_BZIP2) as archive:
        text = b">a\n" + b"N" * 3_000_000
        archive.writestr(member, gzip.compress(text) if member.endswith(".gz") else text)
    assert len(list(read_fasta([tmp_path / "in.zip"]))) == 1
    monkeypatch.setattr(archives, "_ALWAYS_ALLOWED_BYTES", 0)
    with pytest.raises(VarclassError, match=r"in\.zip: unpacks to over 5,000 times its size"):
        list(read_fasta([tmp_path / "in.zip"]))


def test_a_zip_with_a_password_or_too_many_files_says_so(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        archive.writestr("in.fasta", TWO)
        archive.getinfo("in.fasta").flag_bits |= 1
    with pytest.raises(VarclassError, match=r"in\.fasta has a password"):
        list(read_fasta([tmp_path / "in.zip"]))
    monkeypatch.setattr(archives, "MAX_MEMBERS", 0)
    with pytest.raises(VarclassError, match="over 0 files"):
        list(read_fasta([tmp_path / "in.zip"]))


def test_a_file_that_is_read_whole_has_a_limit_once_unpacked(tmp_path, monkeypatch):
    (tmp_path / "in.gz").write_bytes(gzip.compress(bytes(5000)))
    assert files.read_whole(tmp_path / "in.gz") == bytes(5000)
    monkeypatch.setattr(files, "MAX_WHOLE_BYTES", 4999)
    with pytest.raises(VarclassError, match="over 4,999 bytes"):
        files.read_whole(tmp_path / "in.gz")


def test_gff3_and_genbank_give_the_same_genes():
    gff = "".join(f"x\t.\tCDS\t{start}\t{end}\t.\t-\t0\tID=c;Name=G\n" for start, end in ((4, 9), (13, 18)))
    genbank = (
        "LOCUS       X                         20 bp    DNA     linear   VRL 01-JAN-2026\n"
        "FEATURES             Location/Qualifiers\n"
        '     CDS             complement(join(4..9,13..18))\n                     /gene="G"\n'
        "ORIGIN\n        1 acgtacgtac gtacgtacgt\n//\n"
    )
    assert parse_annotation(gff, "x") == parse_annotation(genbank, "x") == [Gene("G", ((12, 18), (3, 9)), True)]
