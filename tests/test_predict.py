import gzip
import json
import subprocess
import sys

import numpy as np
import pytest
from conftest import EXAMPLE, random_bases, read_tsv, reverse_complement, write_fasta

from varclass.genome import bases
from varclass.genome.changes import events_of
from varclass.genome.events import apply_events
from varclass.models.store import BUNDLED_MODEL


@pytest.fixture
def predict(varclass, tmp_path):
    def run(*sequences, options=()):
        path = write_fasta(tmp_path / "in.fasta", {f"s{index}": one for index, one in enumerate(sequences)})
        return varclass("predict", path, *options).rows

    return run


@pytest.fixture
def founder(bundled):
    """A lineage's founder as events, and a way to write events out."""

    def events(lineage):
        return events_of(
            bundled.tree.keys[bundled.tokens_of(bundled.facts[bundled.hierarchy.numbers[lineage]].founder)]
        )

    events.text = lambda rows: bases.decode(
        apply_events(bundled.reference.sequence, rows[np.argsort(rows[:, 1], kind="stable")])
    )
    return events


def flags(row):
    return row["flags"].split(",")


def test_lineages_clades_and_who_names(predict, genome):
    expected = [
        ("B.1.1.7", "20I", "Alpha"),
        ("AY.4", "21J", "Delta"),
        ("XBB.1.5", "23A", "Omicron"),
        ("KP.3.1.1", "24E", "Omicron"),
        ("NB.1.8.1", "25B", "Omicron"),
        ("BA.3.2", "25I", "Omicron"),
        ("XFG.1.1", "26A", "Omicron"),
        ("B.1.177", "20E", ""),
    ]
    rows = predict(*(genome(lineage) for lineage, _, _ in expected))
    assert [(row["lineage"], row["clade"], row["variant"]) for row in rows] == expected
    assert all(row["qc_status"] == "pass" and float(row["confidence"]) > 0.8 for row in rows)
    assert "A23403G" in rows[0]["substitutions"] and "21765-21770" in rows[0]["deletions"]
    assert "S:N501Y" in rows[0]["aa_substitutions"] and "S:H69-,S:V70-" in rows[0]["aa_deletions"]


def test_bad_records_get_rows_and_spare_the_rest(predict, genome, bundled):
    distant = bundled.reference.sequence.copy()
    distant[::14] = bases.COMPLEMENT[distant[::14]]
    rows = predict("", "N" * 30000, random_bases(30000), bases.decode(distant), "MFVFLVLLPLVSSQ" * 90, genome("JN.1"))
    assert [row["flags"] for row in rows] == [
        "empty",
        "no_bases",
        "other_organism",
        "other_organism",
        "not_nucleotides",
        "",
    ]
    assert [row["lineage"] for row in rows] == ["Unassigned"] * 5 + ["JN.1"]
    assert all(row["note"] and row["qc_status"] == "fail" and row["model"] for row in rows[:5])


def test_a_row_depends_on_neither_form_nor_batch_mates_nor_threads(varclass, predict, genome, tmp_path, monkeypatch):
    monkeypatch.setattr("varclass.parallel.BATCH_RECORDS", 24)  # more batches than three threads hold at once
    sequence = genome("KP.3", damage="dropout", private=5)
    (alone,) = predict(sequence)
    forms = [
        sequence.lower(),
        reverse_complement(sequence),
        sequence.replace("T", "U"),
        f"--{sequence[:99]}-{sequence[99:]}",
    ]
    for row in predict(genome("BA.1"), *forms)[1:]:
        assert row | {"name": "s0"} == alone
    varclass("simulate", "-n", 200, "--damage", "contamination", "-o", tmp_path / "many.fasta")
    one, two = (varclass("predict", tmp_path / "many.fasta", "--threads", threads).rows for threads in (1, 3))
    assert one == two and [row["name"] for row in one] == [f"simulated-0-{n}" for n in range(1, 201)]


