"""Where sources disagree, where names are withdrawn, and the audit that checks the outcome."""

import numpy as np
import pandas as pd
import pytest
from small_virus import EqualVotes, change_name, classify, events_of, new_draft, sequence, sites_of

from varclass.errors import VarclassError
from varclass.genome.bases import GAP
from varclass.genome.events import LabelledGenome
from varclass.genome.lineages import PangoNames
from varclass.io.barcodes import Barcodes, read_barcodes
from varclass.io.pango import read_clades, read_withdrawals
from varclass.lineage.scheme.from_barcodes import add_barcodes
from varclass.lineage.scheme.from_genomes import learn_from
from varclass.lineage.scheme.withdrawals import withdraw
from varclass.lineage.train.audit import audit
from varclass.lineage.train.founders import raise_rare_priors, undo_misleading_raises

A2 = sites_of("A.2")


def labelled(label, sites, count=1):
    return [LabelledGenome(events_of(sequence(sites)), label)] * count


def with_barcodes(barcodes, draft=None):
    draft, columns = draft or new_draft(), sorted(set().union(*barcodes.values()))
    draft.pango = PangoNames({})
    carried = np.array([[site in barcode for site in columns] for barcode in barcodes.values()])
    add_barcodes(draft, Barcodes("", list(barcodes), list(map(change_name, columns)), carried), {})
    return draft


def calls(draft, *genomes):
    return [(one.lineage, one.reversions) for one in classify(*map(sequence, genomes), draft=draft)]


def test_a_change_that_only_the_tree_gives_is_no_reversion_until_genomes_show_it():
    agreed = A2 - {100}
    draft = with_barcodes({"A.2": agreed, "A.2.1": agreed | {7300}})
    assert calls(draft, agreed | {7300}, A2 | {7300}) == [("A.2.1", ""), ("A.2.1", "")]
    learn_from(draft, labelled("A.2.1", A2 | {7300}, 2))
    assert calls(draft, agreed | {7300})[0][1]


def test_a_new_lineage_may_lack_what_only_its_ancestors_barcode_gives():
    draft = with_barcodes({"A.2": A2 | {7400}, "A.2.1": A2 | {7400, 7300}, "A.2.1.1": A2 | {7400, 7300, 7500}})
    assert calls(draft, A2 | {7300, 7500}, A2 | {7300, 7400, 7500}) == [("A.2.1.1", ""), ("A.2.1.1", "")]


def test_a_change_that_one_source_gives_the_parent_too_does_not_show_the_child():
    parent = sites_of("A.1") - {2500}
    draft = with_barcodes({"A.1": parent, "A.1.1": sites_of("A.1.1")})
    learn_from(draft, labelled("A.1.1", sites_of("A.1.1"), 50))
    (result,) = classify(sequence(sites_of("A.1"), unread=[3500]), draft=draft)
    assert (result.best_lineage, result.lineage) == ("A.1.1", "A.1")


def test_a_barcodes_lineage_inherits_the_deletions_of_every_ancestor():
    draft = new_draft()
    for name in ("A.1", "A.1.1"):
        aligned = draft.aligned(draft.founder(name).keys)
        aligned[7700:7709] = GAP
        (draft.founder(name).keys,) = draft.keys_from([aligned])
    barcodes = {name: sites_of(name) for name in ("A", "A.1", "A.1.1")} | {"A.1.1.1": sites_of("A.1.1") | {7300}}
    inherited = draft.founder("A.1.1").keys
    assert set(inherited) < set(with_barcodes(barcodes, draft).founder("A.1.1.1").keys)


def test_a_lineage_is_called_by_either_sources_haplotype():
    by_barcode = sites_of("A.1") | {7300}
    draft = with_barcodes({"A.1": sites_of("A.1"), "A.1.1": by_barcode, "B": sites_of("B") | {3500}})
    assert calls(draft, by_barcode, sites_of("A.1.1")) == [("A.1.1", ""), ("A.1.1", "")]


