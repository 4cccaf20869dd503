import json
import shutil

import numpy as np
import pytest
from conftest import (
    TOY_TREE,
    must,
    random_bases,
    read_tsv,
    reverse_complement,
    toy_changes,
    write_fasta,
    write_toy_dataset,
)

from varclass.genome.changes import key_names
from varclass.genome.lineages import PangoNames
from varclass.lineage.model import scheme_of
from varclass.models.store import open_model

QUICK = ("--steps", 30)


def accuracy(varclass, model, sequences, metadata):
    rows = varclass("predict", sequences, "--model", model).rows
    return np.mean([row["lineage"] == truth["lineage"] for row, truth in zip(rows, read_tsv(metadata), strict=True)])


def changes_of(scheme, lineage):
    founder = scheme.facts[scheme.hierarchy.numbers[lineage]].founder
    return set(key_names(scheme.tree.keys[scheme.tokens_of(founder)], scheme.reference.sequence))


def test_a_tree_alone_gives_a_model_and_its_hierarchy(varclass, toy):
    assert accuracy(varclass, toy.model, toy.sequences, toy.metadata) > 0.97
    assert scheme_of(open_model(toy.model)).hierarchy.ancestry("A.1.2") == ["A.1.2", "A.1", "A"]
    assert "/" not in json.dumps(open_model(toy.model).document["provenance"])
    assert not list(toy.model.parent.glob("*.checkpoint"))


def test_a_zip_and_the_same_seed_give_the_same_weights(toy, tmp_path):
    archive = shutil.make_archive(tmp_path / "dataset", "zip", toy.dataset)
    for name, dataset, seed in (("a", toy.dataset, 1), ("b", archive, 1), ("c", archive, 2)):
        must("train", "--dataset", dataset, "-o", tmp_path / name, "--seed", seed, *QUICK)
    a, b, c = (open_model(tmp_path / name).arrays["network.embedding"] for name in "abc")
    assert np.array_equal(a, b) and not np.array_equal(a, c)


def test_labelled_genomes_and_a_reference_need_no_tree(varclass, toy, tmp_path):
    reference, genes = toy.dataset / "reference.fasta", toy.dataset / "genes.gff3"
    labelled = ("--sequences", toy.sequences, "--metadata", toy.metadata)
    must(
        "train", "--reference", reference, "--annotation", genes, *labelled, "-o", tmp_path / "m", "--heads", 2, *QUICK
    )
    assert accuracy(varclass, tmp_path / "m", toy.sequences, toy.metadata) > 0.97
    assert scheme_of(open_model(tmp_path / "m")).hierarchy.ancestry("A.1.2") == ["A.1.2"]
    assert json.loads(varclass("info", tmp_path / "m", "--json").out)["heads"] == 2


def test_a_barcode_applies_its_difference_to_its_ancestor(toy, tmp_path):
    # Every barcode omits one of A.1's changes, as barcodes omit masked sites.
    barcodes = {"A.1": toy_changes("A.1")[1:], "A.1.9": toy_changes("A.1")[1:] + toy_changes("A.1.9")}
    barcodes["XA"] = barcodes["A.1"] + toy_changes("A.3")[:1]
    columns = sorted({change for changes in barcodes.values() for change in changes})
    lines = [",".join([name, *(str(int(one in changes)) for one in columns)]) for name, changes in barcodes.items()]
    (tmp_path / "b.csv").write_text("\n".join([",".join(["", *columns]), *lines]))
    (tmp_path / "a.json").write_text('{"A": "", "XA": ["A.1", "A.3"]}')
    (tmp_path / "c.tsv").write_text("clade\tname\nnew\tA.1.9\n")
    files = ("--barcodes", tmp_path / "b.csv", "--aliases", tmp_path / "a.json", "--clades", tmp_path / "c.tsv")
    must("train", "--dataset", toy.dataset, *files, "-o", tmp_path / "m", *QUICK)
    scheme = scheme_of(open_model(tmp_path / "m"))
    assert changes_of(scheme, "A.1.9") == {*toy_changes("A.1"), *toy_changes("A.1.9")}
    assert changes_of(scheme, "XA") == {*toy_changes("A.1"), toy_changes("A.3")[0]}
    assert scheme.hierarchy.ancestry("XA") == ["XA"] and {"new", "recombinant"} <= set(scheme.clades)


def test_an_excluded_lineage_gets_its_parent_and_can_be_learnt_later(varclass, toy, tmp_path):
    labelled = ("--sequences", toy.sequences, "--metadata", toy.metadata)
    must("train", "--dataset", toy.dataset, *labelled, "--exclude-lineage", "a.1", "-o", tmp_path / "without", *QUICK)
    must("simulate", "--model", toy.model, "--lineage", "A.1.1", "-n", 1, "--private", 0, "-o", tmp_path / "one.fasta")
    assert open_model(tmp_path / "without").document["labels"] == ["A", "A.2", "A.2.1", "A.3"]
    assert varclass("predict", tmp_path / "one.fasta", "--model", tmp_path / "without").rows[0]["lineage"] == "A"
    newer = write_toy_dataset(tmp_path / "newer", {"A": {"A.1": TOY_TREE["A"]["A.1"]}})
    must("train", "--from", tmp_path / "without", "--dataset", newer, "-o", tmp_path / "later", *QUICK)
    assert accuracy(varclass, tmp_path / "later", toy.sequences, toy.metadata) > 0.97
    before, after = (scheme_of(open_model(tmp_path / name)).haplotypes.counts.sum() for name in ("without", "later"))
    assert before == after > 0


