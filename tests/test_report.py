import csv
import json
import lzma
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
from conftest import EXAMPLE, SHARED, must, needs_shared, read_tsv, write_fasta

from varclass.errors import VarclassError
from varclass.genome.align.aligner import Aligner
from varclass.genome.bases import BASE_NUMBER
from varclass.genome.events import lay_over
from varclass.io.fasta import read_fasta
from varclass.io.result_formats import json_schema
from varclass.io.sample_sheet import SampleSheet
from varclass.report.relatedness import snp_distances

HOSTILE = ["<script>console.error('ran')</script><img src=http://127.0.0.1:9/x>", "=cmd|' /C calc'!A0", "../../escaped"]


@pytest.fixture(scope="module")
def report(tmp_path_factory, genome):
    folder = tmp_path_factory.mktemp("report")
    extra = {name: genome("JN.1") for name in HOSTILE} | {"NTC": genome("BA.2", damage="dropout"), "POS": genome("XEC")}
    write_fasta(
        folder / "extra.fasta", extra | {"old|EPI_ISL_1|2021-03-04": genome("KP.3"), "far": genome("BA.2", private=40)}
    )
    sheet = EXAMPLE.with_name("samples.csv").read_text().replace("control\n", "control,expected lineage\n", 1)
    (folder / "sheet.csv").write_text(sheet + "NTC,,ntc\nPOS,,Positive,B.1\nlost,2026-01-01,\n")
    files = (EXAMPLE, folder / "extra.fasta", "--samples", folder / "sheet.csv")
    must("report", *files, "--lab", "<b>Lab</b>", "--notice", "Research only.", "-o", folder / "out")
    return folder / "out"


@pytest.fixture(scope="module")
def browse():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def open_and_try(path):
            """Open a report, check sorting and search, and return its alerts."""
            page, problems = browser.new_page(), []
            page.on("console", lambda message: problems.append(message.text))
            page.on("pageerror", lambda error: problems.append(error))
            page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
            page.goto(path.as_uri())

            def column(number):
                return page.locator(f"#samples tbody tr:visible td:nth-child({number})").all_inner_texts()

            lineages = column(3)
            for descending in (False, True):
                page.get_by_role("button", name="Coverage").click()
                coverages = [float(cell.rstrip("%")) for cell in column(6)]
                assert coverages == sorted(coverages, reverse=descending) and len(set(coverages)) > 2
            page.fill("#search", "MIXTURE")
            assert 0 < len(column(8)) < len(lineages) and all("mixture" in cell for cell in column(8))
            assert problems == []
            return page, [tuple(row.split("\t")[:2]) for row in page.locator("#alerts tr").all_inner_texts()]

        yield open_and_try


@pytest.mark.slow
def test_the_report_in_a_browser(report, browse):
    page, alerts = browse(report / "report.html")
    # A random private change of an undamaged genome can fit another lineage.
    assert [one for one in alerts if not one[1].startswith("simulated-1-")][:7] == [
        ("Failed control", "NTC"),
        ("Failed control", "POS"),
        ("Mixture", "simulated-4-1"),
        ("Recombinant", "simulated-5-1"),
        ("Novel", "far"),
        ("Early date", "old|EPI_ISL_1|2021-03-04"),
        ("No sequence", "lost"),
    ]
    assert all(("Not in the sheet", name) in alerts for name in HOSTILE)
    assert all(text in page.locator("header").inner_text() for text in ("<b>Lab</b>", "Research only."))
    assert HOSTILE[2] in page.locator("#groups").inner_text()
    assert page.locator("section.page").count() == 31


@pytest.mark.slow
@needs_shared
def test_a_report_on_real_genomes(browse, tmp_path):
    records = {}
    for part, count in (
        ("validation", 93),
        ("validation-mixture", 1),
        ("validation-recombinant", 1),
        ("validation-dropout", 1),
    ):
        genomes = read_fasta([SHARED / "data" / "sars-cov-2" / part / "sequences.fasta.xz"])
        records |= {f"{part}-{number}": next(genomes).sequence.decode() for number in range(count)}
    (tmp_path / "sheet.tsv").write_text("sample\ttype\n" + "\t\n".join(records) + "\tnegative_control\n")
    must(
        "report",
        write_fasta(tmp_path / "run.fasta", records),
        "--samples",
        tmp_path / "sheet.tsv",
        "-o",
        tmp_path / "out",
    )
    _, alerts = browse(tmp_path / "out" / "report.html")
    planted = {
        ("Failed control", "validation-dropout-0"),
        ("Mixture", "validation-mixture-0"),
        ("Recombinant", "validation-recombinant-0"),
    }
    assert planted <= set(alerts) and (tmp_path / "out" / "report.html").stat().st_size < 10e6


