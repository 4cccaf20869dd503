"""That training a lineage model learns, calibrates, and uses the genomes that it held out."""

import numpy as np
import pytest
from conftest import must

from varclass.core.network import Network
from varclass.core.schedule import Schedule
from varclass.lineage.model import LineageModel, scheme_of
from varclass.lineage.train import calibration
from varclass.lineage.train.examples import Examples
from varclass.lineage.train.task import LineageTask
from varclass.models.job import snapshot_of
from varclass.models.store import open_model


def test_training_lowers_the_held_out_loss(toy):
    held_out = open_model(toy.model).document["held_out"]
    assert held_out["trained"]["log_loss"] < 0.95 * held_out["untrained"]["log_loss"]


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
    from varclass.genome.events import LabelledGenome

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
