import pytest
from small_virus import change_name, classifier, classify, sequence, sites_of

from varclass.genome.qc import Finding
from varclass.io.fasta import Record
from varclass.io.results import COLUMNS, Result, cells_of

LEFT, RIGHT = sorted(sites_of("A.2")), sorted(sites_of("A.3"))
UNUSED = range(730, 12_000, 500)  # sites at which no lineage has a change


def flags(*sequences, **qc):
    return [result.flags for result in classify(*sequences, **qc)]


def test_a_mixture_must_show_at_two_fifths_of_the_sites_where_its_lineages_differ():
    four, five = classify(sequence(LEFT, mixed=LEFT[:4]), sequence(LEFT, mixed=LEFT[:5]))
    assert (four.flags, five.flags, five.components) == ("", "mixture", "A.2,A")


def test_a_mixture_must_explain_three_tenths_of_the_ambiguity_codes():
    assert flags(*(sequence(LEFT, mixed=[*LEFT[:5], *UNUSED[:noise]]) for noise in (11, 12))) == ["mixture", ""]


def test_minor_alleles_add_a_mixture_to_the_consensus_own_findings():
    consensus, with_minor = (sequence(LEFT, range(7200, 12_000), mixed).encode() for mixed in ((), LEFT[:5]))
    (result,) = classifier()([Record("reads", consensus, with_minor)])
    assert (result.lineage, result.components) == ("A.2", "A.2,A")
    assert (result.flags, result.qc_status) == ("mixture,low_coverage", "fail")


def test_a_recombinants_breakpoint_lies_between_the_last_site_of_one_parent_and_the_first_of_the_other():
    (result,) = classify(sequence(LEFT[:6] + RIGHT[6:]), novel_changes=3)
    assert (result.flags, result.components, result.breakpoint) == ("recombinant", "A.2,A.3", "5601-6101")


def test_a_second_parent_must_put_three_mismatches_right():
    assert flags(sequence(LEFT[:11] + RIGHT[10:]), sequence(LEFT[:11] + RIGHT[11:])) == ["recombinant", ""]


def test_reference_bases_alone_are_backfill_and_no_second_parent():
    assert flags(sequence(LEFT[:8])) == ["backfill"]


@pytest.mark.parametrize(
    ("reverted", "stretches"),
    [
        ({400}, None),
        ({200, 205}, None),  # so close that one event explains both
        ({205, 400}, "206-401"),
        ({400, 2450}, None),  # too far apart for one stretch
        ({5000, 6000}, "5001-6001"),
        ({2450, 7000, 9000}, "2451, 7001, 9001"),
        ({200, 400}, None),  # the change at 205 breaks the stretch
    ],
)
def test_backfill_is_a_stretch_of_reversions_or_three_apart(reverted, stretches):
    (result,) = classify(sequence(sites_of("A.4") - reverted))
    note = f"It has reference bases at {stretches}, where A.4 has changes." if stretches else ""
    assert (result.lineage, result.note, len(result.reversions.split(","))) == ("A.4", note, len(reverted))


def test_foreign_tiles_are_contamination_and_the_second_lineage_is_named():
    genome = sequence([*LEFT[:3], RIGHT[3], *LEFT[4:7], RIGHT[7], *LEFT[8:]])
    (result,) = classify(genome, doubted={"foreign": [3100, 3600, 7100, 7600], "reference": [11_999]})
    assert (result.lineage, result.flags, result.components) == ("A.2", "contamination", "A.2,A.3")
    assert result.suspect_regions == "foreign:3001-4000,foreign:7001-8000,reference:11501-12000"


def test_a_foreign_end_is_a_recombinants_only_if_the_network_doubts_every_lineage():
    genome = sequence(LEFT[:10] + RIGHT[10:])
    results = [classify(genome, doubted={"foreign": RIGHT[10:], "none_of_these": one})[0] for one in (0.001, 0.29)]
    assert [(one.flags, bool(one.suspect_regions)) for one in results] == [
        ("contamination", True),
        ("recombinant", False),
    ]


def test_one_reversion_is_backfill_where_the_network_suspects_it():
    (result,) = classify(sequence(sites_of("A.4") - {5000}), doubted={"reference": [5000]})
    assert (result.flags, result.suspect_regions) == ("backfill", "reference:5001-5500")


def test_a_plain_pattern_of_backfill_is_a_suspect_region_without_the_network():
    assert classify(sequence(sites_of("A.4") - {205, 400}))[0].suspect_regions == "reference:1-500"


def test_novelty_starts_at_the_limit_which_falls_with_coverage_to_three_fifths():
    whole = [sequence([*LEFT, *UNUSED[:count]]) for count in (9, 10)]
    assert flags(*whole, novel_changes=10) == ["", "novel"]
    parts = [sequence([*LEFT, *UNUSED[:count]])[:4000] for count in (5, 6)]
    assert flags(*parts, novel_changes=10, min_coverage=0) == ["", "novel"]


def test_a_cluster_is_more_than_six_private_substitutions_within_the_window():
    six = [7310, 7325, 7340, 7355, 7370, 7385]
    results = classify(*(sequence(LEFT + six + last) for last in ([], [7409], [7410])), cluster_score=50)
    assert [(one.flags, one.snp_clusters) for one in results] == [("", ""), ("snp_cluster", "7311-7410"), ("", "")]
    assert results[0].private_mutations == ",".join(map(change_name, six))


def test_findings_are_written_as_a_status_flags_and_a_note():
    warning, failure = Finding("warn", "novel", "It is near St. Louis's."), Finding("fail", "no_call", "None fits.")

    def written(*findings):
        row = dict(zip(COLUMNS, cells_of(Result("genome", "A", findings=findings)), strict=True))
        return row["qc_status"], row["flags"], row["note"]

    assert written() == ("pass", "", "")
    assert written(warning) == ("warn", "novel", warning.note)
    assert written(warning, failure) == ("fail", "novel,no_call", f"{warning.note} {failure.note}")
    assert Result("genome", "A", findings=(warning, failure)).finding("no_call") == failure