def test_headers_stay_text_and_never_become_paths(report):
    for name in ("results.csv", "snp_distances.csv"):
        cells = [cell for row in csv.reader((report / name).read_text("utf-8-sig").splitlines()) for cell in row]
        assert f"'{HOSTILE[1]}" in cells and not any(cell.startswith("=") for cell in cells)
    assert "<script>console" not in (report / "report.html").read_text() + (report / "varclass_mqc.json").read_text()
    assert not list(report.parent.parent.glob("**/escaped*")) and len(list(report.iterdir())) == 9


def test_every_format_holds_the_same_results(varclass, report, tmp_path):
    rows = varclass("predict", EXAMPLE).rows
    for suffix in ("csv", "json", "parquet"):
        assert varclass("predict", EXAMPLE, "-o", tmp_path / f"out.{suffix}").status == 0
    document = json.loads((tmp_path / "out.json").read_text())
    jsonschema.validate(document, json_schema())
    assert json.loads((Path(__file__).parents[1] / "docs" / "results.schema.json").read_text()) == json_schema()
    assert document["results"][0]["substitutions"] == rows[0]["substitutions"].split(",")
    expected = [(row["name"], row["lineage"], float(row["confidence"])) for row in rows]
    for frame in (
        pd.read_csv(tmp_path / "out.csv"),
        pd.read_parquet(tmp_path / "out.parquet"),
        pd.DataFrame(document["results"]),
    ):
        assert list(frame.columns) == list(rows[0])
        assert list(frame[["name", "lineage", "confidence"]].itertuples(index=False, name=None)) == expected
    assert read_tsv(report / "results.tsv")[: len(rows)] == rows


def test_pangolin_format_and_max_ambig(varclass):
    def by_name(*options):
        lines = varclass("predict", EXAMPLE, "--format", "pangolin", *options).out.splitlines()
        return {row["taxon"]: (row["lineage"], row["qc_status"], row["qc_notes"][:21]) for row in csv.DictReader(lines)}

    assert by_name()["simulated-6-1"] == ("Unassigned", "fail", "failed to map")
    assert by_name()["simulated-2-1"][:2] == ("XFG.3", "pass")
    assert by_name("--max-ambig", 0.05)["simulated-2-1"] in {
        ("Unassigned", "fail", f"Ambiguous_content:0.{n}") for n in (1, 2)
    }


@pytest.mark.slow
def test_multiqc_reads_both_files(report, tmp_path):
    options = (
        "--no-version-check",
        "--no-ai",
        "--no-report",
        "--strict",
        "--quiet",
        "-m",
        "pangolin",
        "-m",
        "custom_content",
    )
    subprocess.run([sys.executable, "-m", "multiqc", report, "-o", tmp_path, *options], check=True, capture_output=True)
    for pattern, column in (("multiqc_pangolin.txt", "lineage"), ("multiqc_varclass*.txt", "lineage")):
        rows = read_tsv(next(tmp_path.glob(f"**/{pattern}")))
        assert {row["Sample"]: row[column] for row in rows}["simulated-1-2"] == "NB.1.8.1"


def test_the_fhir_bundle_validates(report):
    from fhir.resources.R4B.bundle import Bundle

    entries = {
        entry.fullUrl: entry.resource
        for entry in Bundle.model_validate_json((report / "fhir_bundle.json").read_text()).entry
    }
    panel = next(one for one in entries.values() if one.get_resource_type() == "DiagnosticReport")
    values = {entries[one.reference].code.coding[0].code: entries[one.reference].valueString for one in panel.result}
    assert values == {"96895-8": "XFG.3", "96896-6": "25C", "96741-4": "Omicron"}
    assert entries[panel.specimen[0].reference].identifier[0].value == "simulated-1-1"


