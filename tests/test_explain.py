import json

import numpy as np
import pytest
from Bio import SeqIO
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from conftest import EXAMPLE, read_tsv

import varclass as api
from varclass.genome.align.aligner import Aligner
from varclass.genome.changes import events_of
from varclass.io.results import Result
from varclass.lineage.explainer import LineageExplainer
from varclass.lineage.model import LineageModel
from varclass.models.store import open_model


@pytest.mark.parametrize("damage", ["none", "dropout", "backfill", "contamination", "fragment"])
def test_the_parts_sum_to_the_models_real_margin(varclass, tmp_path, damage):
    varclass("simulate", "-n", 8, "--damage", damage, "-o", tmp_path / "in.fasta")
    model = LineageModel(open_model(None))
    sequences = [bytes(record.seq) for record in SeqIO.parse(tmp_path / "in.fasta", "fasta")]
    scores = model.score(Aligner(model.scheme.reference)(sequences).genomes).scores / model.temperature
    names = np.array(model.scheme.hierarchy.names)[model.scheme.haplotypes.lineages]
    for why, own in zip(json.loads(varclass("explain", tmp_path / "in.fasta").out), scores.T, strict=True):
        assert why["margins"]
        for margin in why["margins"]:
            real = own[names == why["explained"]].max() - own[names == margin["rival"]].max()
            parts = [vote for part in margin["votes"] + margin["absent"] for vote in part["by_head"]]
            assert sum(parts) + margin["prior"] == pytest.approx(real, abs=0.01)
            assert margin["margin"] == pytest.approx(real, abs=0.001)
        assert all(sum(head["attention"]) == pytest.approx(1, abs=0.01) for head in why["heads"])


def test_defining_changes_are_found_reverted_or_not_covered(genome, bundled):
    sequence = list(genome("B.1.1.7"))
    text = "".join(sequence)
    reference = "".join("-ACMGRSVTWYHKDBN"[code] for code in bundled.reference.sequence)
    sequence[text.index(reference[23030:23062]) + 32] = "A"  # A23063T
    sequence[text.index(reference[23240:23270]) + 30] = "N"  # C23271A
    sequence[text.index(reference[24000:24030]) + 30] = "G" if reference[24030] != "G" else "C"
    why = api.load().explain(SeqRecord(Seq("".join(sequence)), id="edited"))
    states = {change.name: (change.amino_acids, change.state) for change in why.defining}
    assert (why.name, why.call) == ("edited", "B.1.1.7")
    assert states["A23063T"] == ("S:N501Y", "reverted") and states["C23271A"] == ("S:A570D", "not_covered")
    assert states["del:21765-21770"] == ("S:H69-,S:V70-", "found")
    assert [change.name[1:-1] for change in why.private] == ["24031"]


def test_explain_picks_by_name_and_writes_html(varclass, tmp_path):
    assert varclass("explain", EXAMPLE, "--name", "simulated-1-2", "-o", tmp_path / "why.html").status == 0
    page = (tmp_path / "why.html").read_text()
    assert "Why NB.1.8.1 and not" in page and page.count("<section") == 1
    varclass("explain", EXAMPLE, "--name", "nobody", "-o", tmp_path / "none.html").refused("nobody")
    assert not (tmp_path / "none.html").exists()


def test_the_api_gives_the_commands_rows(varclass, tmp_path):
    varclass("simulate", "-n", 3, "-o", tmp_path / "in.fasta")
    varclass("predict", tmp_path / "in.fasta", "-o", tmp_path / "out.tsv")
    classifier, rows = api.load(), read_tsv(tmp_path / "out.tsv")
    frame = classifier.predict(tmp_path / "in.fasta")
    assert list(frame.columns) == list(rows[0]) and frame["lineage"].tolist() == [row["lineage"] for row in rows]
    assert frame.equals(classifier.predict(SeqIO.parse(tmp_path / "in.fasta", "fasta")))
    assert classifier.predict([]).empty
    assert isinstance(classifier.explain(tmp_path / "in.fasta", name="simulated-0-2"), api.Explanation)
    for mistake in (
        lambda: classifier.predict("ACGT" * 500),
        lambda: classifier.predict([">a", "ACGT"]),
        lambda: classifier.predict(EXAMPLE, threads=-1),
        lambda: api.load(device="gpu"),
    ):
        with pytest.raises(api.VarclassError, match=r"^.{1,60}: (is not a path|give 1|choose from)"):
            mistake()
    with pytest.raises(api.VarclassError, match="several"):
        classifier.explain(tmp_path / "in.fasta")


def test_lineage_prints_ancestry_and_defining_changes(varclass):
    out = varclass("lineage", "jn.1").out
    assert "BA.2.86 > BA.2.86.1 > JN.1" in out and "S:L455S" in out
    varclass("lineage", "ZZZ.9").refused("ZZZ.9")


@pytest.mark.slow
def test_the_models_report_and_tree(varclass, toy, tmp_path):
    from skbio import TreeNode

    assert varclass("info", toy.model, "--report", tmp_path / "m.html", "--newick", tmp_path / "t.nwk").status == 0
    assert all(word in (tmp_path / "m.html").read_text() for word in ("Head 0", "Temperature", "Without it", "Genes"))
    tip = TreeNode.read(str(tmp_path / "t.nwk")).find("A.1.2")
    assert (tip.parent.name, tip.length) == ("A.1", 3)


def test_the_runner_up_is_no_descendant_and_the_parent_is_a_rival_too(genome, bundled):
    why = api.load().explain(SeqRecord(Seq(genome("JN.1")), id="JN.1"))
    rivals = {margin.against: margin.rival for margin in why.margins}
    assert not bundled.hierarchy.descends(rivals["runner_up"], [why.explained])
    assert rivals["parent"] == bundled.hierarchy.ancestry(why.explained)[1]


def test_a_change_that_the_lineage_lost_is_found_by_its_absence(bundled):
    explain = LineageExplainer(LineageModel(open_model(None)))
    lineage = next(number for number in range(len(bundled.facts)) if len(bundled.defining(number)[1]))
    name = bundled.hierarchy.names[lineage]

    def states_of_losses(founded):
        events = events_of(bundled.tree.keys[bundled.tokens_of(bundled.facts[founded].founder)])
        defining = explain(Result("genome", name), events).defining
        return {change.state for change in defining if change.name.startswith("loss of")}

    assert "found" in states_of_losses(lineage)
    assert states_of_losses(bundled.hierarchy.parents[lineage]) == {"reverted"}
