import json

import pytest
from conftest import read_tsv, write_fasta


def test_evaluate_sorts_calls_into_outcomes(varclass, genome, tmp_path):
    cases = [  # the genome, its label, and the label's day
        ("JN.1", "jn.1", ""),
        ("KP.3", "JN.1", "2023-10-15"),
        ("BA.2", "BA.2.75", ""),
        ("KP.3", "JN.1", ""),
        ("XEC", "KP.3", "2024-04-01"),
    ]
    write_fasta(tmp_path / "in.fasta", {str(n): genome(case[0]) for n, case in enumerate(cases)} | {"blank": "NNNN"})
    rows = [f"{n}\t{label}\t{day}\n" for n, (_, label, day) in enumerate(cases)]
    (tmp_path / "m.tsv").write_text("".join(["strain\tpango_lineage\tlabelled_as_of\n", *rows, "blank\tB\t\n"]))
    assert (
        varclass("evaluate", tmp_path / "in.fasta", "--metadata", tmp_path / "m.tsv", "-o", tmp_path / "out").status
        == 0
    )
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert [6 * summary[name] for name in ("exact", "coarser", "wrong", "newer", "no_call")] == pytest.approx(
        [2, 1, 1, 1, 1]
    )
    by_lineage = {row["lineage"]: row for row in read_tsv(tmp_path / "out" / "lineages.tsv")}
    assert (by_lineage["JN.1"]["precision"], by_lineage["JN.1"]["recall"]) == ("1.0", "0.6667")
    assert {"label": "JN.1", "call": "KP.3", "outcome": "wrong", "genomes": "1"} in read_tsv(
        tmp_path / "out" / "confusions.tsv"
    )
    assert (tmp_path / "out" / "reliability.png").read_bytes().startswith(b"\x89PNG")


def test_compare_tells_refinements_from_other_changes(varclass, tmp_path):
    (tmp_path / "old.csv").write_text("taxon,lineage\na,JN.1\nb,KP.3\nc,BA.1\nd,Unassigned\ne,XEC\ne,XEC\nf,B\n")
    (tmp_path / "new.tsv").write_text("name\tlineage\na\tKP.3\nb\tJN.1\nc\tBA.2\nd\tB\ne\tXEC\ne\tUnassigned\ng\tB\n")
    ran = varclass("compare", tmp_path / "old.csv", tmp_path / "new.tsv")
    changes = {
        "a": "refined",
        "b": "coarser",
        "c": "different",
        "d": "now_called",
        "e": "now_unassigned",
        "g": "added",
        "f": "removed",
    }
    assert [(row["name"], row["change"]) for row in ran.rows] == list(changes.items())
    assert "1 same" in ran.err