def test_snp_distances_match_a_plain_comparison(bundled):
    genomes = Aligner(bundled.reference)([record.sequence for record in read_fasta([EXAMPLE])]).genomes
    events, aligned = (
        [genomes[index] for index in range(len(genomes))],
        np.tile(bundled.reference.sequence, (len(genomes), 1)),
    )
    for row, own in zip(aligned, events, strict=True):
        lay_over(row, own)
    plain = (BASE_NUMBER[aligned] >= 0) & ~bundled.tree.masked
    expected = ((aligned[:, None] != aligned) & plain[:, None] & plain).sum(-1)
    assert expected.max() > 50 and np.array_equal(snp_distances(events, bundled.tree.masked), expected)


@pytest.mark.parametrize(
    ("header", "sample"),
    [
        ("Consensus_S1.primertrimmed.consensus_threshold_0.75_quality_20", "S1"),
        ("Consensus_S1_2.sorted_threshold_0_quality_20", "S1_2"),
        ("S1/ARTIC/medaka MN908947.3", "S1"),
        ("s1 MN908947.3", "S1"),
        ("Consensus_S1_3_threshold_0.75_quality_20", None),
        ("S10", None),
    ],
)
def test_the_sheet_matches_pipelines_headers(tmp_path, header, sample):
    (tmp_path / "s.csv").write_text("sample_id\nS1\nS1_2\n")
    found = SampleSheet(tmp_path / "s.csv").find(header)
    assert (found and found.id) == sample


def controls_of(path, heading, types):
    """What each sample type is read as."""
    path.write_text(f"sample,{heading}\n" + "".join(f"{kind},{kind}\n" for kind in types))
    return {one.id: one.control for one in SampleSheet(path).samples.values()}


def test_controls_as_labs_write_them(tmp_path):
    kinds = {
        "NTC2": "negative",
        "Ｎｅｇａｔｉｖｅ": "negative",
        "positive_control": "positive",
        "post-mortem": "",
        "swab": "",
    }
    assert controls_of(tmp_path / "s.csv", "sample type", kinds) == kinds


def test_a_run_with_nothing_called_and_a_bad_sheet(varclass, tmp_path):
    (tmp_path / "blank.fasta").write_text(">blank\nNNNN\n")
    assert varclass("report", tmp_path / "blank.fasta", "-o", tmp_path / "out").status == 0
    (tmp_path / "s.csv").write_text("sample,control\nblank,yes\n")
    varclass("report", EXAMPLE, "--samples", tmp_path / "s.csv", "-o", tmp_path / "bad").refused(
        "s.csv", "row 2", "negative"
    )
    (tmp_path / "cut.xz").write_bytes(lzma.compress(b">a\nACGT\n")[:-9])
    varclass("report", EXAMPLE, tmp_path / "cut.xz", "-o", tmp_path / "bad").refused("cut.xz")
    assert not list(tmp_path.glob("*bad*"))


def test_a_sample_type_is_a_control_only_if_it_says_so(tmp_path):
    kinds = {
        "Positive patient": "",
        "Water sample": "",
        "Extraction blank": "negative",
        "NegativeControl 2": "negative",
    }
    assert controls_of(tmp_path / "s.csv", "type", kinds) == kinds
    (tmp_path / "s.csv").write_text("sample,type\nEC,Extraction control\n")
    with pytest.raises(VarclassError, match="row 2 doesn't say which kind"):
        SampleSheet(tmp_path / "s.csv")


@pytest.mark.slow
def test_a_run_without_a_call_needs_attention_and_a_blocked_file_stops_them_all(varclass, toy, tmp_path):
    (tmp_path / "out" / "tree.nwk").mkdir(parents=True)
    varclass("report", EXAMPLE, "--model", toy.model, "-o", tmp_path / "out").refused("tree.nwk", "folder")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["tree.nwk"]
    varclass("report", EXAMPLE, "--model", toy.model, "-o", tmp_path / "other")
    assert "None got a lineage" in (tmp_path / "other" / "report.html").read_text()
