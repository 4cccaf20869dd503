"""Floors for the bundled model on real genomes, a little under the figures in reference_data/README.md."""

from collections import Counter

import pytest
from conftest import SHARED, needs_shared

from varclass.data.labelled import open_labelled
from varclass.defaults import MIN_CONFIDENCE
from varclass.dispatch import genome_classifier
from varclass.evaluation.agreement import Referee
from varclass.models.store import open_model
from varclass.parallel import map_labelled

pytestmark = [needs_shared, pytest.mark.slow]


@pytest.fixture(scope="module")
def measure():
    model = open_model(None)
    classifier, referee = genome_classifier(model, "cpu", MIN_CONFIDENCE, {}), Referee(model)

    def shares(name):
        """The share of a set's genomes with each outcome, and with each flag."""
        folder = SHARED / "data" / "sars-cov-2" / name
        labelled = open_labelled([folder / "sequences.fasta.xz"], [folder / "metadata.tsv"], "pango_lineage")
        outcomes, flags = Counter(), Counter()
        for result, entry in map_labelled(classifier, labelled, 1):
            outcomes[referee.judge(result.lineage, result.confidence, entry.label, entry.as_of).outcome] += 1
            flags.update(finding.flag for finding in result.findings)
        return Counter({key: count / outcomes.total() for key, count in (outcomes + flags).items()})

    return shares


@pytest.mark.parametrize(
    ("name", "least_exact", "most_wrong", "most_recombinant"),
    [
        ("validation", 0.957, 0.017, 0.01),
        ("validation-dropout", 0.755, 0.022, 0.01),
        ("validation-backfill", 0.885, 0.026, 0.025),
        ("validation-contamination", 0.865, 0.031, 0.08),  # a contaminated end is a splice of two genomes
        ("validation-spike", 0.49, 0.056, 0.01),
    ],
)
def test_calls_and_false_flags(measure, name, least_exact, most_wrong, most_recombinant):
    shares = measure(name)
    assert shares["exact"] >= least_exact and shares["wrong"] <= most_wrong
    assert shares["mixture"] <= 0.005 and shares["recombinant"] <= most_recombinant


@pytest.mark.parametrize(
    ("flag", "least"), [("mixture", 0.98), ("recombinant", 0.92), ("contamination", 0.62), ("backfill", 0.92)]
)
def test_each_kind_of_damage_to_real_genomes_is_flagged(measure, flag, least):
    assert measure(f"validation-{flag}")[flag] >= least
