from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from varclass.core.dense import DenseTask, class_scores
from varclass.core.evidence import Evidence, Verdict
from varclass.core.growth import Growth
from varclass.core.history import stopping_cause
from varclass.core.network import Network
from varclass.core.settings import Architecture, GrowthSettings, TrainingSettings
from varclass.core.signals import Observation
from varclass.core.trainer import Trainer, new_network
from varclass.models.job import Job, fit
from varclass.models.store import open_model

NOISE = 40
BRIEF = {"warmup": 25, "birth_interval": 25, "trial_steps": 25}


def token_task(classes, seed=0):
    """One token of eight names the class."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=4000)
    ids = rng.integers(classes, classes + NOISE, (len(labels), 8, 1))
    ids[np.arange(len(labels)), rng.integers(8, size=len(labels)), 0] = labels
    return DenseTask(list(ids), labels)


def trainer_for(classes, steps, **growth):
    settings = TrainingSettings(steps, device="cpu", growth=GrowthSettings(**growth))
    return Trainer(new_network(Architecture(classes + NOISE, classes), settings), settings)


def events(trainer, kind):
    return [event for event in trainer.growth.state.events if event["event"] == kind]


@pytest.mark.parametrize("signal", ["task", "paper"])
@pytest.mark.parametrize("planted", [1, 3, 6])
def test_exactly_the_planted_directions_are_captured(planted, signal, monkeypatch):
    basis = torch.linalg.qr(torch.randn(64, 64, generator=torch.Generator().manual_seed(planted))).Q
    strengths = torch.cat([torch.linspace(1, 0.7, planted), torch.full((32 - planted,), 0.01)])
    matrix = basis @ torch.diag(torch.cat([strengths, -strengths])) @ basis.T
    monkeypatch.setattr(Growth, "_matrix", lambda self, index: matrix)
    monkeypatch.setattr("varclass.core.settings._PAPER_THRESHOLD", 0.1)
    task, network = token_task(4), Network(Architecture(4 + NOISE, 4))
    growth = Growth(network, GrowthSettings(signal, prune=False), seed=0)
    batch = task.batch(0, 8, np.random.default_rng(0))
    for step in range(150, 825, 75):
        states = network(batch.tokens)
        growth.measure(step, Observation(network, task, batch, states, 0.0), 1.0)
        if change := growth.next_change(step, 1.0):
            growth.propose(change, step, states)
    captured = torch.stack([one[:, 0] for name, one in growth.tensors.items() if name.startswith("captured")])
    assert len(network.heads) == 1 + planted
    assert (captured @ basis[:, :planted]).norm(dim=0).min() > 0.99
    assert growth.stopped_by == "criterion"


@pytest.mark.slow
def test_a_harder_task_grows_more_heads():
    easy, hard = trainer_for(4, 300), trainer_for(400, 700)
    easy.run(token_task(4))
    hard.run(token_task(400))
    assert len(easy.network.heads) == 1 < len(hard.network.heads)
    assert easy.growth.stopped_by == hard.growth.stopped_by == "criterion"
    assert hard.trace[-1]["error"] < 0.1
    assert all(event["gain"] > event["noise"] > 0 for event in events(hard, "kept"))


def test_a_birth_that_does_not_pay_leaves_no_trace_and_ends_growth():
    """The labels of the held-out examples are random, so no head can lower their loss."""
    task = token_task(400)
    held_out = DenseTask(task.sequences, np.random.default_rng(5).permutation(task.labels))
    grown, static = trainer_for(400, 150, **BRIEF), trainer_for(400, 150, fixed_heads=1)
    grown.run(task, held_out)
    static.run(task)
    assert [event["event"] for event in grown.growth.state.events] == ["birth", "undone"]
    assert (grown.growth.stopped_by, grown.growth.threshold) == ("criterion", GrowthSettings.threshold)
    torch.testing.assert_close(grown.network.state_dict(), static.network.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(("gain", "periods"), [(0.4, 1), (0.9, 2)])
def test_a_near_miss_has_its_trial_prolonged_once(gain, periods, monkeypatch):
    monkeypatch.setattr(Evidence, "compare", lambda *_: Verdict(gain, noise=1))
    trainer = trainer_for(400, 200, **BRIEF)
    trainer.run(token_task(400))
    birth, undone = trainer.growth.state.events
    assert undone["step"] - birth["step"] == periods * BRIEF["trial_steps"]


@pytest.mark.parametrize(("most", "cause"), [(2, "limit"), (9, "steps")])
def test_growth_that_is_cut_short_says_by_what(most, cause):
    trainer = trainer_for(400, 120, max_heads=most, **BRIEF | {"warmup": 50, "trial_steps": 50})
    trainer.run(token_task(400))
    assert (len(trainer.network.heads), trainer.growth.stopped_by) == (2, cause)


def test_without_trials_each_wasted_birth_doubles_the_threshold():
    task, network = token_task(4), Network(Architecture(4 + NOISE, 4))
    growth, tokens = Growth(network, GrowthSettings("paper"), seed=0), task.batch(0, 8, np.random.default_rng(0))
    growth.measure(150, Observation(network, task, tokens, network(tokens.tokens), 0.0), 1.0)
    growth.state.layers[0].signal, due = 1.0, []
    for step in (200, 400, 600):
        due.append(growth.next_change(step, 1.0))
        if due[-1]:
            growth.propose("birth", step, network(tokens.tokens))
            growth.state.layers[0].heads[-1].low_since = step
            assert growth.prune_idle_head(step + 50, network(tokens.tokens))
    assert due == ["birth", "birth", None]
    assert (growth.threshold, growth.stopped_by) == (1.6, "raised_threshold")


def test_a_released_model_names_what_really_stopped_it():
    core = open_model(Path(__file__).parent / "stored" / "format-1" / "lineage.varclass").document["core"]
    core["stopped_by"], core["growth"]["predicted_heads"] = "criterion", 7.0
    core["settings"]["growth"]["fixed_heads"], causes = None, []
    for signal, wasted_births in ((0.03, 0), (0.03, 5), (0.3, 5), (0.3, 0)):
        core["growth"]["layers"][0]["signal"], core["growth"]["wasted_births"] = signal, wasted_births
        causes.append(stopping_cause(core))
    assert causes == ["criterion", "criterion", "raised_threshold", "steps"]


def test_a_birth_keeps_the_predictions_and_the_optimiser():
    task, trainer = token_task(400), trainer_for(400, 51, warmup=50, birth_interval=25)
    trainer.run(task)
    batch, first = task.batch(0, 32, np.random.default_rng(1)), trainer.network.heads[0]
    before = class_scores(trainer.network, states := trainer.network(batch.tokens))
    moment = trainer.learner.optimiser.state[first.query]["exp_avg"].clone()
    trainer.growth.propose("birth", trainer.step, states)
    trainer.learner.follow_reshaping()
    _, newborn = trainer.network.heads
    major, minor = trainer.growth.tensors["captured.1"].T
    torch.testing.assert_close(class_scores(trainer.network, trainer.network(batch.tokens)), before)
    assert moment.any() and torch.equal(trainer.learner.optimiser.state[first.query]["exp_avg"], moment)
    assert major @ newborn.antisymmetric() @ minor > 0.2
    assert torch.equal(newborn.value[:, 0], major)


def test_training_stops_when_the_held_out_loss_does():
    task = token_task(4)
    held_out = DenseTask(task.sequences, np.random.default_rng(5).permutation(task.labels))
    settings = TrainingSettings(5000, stop_early=True, batch_size=8, device="cpu")
    trainer = Trainer(new_network(Architecture(4 + NOISE, 4), settings), settings)
    trainer.run(task, held_out)
    assert trainer.step < 1000 and trainer.trace[-1]["error"] == 0


@pytest.mark.slow
def test_idle_heads_are_pruned_and_not_grown_again():
    settings = TrainingSettings(500, device="cpu", growth=GrowthSettings(grace=100))
    trainer = Trainer(Network(Architecture(4 + NOISE, 4), [[8] * 6]), settings)
    trainer.run(token_task(4))
    assert len(events(trainer, "prune")) >= 2 and not events(trainer, "birth")
    assert trainer.trace[-1]["error"] == 0
    assert len(trainer.learner.optimiser.state) <= len(list(trainer.network.parameters()))


@pytest.mark.slow
def test_a_shift_prunes_regrows_and_recovers():
    class Shifting(DenseTask):
        def batch(self, step, size, rng):
            batch = super().batch(step, size, rng)
            batch.tokens.ids.add_(200 * (step >= 600)).remainder_(400 + NOISE)
            return batch

    task, trainer = token_task(400), trainer_for(400, 1200)
    trainer.run(Shifting(task.sequences, task.labels))
    after = [event["event"] for event in trainer.growth.state.events if event["step"] > 600]
    assert after[0] == "shift" and {"prune", "birth"} <= set(after)
    assert trainer.trace[-1]["error"] < 0.02


def test_rank_and_depth_grow_when_switched_on(monkeypatch):
    monkeypatch.setattr("varclass.core.growth._RANK_FRACTION", 0.9)
    task = token_task(4)
    unlearnable = DenseTask(task.sequences, np.random.default_rng(5).permutation(task.labels))
    trainer = trainer_for(4, 300, grow_rank=True, grow_depth=True, grace=50, prune=False, **BRIEF)
    trainer.run(unlearnable)
    assert events(trainer, "layer")
    assert min(event["rank"] for event in events(trainer, "birth")) < 8
    assert all(event["free_energy_after"] < event["free_energy_before"] + 0.01 for event in events(trainer, "layer"))


def test_a_static_model_keeps_its_heads():
    trainer = trainer_for(400, 180, fixed_heads=3)
    trainer.run(token_task(400))
    assert (len(trainer.network.heads), trainer.growth.stopped_by, trainer.growth.state.events) == (3, "fixed", [])


@pytest.mark.slow
def test_an_interrupted_training_resumes_to_the_same_model(tmp_path):
    task, whole = token_task(400), trainer_for(400, 520)
    whole.run(task)

    def interrupt(check):
        if check["step"] == 350:
            raise KeyboardInterrupt

    messages = []
    job = Job(whole.settings, checkpoint=tmp_path / "checkpoint", on_message=messages.append)
    with pytest.raises(KeyboardInterrupt):
        fit(replace(job, on_check=interrupt), task, task, lambda: trainer_for(400, 520))
    resumed = fit(job, task, task, lambda: pytest.fail("started afresh"))
    assert "step 300" in messages[0] and len(resumed.network.heads) > 1
    assert resumed.snapshot().description == whole.snapshot().description
    np.testing.assert_array_equal(resumed.network.arrays()["embedding"], whole.network.arrays()["embedding"])
