from types import SimpleNamespace

import numpy as np
import pytest
from small_virus import classify, doubts, events_of, new_draft, sequence, sites_of

from varclass.genome.events import Genomes
from varclass.lineage.calls import NO_CALL, Caller
from varclass.lineage.readout import observe
from varclass.lineage.thresholds import CHOSEN


def call(text, probabilities, min_confidence=0.7, temperature=1.0, **doubted):
    """The call and its confidence, were each lineage's haplotype this probable at a temperature of 1."""
    scheme = new_draft().finish()
    names = scheme.hierarchy.names
    scores = np.log([[probabilities.get(names[one], 1e-30)] for one in scheme.haplotypes.lineages], dtype=np.float32)
    observed = observe(Genomes.of([events_of(text)]), scheme.tree)
    calls = Caller(scheme, temperature, min_confidence)(observed, scores, doubts(**doubted))
    return None if calls.lineages[0] == NO_CALL else names[calls.lineages[0]], round(calls.confidences[0], 3)


def test_the_call_is_the_deepest_lineage_that_reaches_the_threshold_with_its_descendants():
    genome, probabilities = (
        sequence(sites_of("A.1.1")),
        {"A.1.1": 0.6, "A.1.2": 0.15, "A.1": 0.05, "A.2": 0.1, "B": 0.1},
    )
    calls = [call(genome, probabilities, level) for level in (0.59, 0.61, 0.79, 0.81, 0.91)]
    assert calls == [("A.1.1", 0.6), ("A.1", 0.8), ("A.1", 0.8), ("A", 0.9), (None, 0.9)]


def test_a_branch_of_unlikely_lineages_can_outweigh_the_likeliest_one():
    genome = sequence(sites_of("A.1") | sites_of("A.2"))
    assert call(genome, {"A.2": 0.4, "A.1.1": 0.3, "A.1.2": 0.3}, 0.35) == ("A.1", 0.6)


def test_a_higher_temperature_softens_the_confidence():
    assert call(sequence(sites_of("A.1.1")), {"A.1.1": 0.9, "A.2": 0.1}, temperature=2) == ("A.1.1", 0.75)


@pytest.mark.parametrize(
    ("lineage", "changed", "unread", "expected"),
    [
        ("A.1.1", [500, 3500], [], "A.1.1"),
        ("A.1.1", [500, 1500], [3500], "A.1"),
        ("A.1.1", [500, 1500], [], "A.1"),
        ("A.1.2", [500, 1500], [4500], "A.1.2"),  # it lost 2500, so the reference's base there speaks for it
        ("A.1.2", [500, 1500], [2500, 4500], "A.1"),
        ("A.1.1", [], [], "A"),
        ("B", [], [900, 1900], None),
    ],
)
def test_however_probable_a_lineage_is_one_of_its_defining_changes_must_be_seen(lineage, changed, unread, expected):
    assert call(sequence(changed, unread), {lineage: 1})[0] == expected


def test_a_lineage_whose_own_change_is_read_and_absent_is_not_called_unless_that_base_is_suspect():
    lacking = sequence([500, 1500])  # the loss of 2500 speaks for A.1.2, but its own 4500 is absent
    assert call(lacking, {"A.1.2": 1})[0] == "A.1"
    assert call(lacking, {"A.1.2": 1}, reference=[4500])[0] == "A.1.2"
    assert call(lacking, {"A.1.2": 1}, reference=[2500, 4500])[0] == "A.1"  # and then the loss shows nothing


def test_a_refuted_root_gives_way_to_another_only_if_that_was_a_real_rival():
    genome = sequence(sites_of("A.1"))
    assert call(genome, {"B": 0.8, "A.1": 0.2}) == ("A.1", 0.833)
    assert call(genome, {"B": 0.98, "A.1": 0.02})[0] is None


def test_none_of_these_takes_its_share_of_the_confidence_and_only_warns():
    assert call(sequence(sites_of("A.2")), {"A.2": 1}, none_of_these=0.4) == ("A.2", 0.75)  # its odds are halved
    (result,) = classify(sequence(sites_of("A.2")), doubted={"none_of_these": 0.7})
    assert (result.lineage, result.best_lineage, result.qc_status) == ("Unassigned", "A.2", "warn")


def test_defining_coverage_is_the_share_of_the_calls_own_sites_that_were_read():
    partly, root = classify(sequence(sites_of("A.2"), unread=[100, 1100, 2100, 7000]), sequence())
    assert (partly.lineage, partly.defining_coverage) == ("A.2", 0.75)
    assert (root.lineage, root.defining_coverage) == ("A", None)


def test_a_fragment_without_a_known_change_is_not_called_the_references_lineage():
    most, under_half, with_change = classify(sequence()[:6100], sequence()[:5900], sequence(sites_of("A.2"))[:5900])
    assert (most.lineage, under_half.lineage, with_change.lineage) == ("A", "Unassigned", "A.2")
    assert under_half.findings[0].flag == "no_call" and under_half.best_lineage == "A"


@pytest.mark.parametrize(
    ("version", "real_genomes", "changed"),
    [(2, 9, {}), (1, 9, {"seen_per_absent": -1}), (2, 0, {"unknown_odds": pytest.approx(CHOSEN.unknown_odds / 10)})],
)
def test_a_model_is_not_trusted_with_doubts_that_it_never_learnt(version, real_genomes, changed):
    model = SimpleNamespace(format=version, document={"real_genomes": real_genomes})
    assert CHOSEN.suited_to(model) == CHOSEN._replace(**changed)
