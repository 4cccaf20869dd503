import pytest

from varclass.genome.qc import Measures, QcRules

CLEAN = Measures(1.0, 0, 0, 0, 0, 0, 0, "", "")
RULES = QcRules.from_nextclade(
    {
        "missingData": {"enabled": True, "missingDataThreshold": 2700, "scoreBias": 300},
        "mixedSites": {"enabled": True, "mixedSitesThreshold": 10},
        "privateMutations": {
            "enabled": True,
            "typical": 8,
            "cutoff": 20,
            "weightReversionSubstitutions": 6,
            "weightLabeledSubstitutions": 4,
        },
        "snpClusters": {"enabled": False, "scoreWeight": 50},
        "frameShifts": {"enabled": True, "ignoredFrameShifts": [{"cdsName": "ORF8", "codonRange": {"begin": 118}}]},
        "stopCodons": {"enabled": True, "ignoredStopCodons": [{"cdsName": "ORF8", "codon": 26}]},
    }
)


def verdicts(**measures):
    return [f"{one.status} {one.flag}" for one in RULES.judge(CLEAN._replace(**measures))]


@pytest.mark.parametrize(
    ("measure", "flag", "warns_at", "fails_at"),
    [
        ("missing", "low_coverage", 1110, 3000),
        ("ambiguous", "ambiguous_sites", 3, 10),
        ("private", "private_mutations", 14, 28),
    ],
)
def test_a_rule_warns_three_tenths_of_the_way_to_its_limit_and_fails_at_it(measure, flag, warns_at, fails_at):
    found = [verdicts(**{measure: value}) for value in (warns_at - 1, warns_at, fails_at - 1, fails_at)]
    assert found == [[], [f"warn {flag}"], [f"warn {flag}"], [f"fail {flag}"]]


def test_coverage_fails_below_its_minimum_and_a_disabled_rule_says_nothing():
    assert (verdicts(coverage=0.7), verdicts(coverage=0.69)) == ([], ["fail low_coverage"])
    assert verdicts(clusters=5) == []


@pytest.mark.parametrize("weighty", [{"reversions": 1}, {"labelled": 2}], ids=["reversions", "labelled"])
def test_reversions_and_other_clades_changes_weigh_more(weighty):
    # Each adds 6 to the count: a labelled change is one of the private ones already.
    assert (verdicts(private=7, **weighty), verdicts(private=8, **weighty)) == ([], ["warn private_mutations"])


def test_the_datasets_known_stops_and_frame_shifts_are_excused():
    assert verdicts(stops="ORF8:Q27*", frame_shifts="ORF8:119-122") == []
    assert verdicts(stops="ORF8:Q26*", frame_shifts="ORF8:118-122") == ["warn frame_shift", "warn early_stop"]
    assert verdicts(stops="ORF8:Q27*,S:Q14*,S:W64*") == ["fail early_stop"]