def test_whole_headers_and_duplicates_are_kept(varclass, genome, tmp_path):
    names = ["hCoV-19/Côte d'Ivoire/1|EPI_ISL_1", '"quoted"\twith a tab', "twin", "twin"]
    (tmp_path / "in.fasta").write_text("".join(f">{name}\n{genome('BA.2')}\n" for name in names))
    assert varclass("predict", tmp_path / "in.fasta", "-o", tmp_path / "out.tsv").status == 0
    assert [row["name"] for row in read_tsv(tmp_path / "out.tsv")] == names


def test_no_descent_without_a_defining_change(predict, founder):
    parent, child = founder("JN.1.11"), founder("JN.1.11.1")
    defining = np.array([row for row in child if row[1] not in parent[:, 1]])
    hidden = defining * [0, 1, 1, 0] + [4, 0, 0, 15]
    (row,) = predict(founder.text(np.concatenate([parent, hidden])), options=["--min-confidence", 0.01])
    assert row["lineage"] == "JN.1.11" and len(defining)
    assert "JN.1.11.1" in row["best_lineage"] + row["alternatives"]


def test_a_higher_threshold_gives_an_ancestor(predict, genome, bundled):
    spike = genome("XBB.1.5", damage="fragment")
    (loose,) = predict(spike, options=["--min-confidence", 0.3])
    level = float(loose["confidence"]) + 0.001
    (strict,) = predict(spike, options=["--min-confidence", level])
    assert strict["lineage"] in bundled.hierarchy.ancestry(loose["lineage"])[1:]
    assert float(strict["confidence"]) > float(loose["confidence"])
    assert (loose["qc_status"], loose["spike_coverage"]) == ("fail", "1.0") and "low_coverage" in flags(loose)


def test_no_call_keeps_its_best_guess(predict, genome):
    (row,) = predict(genome("XBB.1.5")[14000:14800], options=["--min-confidence", 0.99])
    assert row["lineage"] == "Unassigned" and row["best_lineage"] and "0.99" in row["note"]


def test_mixture(predict, genome):
    (row,) = predict(genome("BA.5.2", "XBB.1.5", damage="mixture"))
    assert "mixture" in flags(row) and row["components"].startswith("BA.5.2,XBB")


def test_recombinant_but_not_a_designated_one(predict, founder, genome):
    left, right = founder("AY.4"), founder("KP.3")
    splice, named = predict(
        founder.text(np.concatenate([left[left[:, 1] < 15000], right[right[:, 1] >= 15000]])), genome("XEC")
    )
    start, end = map(int, splice["breakpoint"].split("-"))
    first, second = splice["components"].split(",")
    assert "recombinant" in flags(splice) and start <= 15000 <= end < start + 4000
    assert first.startswith("AY.4") and second.startswith("KP.3")
    assert (named["lineage"], named["flags"]) == ("XEC", "")


def test_backfill_is_located_and_vetoes_nothing(predict, founder):
    events = founder("KP.3.1.1")
    (row,) = predict(founder.text(events[(events[:, 1] < 22500) | (events[:, 1] > 22800)]))
    assert row["lineage"] == "KP.3.1.1" and "backfill" in flags(row) and "recombinant" not in flags(row)
    assert "22556-22786" in row["note"] and "T22674C" in row["reversions"]


def test_novel_and_overridden_thresholds(predict, genome):
    far, near = genome("BA.2", private=40), genome("BA.2", private=4)
    assert ["novel" in flags(row) for row in predict(far, near)] == [True, False]
    assert "novel" in flags(predict(near, options=["--qc", "novel_changes=2"])[0])


def test_qc_rules(predict, founder, bundled):
    events = founder("B.1.1")
    extra = {
        "frame_shift": [[1, 5000, 5001, 0]],
        "early_stop": [[0, 21601, 21602, 8]],  # S:Q14*
        "snp_cluster": [
            [0, at, at + 1, bases.COMPLEMENT[bundled.reference.sequence[at]]] for at in range(9002, 9090, 9)
        ],
        "ambiguous_sites": [[3, site, site + 1, 7] for site in range(4000, 4600, 50)],
    }
    rows = predict(*(founder.text(np.concatenate([events, rows])) for rows in extra.values()))
    for flag, row in zip(extra, rows, strict=True):
        assert flag in flags(row) and row["qc_status"] != "pass", row
    assert rows[1]["early_stops"] == "S:Q14*" and rows[0]["frame_shifts"].startswith("ORF1a:")