def test_a_withdrawn_name_gives_way_to_its_successor_or_its_parent_and_can_return():
    draft, genomes = new_draft(), [sites_of(name) for name in ("A.1.1", "A.3")]
    draft.pango = PangoNames({})
    withdraw(draft, {"A.1.1": "", "A.3": "A.7"})
    assert [lineage for lineage, _ in calls(draft, *genomes)] == ["A.1", "A.7"]
    withdraw(draft, {})
    assert [lineage for lineage, _ in calls(draft, *genomes)] == ["A.1.1", "A.3"]


def test_pangos_notes_name_a_successor_only_where_they_look_forward(tmp_path):
    notes = [
        "Lineage\tDescription",
        "B.1\tA lineage",
        "B.2\tIn use again",
        "*B.2\tWithdrawn",
        "*B.3\tWithdrawn: Reassigned to B.1",
        "*B.4 Redesignated as B.2, S:F456L",
        "*B.5\tWithdrawn: previously part of B.1",
    ]
    (tmp_path / "notes.txt").write_text("\n".join(notes))
    assert read_withdrawals(tmp_path / "notes.txt") == {"B.3": "B.1", "B.4": "B.2", "B.5": ""}
    (tmp_path / "notes.txt").write_text("<html>")
    with pytest.raises(VarclassError, match="lists no lineage"):
        read_withdrawals(tmp_path / "notes.txt")


def test_nextstrains_display_names_give_each_clades_root(tmp_path):
    (tmp_path / "names.yml").write_text("19A: 19A\n20I: 20I (Alpha, V1)\n24A: 24A (JN.1)\n")
    assert read_clades(tmp_path / "names.yml") == {"20I": "Alpha", "24A": "JN.1"}


def test_barcodes_are_the_same_as_feather_and_as_csv_and_a_column_for_a_code_is_left_out(tmp_path):
    table = pd.DataFrame([[1.0, 0, 1], [0, 1, 1]], index=["A", "B"], columns=["C241T", "A1672R", "G3000A"])
    table.reset_index().to_feather(tmp_path / "b.feather")
    table.to_csv(tmp_path / "b.csv")
    for name in ("b.feather", "b.csv"):
        _, lineages, substitutions, carried = read_barcodes(tmp_path / name)
        assert (lineages, substitutions, carried.tolist()) == (["A", "B"], ["C241T", "G3000A"], [[1, 1], [0, 1]])
    (tmp_path / "b.feather").write_bytes((tmp_path / "b.feather").read_bytes()[:-20])
    with pytest.raises(VarclassError, match="not a whole barcode table"):
        read_barcodes(tmp_path / "b.feather")


@pytest.fixture
def outweighed():
    """A.1 is so common that its child's one change doesn't make up for the prior."""
    draft = new_draft()
    draft.founder("A.1").count = 2000
    return draft.finish()


def test_the_audit_lists_each_kind_of_fault(outweighed):
    barcodes = {name: outweighed.tree.keys[outweighed.tokens_of(outweighed.facts[0].founder)] for name in ("A", "A.3")}
    genomes = labelled("A.2", A2 - {100}, 3) + labelled("A.2", A2, 2) + labelled("A.4", sites_of("A.3"), 5)
    found = {name: one["found"] for name, one in audit(EqualVotes(outweighed), barcodes, genomes).items()}
    assert found["founders"]["A.1.1"] == "called A.1" and "A.2" not in found["founders"]
    assert found["barcodes"] == {"A.3": "called A"}
    assert list(found["reverted"]) == ["A.2"] and found["reverted"]["A.2"].endswith(" in 3 of 5")
    assert found["renamed"] == {"A.4": "5 of 5, most often A.3"}


def test_a_founders_prior_is_raised_until_it_wins_unless_labelled_genomes_say_otherwise(outweighed):
    def failing(scheme):
        return audit(EqualVotes(scheme), {}, [])["founders"]["found"]

    raised = EqualVotes(raise_rare_priors(outweighed, {}, EqualVotes))
    assert "A.1.1" in failing(outweighed) and not failing(raised.scheme)
    assert not failing(undo_misleading_raises(raised, labelled("A.1.1", sites_of("A.1.1"), 3)))
    assert "A.1.1" in failing(undo_misleading_raises(raised, labelled("A.1", sites_of("A.1.1"), 3)))