def test_carrying_on_names_a_haplotype_that_genomes_had_shown(varclass, toy, tmp_path):
    must("simulate", "--model", toy.model, "--lineage", "A.3", "-n", 3, "--private", 0, "-o", tmp_path / "a3.fasta")
    (tmp_path / "old.tsv").write_text("strain,lineage\n" + "".join(f"simulated-0-{n},A\n" for n in (1, 2, 3)))
    older = write_toy_dataset(tmp_path / "older", {"A": {"A.1": {}}})
    labelled = ("--sequences", tmp_path / "a3.fasta", "--metadata", tmp_path / "old.tsv")
    must("train", "--dataset", older, *labelled, "--from-scratch", "-o", tmp_path / "old", *QUICK)
    must("train", "--from", tmp_path / "old", "--dataset", toy.dataset, "-o", tmp_path / "new", *QUICK)
    old, new = (
        varclass("predict", tmp_path / "a3.fasta", "--model", tmp_path / name).rows[0] for name in ("old", "new")
    )
    assert (old["lineage"], old["private_mutations"]) == ("A", "")
    assert (new["lineage"], new["clade"]) == ("A.3", "A.3")


def test_plain_kmers_need_no_reference(varclass, toy, tmp_path):
    roots = ("--lineage", "A.1.1", "--lineage", "A.2.1", "--lineage", "A.3")
    for name, seed in (("train", 1), ("test", 2)):
        files = ("-o", tmp_path / f"{name}.fasta", "--metadata", tmp_path / f"{name}.tsv")
        must("simulate", "--model", toy.model, *roots, "-n", 60, "--private", 1, "--seed", seed, *files)
    labelled = ("--sequences", tmp_path / "train.fasta", "--metadata", tmp_path / "train.tsv", "--label", "lineage")
    must("train", "--tokenizer", "kmer", *labelled, "-o", tmp_path / "m", "--steps", 100)
    assert accuracy(varclass, tmp_path / "m", tmp_path / "test.fasta", tmp_path / "test.tsv") == 1
    first = "".join((tmp_path / "test.fasta").read_text().split(">")[1].splitlines()[1:])
    odd = write_fasta(
        tmp_path / "odd.fasta", {"turned": reverse_complement(first), "other": random_bases(3000), "empty": ""}
    )
    assert [row["lineage"] for row in varclass("predict", odd, "--model", tmp_path / "m").rows] == [
        "A.1.1",
        *["Unassigned"] * 2,
    ]


def test_bad_training_input_names_its_cause(varclass, toy, tmp_path):
    def train(*arguments):
        return varclass("train", *arguments, "-o", tmp_path / "out" / "m", *QUICK)

    def with_metadata(text):
        (tmp_path / "m.tsv").write_text(text)
        return train(
            "--reference",
            toy.dataset / "reference.fasta",
            "--sequences",
            toy.sequences,
            "--metadata",
            tmp_path / "m.tsv",
        )

    with_metadata("strain\tcolour\na\tred\n").refused("m.tsv", "lineage", "colour")
    with_metadata("strain\tlineage\nnobody\tA\n").refused("no header matches", "nobody")
    with_metadata("strain\tlineage\nsimulated-0-1\tA\nsimulated-0-2\tA\n").refused("single class")
    train().refused("--dataset")
    train("--dataset", tmp_path).refused("pathogen.json")
    train("--dataset", toy.dataset, "--label", "subclade").refused("subclade", "clade_membership")
    train("--dataset", toy.dataset, "--exclude-lineage", "Z.9").refused("Z.9")
    train("--dataset", toy.dataset, "--barcodes", toy.metadata).refused(toy.metadata.name, "Freyja")
    assert not list((tmp_path / "out").glob("*"))


@pytest.mark.parametrize(
    ("name", "ancestors"),
    [("JN.1", "BA.2.86.1 BA.2.86 BA.2 B.1.1.529 B.1.1 B.1 B"), ("EG.5", "XBB.1.9.2 XBB.1.9 XBB.1 XBB"), ("XBB", "")],
)
def test_pango_ancestors(name, ancestors):
    aliases = {"B": "", "BA": "B.1.1.529", "JN": "B.1.1.529.2.86.1", "EG": "XBB.1.9.2", "XBB": ["BJ.1", "BM.1.1.1"]}
    assert list(PangoNames(aliases).ancestors(name)) == ancestors.split()
