import json
import tarfile
import zipfile

import numpy as np
import pytest
from conftest import must, random_bases, read_tsv, reverse_complement, write_fasta

from varclass.data.stratified import stratified_draw
from varclass.models.store import open_model


def test_ingest_accounts_for_every_record_and_keeps_no_patient_field(varclass, tmp_path):
    names = [f"hCoV-19/Simulated/{n}/2024" for n in range(4)]
    write_fasta(tmp_path / "1.sequences.fasta", dict(zip(names, ["ACGT", "ACGT", "", "ACGT"], strict=True)))
    rows = [
        f"{names[0]}\tBA.2 (consensus call)\t2024-03-XX\t87",
        f"{names[1]}\tNone\t?\t87",
        f"{names[2]}\tBA.2\t2024\t87",
    ]
    (tmp_path / "1.metadata.tsv").write_text("\n".join(["strain\tpangolin_lineage\tdate\tage", *rows]))
    with tarfile.open(tmp_path / "gisaid.tar.xz", "w:xz") as archive:
        for name in ("1.sequences.fasta", "1.metadata.tsv"):
            archive.add(tmp_path / name, name)
    must("ingest", tmp_path / "gisaid.tar.xz", "-o", tmp_path / "out")
    assert [row["outcome"] for row in read_tsv(tmp_path / "out" / "records.tsv")] == [
        "kept",
        "no_label",
        "empty_sequence",
        "no_metadata",
    ]
    assert read_tsv(tmp_path / "out" / "metadata.tsv") == [
        {"strain": names[0], "lineage": "BA.2", "date": "2024-03", "labelled_as_of": ""}
    ]
    assert len(varclass("predict", tmp_path / "gisaid.tar.xz").rows) == 4
    (tmp_path / "cut.tar.xz").write_bytes((tmp_path / "gisaid.tar.xz").read_bytes()[:-90])
    varclass("ingest", tmp_path / "cut.tar.xz", "-o", tmp_path / "bad").refused("cut.tar.xz", "cut short")
    assert not list(tmp_path.glob("*bad*"))


def test_ingest_reads_ncbi_datasets(tmp_path):
    report = {
        "accession": "OM1.1",
        "virus": {"pangolinClassification": "BA.1"},
        "isolate": {"collectionDate": "2022-01"},
    }
    with zipfile.ZipFile(tmp_path / "ncbi.zip", "w") as archive:
        archive.writestr("ncbi_dataset/data/data_report.jsonl", json.dumps(report))
        archive.writestr("ncbi_dataset/data/genomic.fna", ">OM1.1 A simulated isolate\nACGT\n")
    must("ingest", tmp_path / "ncbi.zip", "-o", tmp_path / "out")
    assert [(row["lineage"], row["date"]) for row in read_tsv(tmp_path / "out" / "metadata.tsv")] == [
        ("BA.1", "2022-01")
    ]


@pytest.fixture
def split(tmp_path):
    labels = ["A.1"] * 20 + ["A.1.1"] * 10 + ["A.2"] * 10 + ["A.3"] * 2
    genomes = {f"g{n}": random_bases(60, n) for n in range(len(labels))}
    twins = {f"twin-{name}": "NN" + reverse_complement(sequence).lower() for name, sequence in genomes.items()}
    write_fasta(tmp_path / "in.fasta", genomes | twins)
    rows = [
        f"{prefix}g{n}\t{label}\t2024-{n % 12 + 1:02}\n" for prefix in ("", "twin-") for n, label in enumerate(labels)
    ]
    (tmp_path / "in.tsv").write_text("strain\tlineage\tdate\n" + "".join(rows))

    def run(*options):
        must("split", tmp_path / "in.fasta", "--metadata", tmp_path / "in.tsv", "-o", tmp_path / "out", *options)
        train, test = (read_tsv(tmp_path / "out" / f"{part}.tsv") for part in ("train", "test"))
        assert len(train) + len(test) == 84
        assert not {row["strain"].removeprefix("twin-") for row in train} & {
            row["strain"].removeprefix("twin-") for row in test
        }
        return train, test

    return run


