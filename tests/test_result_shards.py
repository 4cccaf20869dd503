import gzip
import lzma
import shutil

import pandas as pd
import pytest
from conftest import EXAMPLE, must, read_tsv, write_fasta

from varclass.io.results import COLUMNS, Result, cells_of, write_tsv
from varclass.models.model_file import ModelFile, read_model, write_model
from varclass.models.store import BUNDLED_MODEL

pytestmark = pytest.mark.slow


def predict_shards(folder, count, *arguments):
    paths = [folder / f"{number}.tsv" for number in range(1, count + 1)]
    for path in paths:
        must("predict", *arguments, "--shard", f"{path.stem}/{count}", "-o", path)
    return paths


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    return predict_shards(tmp_path_factory.mktemp("shards"), 3, EXAMPLE)


def test_shards_gather_to_the_unsharded_table_however_they_were_kept(varclass, shards, tmp_path):
    (tmp_path / "z").write_text(varclass("predict", EXAMPLE, "--shard", "1/3").out)
    (tmp_path / "y.gz").write_bytes(gzip.compress(shards[1].read_bytes()))
    (tmp_path / "x").write_bytes(shards[2].read_bytes().replace(b"\n", b"\r\n"))
    ran = varclass("gather", tmp_path / "z", tmp_path / "y.gz", tmp_path / "x")
    assert (ran.out, ran.err) == (varclass("predict", EXAMPLE).out, "")


def test_a_shard_is_a_plain_table_with_one_more_column(varclass, shards):
    rows = read_tsv(shards[1])
    assert [row.pop("shard").split()[0] for row in rows] == ["2/3"] * 8
    assert rows == varclass("predict", EXAMPLE).rows[1::3]
    assert pd.read_csv(shards[1], sep="\t").shape == (8, len(COLUMNS) + 1)


def test_missing_repeated_and_reordered_shards_are_refused(varclass, shards, tmp_path):
    one, two, three = shards
    copy = shutil.copy(two, tmp_path / "copy.tsv")
    for given, words in (
        ((one, two), ["shard 3/3 is missing"]),
        ((two,), ["shard 1/3 and 1 more are missing"]),
        ((one, two, copy), [copy, two, "once"]),
        ((one, three, two), [three, "out of order"]),
    ):
        varclass("gather", *given, "-o", tmp_path / "out.tsv").refused(*words)
    assert not list(tmp_path.glob("*out*"))


def test_a_shard_that_is_cut_or_changed_is_refused(varclass, shards, tmp_path):
    whole, bad = shards[1].read_bytes(), tmp_path / "bad.tsv"
    lines = whole.splitlines(keepends=True)
    row_ends = [len(b"".join(lines[:count])) for count in range(1, len(lines) + 1)]
    cuts = [whole[: end - less] for end in row_ends for less in (0, 1, 7) if end - less < len(whole)]
    changed = [whole.replace(lines[2], b""), whole + lines[-1], whole.replace(b"simulated", b"stimulated", 1)]
    for contents in (b"", gzip.compress(whole)[:-20], *cuts, *changed):
        bad.write_bytes(contents)
        varclass("gather", shards[0], bad, shards[2]).refused(f"error: {bad}: ")


def test_shards_of_another_run_or_model_are_refused(varclass, shards, tmp_path):
    model, other = read_model(BUNDLED_MODEL), tmp_path / "other.tsv"
    write_model(tmp_path / "model", ModelFile(model.kind, model.document | {"name": "other"}, model.arrays))
    (tmp_path / "in.fasta").write_bytes(lzma.decompress(EXAMPLE.read_bytes()).replace(b"ACGT", b"ACGA", 1))
    for arguments, words in (
        ((EXAMPLE, "--shard", "3/3", "--model", tmp_path / "model"), "another model"),
        ((EXAMPLE, "--shard", "3/3", "--min-confidence", 0.9), "settings"),
        ((tmp_path / "in.fasta", "--shard", "3/3"), "other input"),
        ((EXAMPLE, "--shard", "3/4"), "same run"),
        ((EXAMPLE,), "same run"),
    ):
        must("predict", *arguments, "-o", other)
        varclass("gather", *shards[:2], other).refused(other, words)


def test_an_empty_shard_and_a_name_with_a_tab(varclass, tmp_path):
    genomes = write_fasta(tmp_path / "in.fasta", {'a\t"1"': "ACGT", '"b': "ACGT"})
    shards = predict_shards(tmp_path, 3, genomes)
    assert read_tsv(shards[2]) == [] and varclass("gather", *shards).out == varclass("predict", genomes).out
    varclass("gather", *shards[:2]).refused("3/3")


def test_other_formats_keep_their_columns_and_are_not_gathered(varclass, tmp_path):
    must("predict", EXAMPLE, "--shard", "1/1", "-o", tmp_path / "1.csv")
    assert (tmp_path / "1.csv").read_text("utf-8-sig").startswith(",".join(COLUMNS) + "\n")
    varclass("gather", tmp_path / "1.csv").refused("1.csv", "--format tsv")


def test_tables_without_a_shard_column_are_gathered_and_compared_by_whole_rows(varclass, tmp_path):
    results = [cells_of(Result(name, "B")) for name in ("two\nlines", "a\ttab", "plain")]
    for name, rows in (("1", results[::2]), ("2", results[1::2]), ("whole", results)):
        with (tmp_path / name).open("w", newline="") as handle:
            write_tsv(handle, COLUMNS, rows)
    ran = varclass("gather", tmp_path / "1", tmp_path / "2")
    assert ran.out == (tmp_path / "whole").read_text() and "no shard column" in ran.err
    varclass("gather", tmp_path / "2", tmp_path / "1").refused("too few rows")
    changes = varclass("compare", tmp_path / "2", tmp_path / "whole").rows
    assert [row["name"] for row in changes] == ["two\nlines", "plain"]
