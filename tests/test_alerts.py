"""What a report asks a lab to look at: controls, dates, and near-identical samples."""

import pytest
from small_virus import classifier, events_of, new_draft, sequence

from varclass.io.fasta import Record
from varclass.io.results import Result
from varclass.io.sample_sheet import Sample
from varclass.report.charts import shares_over_time
from varclass.report.exports import fhir_bundle
from varclass.report.relatedness import Relatedness
from varclass.report.run import Specimen, classify_run, find_alerts


def specimen(number=1, lineage="A.1.1", coverage=1.0, changed=(), **sample):
    result = Result(f"s{number}", lineage, coverage=coverage)
    return Specimen(number, result, events_of(sequence(changed)), Sample(result.name, **sample), True)


def alerts(one, **facts):
    return [alert.kind for alert in find_alerts([one], None, new_draft(**facts).finish())]


@pytest.mark.parametrize(
    ("control", "coverage", "expected", "fails"),
    [
        ("negative", 0.09, "", False),
        ("negative", 0.10, "", True),
        ("positive", 0.83, "", False),
        ("positive", 0.82, "", True),
        ("positive", 1.0, "a.1", False),
        ("positive", 1.0, "A.1.2", True),
    ],
)
def test_a_control_is_judged_by_its_coverage_and_its_expected_lineage(control, coverage, expected, fails):
    assert alerts(specimen(control=control, coverage=coverage, expected=expected)) == ["Failed control"] * fails


def test_a_date_is_early_over_120_days_before_the_first_of_ten_dated_genomes():
    def is_early(date, genomes=5):
        # A.1.1 has no dates, so those of A.1 and all its descendants stand in.
        facts = {
            "A.1": {"first_seen": "2024-06-01", "dated_genomes": genomes},
            "A.1.2": {"first_seen": "2024-05-01", "dated_genomes": 5},
        }
        return alerts(specimen(date=date), **facts) == ["Early date"]

    assert [is_early(date) for date in ("2024-01-01", "2024-01-02", "2023-12", "2024-01")] == [True, False, True, False]
    assert not is_early("2020-01-01", genomes=4)


def test_a_headers_date_is_as_exact_as_it_can_be():
    dates = {"a|2024-02-29": "2024-02-29", "b|2023-02-29|x": "2023-02", "c|2024-03-XX": "2024-03", "d/2024-03-01": ""}
    specimens = classify_run(classifier(), [Record(name, sequence().encode()) for name in dates], None, 1)
    assert {one.result.name: one.sample.date for one in specimens} == dates


def test_well_covered_samples_one_snp_apart_are_grouped():
    changes = ([], [7300], [7300, 7400], [7500, 7700])
    specimens = [specimen(number, changed=own) for number, own in enumerate(changes, 1)] + [specimen(5, coverage=0.82)]
    related = Relatedness(specimens, new_draft().masked)
    assert [[one.number for one in group] for group in related.groups] == [[1, 2, 3]]


def test_controls_are_not_exported_as_patients_results():
    bundle = fhir_bundle([specimen(1), specimen(2, control="positive")], "2026-01-01T00:00:00Z", "", "", False)
    resources = [entry["resource"] for entry in bundle["entry"]]
    assert [one["identifier"] for one in resources if one["resourceType"] == "Specimen"] == [[{"value": "s1"}]]


def test_weeks_begin_on_monday_and_empty_ones_are_kept():
    dated = [("2024-01-07", "A"), ("2024-01-08", "B"), ("2024-01-22", "B"), ("2024-01", "A")]
    weeks = {"2024-01-01": {"A": 1}, "2024-01-08": {"B": 1}, "2024-01-15": {}, "2024-01-22": {"B": 1}}
    assert shares_over_time(dated) == ("week", weeks)
    assert shares_over_time([("2024-01", "A"), ("2024-02", "A")])[0] == "month"
