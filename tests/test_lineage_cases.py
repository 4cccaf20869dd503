"""Genomes that an earlier release got wrong, rebuilt from the reference and their changes."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import must, read_tsv, write_fasta

from varclass.genome import bases
from varclass.lineage.flags.regions import Region

CHANGES = Path(__file__).with_name("lineage_cases.tsv")


def rebuilt(row, reference):
    letters = list(bases.decode(reference))
    for change in filter(None, row["substitutions"].split(",")):
        letters[int(change[1:-1]) - 1] = change[-1]
    for column, letter in (("deletions", ""), ("missing", "N")):
        for span in filter(None, row[column].split(",")):
            first, last = np.array(span.split("-"), int)[[0, -1]]
            letters[first - 1 : last] = [letter] * (last - first + 1)
    return "".join(letters)


@pytest.fixture(scope="module")
def genomes(bundled, tmp_path_factory):
    records = {row["name"]: rebuilt(row, bundled.reference.sequence) for row in read_tsv(CHANGES)}
    return write_fasta(tmp_path_factory.mktemp("cases") / "cases.fasta", records)


@pytest.fixture(scope="module")
def rows(genomes):
    must("predict", genomes, "-o", genomes.with_suffix(".tsv"))
    return {row["name"]: row for row in read_tsv(genomes.with_suffix(".tsv"))}


@pytest.mark.parametrize("lineage", ["RU.1", "BA.3.2.2", "RE.1.1.3", "XFG.1", "XEK", "XFC.1", "B.1.523"])
def test_a_lineage_is_called_as_itself_with_no_false_reversion(rows, lineage):
    row = rows[lineage]
    assert row["lineage"] == lineage and row["qc_status"] != "fail"
    assert not {"backfill", "recombinant", "contamination"} & set(row["flags"].split(","))
    assert not {"22898", "23013", "23040", "23075", "29311"} & {one[1:-1] for one in row["reversions"].split(",")}


def test_a_mosaic_is_contamination_and_each_head_has_its_share_in_that(varclass, genomes, rows):
    row = rows["mosaic"]
    assert row["lineage"] == "BA.1" and "contamination" in row["flags"] and "Delta" in row["note"]
    (why,) = json.loads(varclass("explain", genomes, "--name", "mosaic").out)
    assert len(why["suspect_regions"]) == len(row["suspect_regions"].split(","))
    for region in why["suspect_regions"]:
        assert len(region["by_head"]) == len(why["heads"])
        assert sum(region["by_head"]) == pytest.approx(region["log_odds"], abs=0.01) and region["log_odds"] > -1


def test_heavy_backfill_keeps_its_lineage_and_lies_in_the_suspect_regions(rows):
    row = rows["backfilled-alpha"]
    regions = list(map(Region.parse, row["suspect_regions"].split(",")))
    sites = [int(one[1:-1]) for one in row["reversions"].split(",") if not one.startswith("del")]
    assert row["lineage"] == "B.1.1.7" and "backfill" in row["flags"] and len(sites) >= 12
    assert all(any(one.start <= site <= one.end and one.kind == "reference" for one in regions) for site in sites)


def test_a_new_recombinant_is_not_confidently_a_designated_one(rows):
    row = rows["new-recombinant"]
    assert row["lineage"] != "XV" and row["qc_status"] != "pass"