def test_split_is_stratified_and_keeps_rare_lineages(split):
    assert sorted(row["lineage"] for row in split()[1]) == ["A.1"] * 8 + ["A.1.1"] * 4 + ["A.2"] * 4


def test_split_by_date_leaves_doubtful_dates_in_training(split):
    assert {row["date"] for row in split("--after", "2024-10-15")[1]} == {"2024-11", "2024-12"}


def test_split_holds_out_whole_lineages(split, tmp_path):
    (tmp_path / "aliases.json").write_text('{"A": ""}')
    train, _ = split("--hold-out", "A.1", "--aliases", tmp_path / "aliases.json")
    assert {row["lineage"] for row in train} == {"A.2", "A.3"}


def test_split_refuses_what_would_silently_do_something_else(varclass, split, tmp_path):
    common = ("split", tmp_path / "in.fasta", "--metadata", tmp_path / "in.tsv", "-o", tmp_path / "out")
    varclass(*common, "--after", "unknown").refused("not a date")
    varclass(*common, "--after", "2030").refused("no genome is dated later")
    varclass(*common, "--after", "2020").refused("left to train on")
    varclass(*common, "--hold-out", "A.1", "--hold-out", "A.22").refused("A.22")
    varclass("gather", tmp_path / "in.tsv", tmp_path / "in.tsv").refused("twice")


def test_a_shard_trains_the_same_model_as_its_fasta(varclass, toy, tmp_path):
    common = ("--dataset", toy.dataset, "--steps", 20)
    must("tokenize", toy.sequences, "--metadata", toy.metadata, "--dataset", toy.dataset, "-o", tmp_path / "s.parquet")
    must("train", *common, "--tokens", tmp_path / "s.parquet", "-o", tmp_path / "a")
    must("train", *common, "--sequences", toy.sequences, "--metadata", toy.metadata, "-o", tmp_path / "b")
    a, b = open_model(tmp_path / "a"), open_model(tmp_path / "b")
    assert a.document["real_genomes"] == 140 and all(
        np.array_equal(a.arrays[name], b.arrays[name]) for name in b.arrays
    )
    other = write_fasta(tmp_path / "other.fasta", {"other": random_bases(3000, 1)})
    varclass("train", "--reference", other, "--tokens", tmp_path / "s.parquet", "-o", tmp_path / "c").refused(
        "another reference"
    )
    varclass("train", *common, "--tokens", toy.metadata, "-o", tmp_path / "c").refused("token shard")


def test_a_tab_in_a_name_and_a_line_end_in_a_cell_survive_ingest_and_split(tmp_path):
    write_fasta(tmp_path / "in.fasta", {'a\t"1"': "ACGT", "dropped": "ACCC", "b": "AAAC"})
    (tmp_path / "in.tsv").write_text('name\tremark\tlineage\n"a\t""1"""\t"two\nlines"\tA.1\nb\t"\tA.2\n')
    must("ingest", tmp_path / "in.fasta", "--metadata", tmp_path / "in.tsv", "-o", tmp_path / "clean")
    for sequences in (tmp_path / "clean" / "sequences.fasta.zst", tmp_path / "in.fasta"):
        must("split", sequences, "--metadata", tmp_path / "clean" / "metadata.tsv", "-o", tmp_path / "out")
        rows = read_tsv(tmp_path / "out" / "train.tsv")
        assert [(row["strain"], row["lineage"]) for row in rows] == [('a\t"1"', "A.1"), ("b", "A.2")]


@pytest.mark.parametrize("seed", range(10))
def test_a_seed_draws_what_scikit_learn_draws(seed):
    from sklearn.model_selection import train_test_split

    rng = np.random.default_rng(seed)
    strata, size = rng.permutation(np.repeat(np.arange(30) * 2, rng.integers(5, 12, 30))), int(rng.integers(30, 100))
    _, tested = train_test_split(range(len(strata)), test_size=size, stratify=strata, random_state=seed)
    assert sorted(stratified_draw(strata, size, seed)) == sorted(tested)
