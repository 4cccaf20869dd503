"""That training a lineage model learns, calibrates, and uses the genomes that it held out."""

import numpy as np
import pytest
from conftest import must
from small_virus import events_of, new_draft, sequence, sites_of

from varclass.core.network import Network
from varclass.core.schedule import Schedule
from varclass.genome.events import Genomes, LabelledGenome
from varclass.genome.lineages import NO_PARENT
from varclass.lineage.model import LineageModel, scheme_of
from varclass.lineage.readout import NEW_CHANGE, observe
from varclass.lineage.train import calibration
from varclass.lineage.train.examples import Examples
from varclass.lineage.train.hiding import Hider
from varclass.lineage.train.task import LineageTask
from varclass.models.job import snapshot_of
from varclass.models.store import open_model


@pytest.mark.slow
def test_training_lowers_the_held_out_loss(toy, tmp_path):
    """Against one step, and not the untrained loss, which calibration lowers by itself."""

    def loss_after(steps):
        must("train", "--dataset", toy.dataset, "--from-scratch", "--steps", steps, "-o", tmp_path / "model")
        return open_model(tmp_path / "model").document["held_out"]["trained"]["log_loss"]

    assert loss_after(140) < 0.95 * loss_after(1)


def test_a_tree_borrows_the_bundled_heads(toy):
    assert open_model(toy.model).document["network_from"] == open_model(None).id


def test_overconfident_votes_get_a_higher_temperature():
    model = LineageModel(open_model(None))
    task, network = (
        LineageTask(model.tokeniser, Examples(model.scheme, [], None)),
        Network.restore(snapshot_of(model.file)),
    )
    usual = calibration.HeldOut(task, network).best_temperature()
    for head in network.heads:
        head.readout.data *= 3
        head.offset.data *= 3
    assert calibration.HeldOut(task, network).best_temperature() > 1.2 * usual


def test_held_out_genomes_calibrate_and_then_join_the_scheme(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(calibration, "_HELD_OUT_RANGE", (5, 64))
    labelled = ("--sequences", toy.sequences, "--metadata", toy.metadata)
    must("train", "--dataset", toy.dataset, *labelled, "--steps", 5, "-o", tmp_path / "model")
    model = open_model(tmp_path / "model")
    assert model.document["held_out"]["real_genomes"] == 8
    assert scheme_of(model).haplotypes.counts.sum() == 140


def test_a_genome_is_taken_out_of_its_own_prior(bundled):
    stored = bundled.haplotypes
    is_tip = ~np.isin(np.arange(len(stored.parents)), stored.parents)
    common, barely_learnt = stored.counts.argmax(), np.flatnonzero(is_tip & stored.learnt & (stored.counts == 2))[0]
    genomes = [LabelledGenome(np.empty((0, 4), np.int32), "B")] * 2000
    _, truths = Examples(bundled, genomes, [common, barely_learnt] * 1000).draw(64, np.random.default_rng(0))
    shifts = dict(zip(truths.own.tolist(), truths.own_shifts.tolist(), strict=True))
    assert shifts[common] == pytest.approx(np.log(1 - 1 / bundled.weights[common]), rel=1e-4)
    assert shifts[barely_learnt] < -1000


def test_the_schedule_ends_soon_after_the_held_out_loss_stops_falling():
    schedule = Schedule(6000)
    for step, loss, may_end in ((150, 1.0, True), (300, 0.9, True), (450, 0.91, False)):
        schedule.observe(step, loss, may_end)
    assert schedule.last_step == 6000 and not schedule.wants_measurement(600) and schedule.wants_measurement(700)
    schedule.observe(700, 0.909, True)
    assert schedule.last_step == pytest.approx(1000, abs=1)
    assert [schedule.pace(step) for step in (700, 850)] == pytest.approx([1, 0.5], abs=0.01)


def test_a_hidden_lineages_genome_is_its_parents_and_a_hidden_roots_is_none_of_these(monkeypatch):
    monkeypatch.setattr("varclass.lineage.train.hiding._HIDDEN_SHARE", 1)
    monkeypatch.setattr("varclass.lineage.train.hiding._PARENT_TOO", 0)
    scheme = new_draft().finish()
    names, numbers = scheme.hierarchy.names, scheme.hierarchy.numbers
    lineages = np.array([numbers[name] for name in ("A.1", "B", "A")])
    hidden, truths = Hider(scheme).choose(lineages, np.random.default_rng(0))
    # A holds most of the prior, so it is never hidden.
    assert [sorted(names[first:end]) for first, end in hidden.T] == [["A.1", "A.1.1", "A.1.2"], ["B"], []]
    assert truths.tolist() == [numbers["A"], NO_PARENT, numbers["A"]]


def test_a_change_that_only_hidden_lineages_have_is_new():
    scheme = new_draft().finish()
    observed = observe(Genomes.of([events_of(sequence(sites_of("A.1.1")))]), scheme.tree)
    hidden = np.array([[0], [1]]) + scheme.hierarchy.numbers["A.1.1"]
    Hider(scheme).forget_changes(observed, np.zeros(4, np.int64), hidden)
    assert (observed.tokens == NEW_CHANGE).tolist() == [False, False, False, True]