def test_failures_are_one_line_and_leave_no_file(varclass, tmp_path):
    out = tmp_path / "out.tsv"
    (tmp_path / "reads.fastq").write_text("@r\nACGT\n+\nIIII\n")
    (tmp_path / "cut.fasta.xz").write_bytes(EXAMPLE.read_bytes()[:-40])
    varclass("predict", EXAMPLE, tmp_path / "reads.fastq", "-o", out).refused("reads.fastq", "FASTQ")
    varclass("predict", tmp_path / "cut.fasta.xz", "-o", out).refused("cut.fasta.xz", "cut short")
    varclass("predict", tmp_path / "absent.fasta", "-o", out).refused("absent.fasta")
    varclass("predict", EXAMPLE, "--qc", "nonsense=1", "-o", out).refused("nonsense", "min_coverage")
    varclass("predict", tmp_path / "reads.fastq", "-o", tmp_path / "reads.fastq").refused(
        "both an input and the output"
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cut.fasta.xz", "reads.fastq"]


def test_damaged_and_newer_models_are_refused(varclass, tmp_path):
    whole, path = BUNDLED_MODEL.read_bytes(), tmp_path / "model"
    for contents in (whole[:-100], whole[:-9] + b"corrupted", b"\x80\x04pickle"):
        path.write_bytes(contents)
        varclass("predict", EXAMPLE, "--model", path).refused(path, "damaged")
    path.write_bytes(whole.replace(b'format\\":2', b'format\\":9'))
    varclass("info", path).refused("too new", "upgrade")


def test_a_model_cannot_point_compiled_code_out_of_range(varclass, tmp_path):
    from varclass.models.model_file import ModelFile, read_model, write_model

    model = read_model(BUNDLED_MODEL)
    arrays = model.arrays | {"haplotypes.edge_tokens": model.arrays["haplotypes.edge_tokens"] + 10**6}
    write_model(tmp_path / "model", ModelFile(model.kind, model.document, arrays))
    varclass("predict", EXAMPLE, "--model", tmp_path / "model").refused("malformed")


def test_a_checkpoint_is_no_model(varclass, tmp_path):
    from varclass.models.model_file import CHECKPOINT, ModelFile, write_model

    write_model(tmp_path / "m.checkpoint", ModelFile(CHECKPOINT, {"name": "m"}, {}))
    varclass("info", tmp_path / "m.checkpoint").refused("m.checkpoint", "unfinished")


def test_an_outputs_ending_is_honoured_or_refused(varclass, tmp_path):
    for name in ("out.json", "out.json.gz"):
        varclass("predict", EXAMPLE, "-o", tmp_path / name)
    assert gzip.decompress((tmp_path / "out.json.gz").read_bytes()) == (tmp_path / "out.json").read_bytes()
    varclass("predict", EXAMPLE, "-o", tmp_path / "out.xlsx").refused("out.xlsx", ".tsv")


def test_the_bundled_model_grew_its_own_heads(varclass):
    info = json.loads(varclass("info", "--json").out)
    assert info["stopped_by"] == "criterion" and info["heads"] > 1 and info["growth"][0]["event"] == "birth"
    assert info["lineages"] > 5600 and info["parameters"] > 0 and BUNDLED_MODEL.stat().st_size < 20e6
    assert info["held_out"]["trained"]["log_loss"] < 0.9 * info["held_out"]["untrained"]["log_loss"]


@pytest.mark.slow
def test_standard_input_without_importing_torch():
    program = "import sys, varclass.cli; assert varclass.cli.main(['predict', '-']) == 0 and 'torch' not in sys.modules"
    ran = subprocess.run([sys.executable, "-c", program], input=EXAMPLE.read_bytes(), capture_output=True, check=True)
    assert ran.stdout.count(b"\nsimulated") == len(read_tsv(EXAMPLE.with_name("simulated.tsv")))
