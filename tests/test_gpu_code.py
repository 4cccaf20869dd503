"""The GPU's code, run on the CPU: fused attention, bfloat16, the readout in torch, and batches made ahead."""

import copy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import must
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from varclass.core.dense import DenseTask
from varclass.core.device import gpu_code_on_cpu, mixed_precision, move
from varclass.core.feeding import feed
from varclass.core.network import Network
from varclass.core.settings import GPU_BATCH_SIZE, Architecture, GrowthSettings, TrainingSettings
from varclass.core.trainer import Trainer, new_network
from varclass.lineage.model import LineageModel, _on_gpu
from varclass.lineage.simulate.damage import damaged_at_random
from varclass.lineage.train.examples import Examples
from varclass.lineage.train.start import new_trainer
from varclass.lineage.train.task import LineageTask
from varclass.lineage.train.voting import cast_votes
from varclass.models.job import Job, snapshot_of
from varclass.models.store import open_model

CPU = torch.device("cpu")


def task_of(model):
    return LineageTask(model.tokeniser, Examples(model.scheme, [], []))


@pytest.fixture(scope="module")
def model():
    return LineageModel(open_model(None))


@pytest.fixture(scope="module")
def task(model):
    return task_of(model)


@pytest.fixture
def network(model):
    return Network.restore(snapshot_of(model.file))


def loss_and_gradient(task, network, batch):
    states, competitive = network.quick(batch.tokens)
    loss, error = task.score(network, states, batch)
    gradients = torch.autograd.grad(loss + competitive, list(network.parameters()), allow_unused=True)
    return loss.item(), error.item(), torch.cat([one.flatten() for one in gradients if one is not None])


def test_the_step_in_torch_matches_the_compiled_one(task, network):
    batch = task.batch(0, 48, np.random.default_rng(0))
    assert batch.targets.own_shifts.any()
    loss, error, gradient = loss_and_gradient(task, network, batch)
    with gpu_code_on_cpu():
        other_loss, other_error, other = loss_and_gradient(task, network, move(batch, CPU))
    assert (other_loss, other_error) == pytest.approx((loss, error), abs=1e-3)
    assert (other - gradient).norm() < 0.01 * gradient.norm()


def test_only_learning_is_in_bfloat16_and_it_agrees_with_the_rest(task, network, model, monkeypatch):
    rng = np.random.default_rng(1)
    whole, _ = task.examples.draw(32, rng)
    scored = model.score(damaged_at_random(whole, rng.permutation(32), model.scheme.reference, rng)[0])
    batch, mask = task.batch(0, 32, rng), scored.encoded.mask
    exact = task.score(network, network(batch.tokens), batch).loss.item()
    attend, kinds = torch.nn.functional.scaled_dot_product_attention, []

    def watched(*arguments, **options):
        kinds.append((result := attend(*arguments, **options)).dtype)
        return result

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    monkeypatch.setattr("varclass.core.device.choose_device", lambda _: CPU)
    with gpu_code_on_cpu():
        np.testing.assert_allclose(_on_gpu(model.file)(scored.encoded)[mask], scored.outputs[mask], atol=2e-3)
        cast_votes(network, batch.tokens)
        with mixed_precision(CPU):
            states, _ = network.quick(batch.tokens, network.embed(batch.tokens))
        rounded = task.score(network, states, move(batch, CPU)).loss.item()
    assert kinds == [torch.float32, torch.float32, torch.bfloat16]
    assert rounded != exact and rounded == pytest.approx(exact, rel=0.03)


class Waits(TorchDispatchMode):
    """Notes each operation whose result the CPU would have to wait for."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        name = operation.overloadpacket.__name__
        indices = arguments[1] if name in ("index", "index_put", "index_put_") else ()
        by_mask = any(one is not None and one.dtype == torch.bool for one in indices)
        if by_mask or name in ("_local_scalar_dense", "nonzero", "masked_select", "_unique2", "lift_fresh"):
            self.found.append(name)
        return operation(*arguments, **options or {})


class Copies(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_function__(self, function, types, arguments=(), options=None):
        if getattr(function, "__name__", "") in ("cpu", "numpy", "tolist", "new_tensor"):
            self.found.append(function.__name__)
        return function(*arguments, **options or {})


def waits_in_a_step(trainer, task):
    batches = feed(task, 8, 0, 0, CPU)
    first, second = next(batches), next(batches)
    batches.close()
    trainer.learn(task, first)
    with Waits() as waits, Copies() as copies:
        trainer.learn(task, second)
    return waits.found + copies.found


def test_an_ordinary_step_never_waits_for_the_device(toy):
    model, settings = LineageModel(open_model(toy.model)), TrainingSettings(10, device="cpu", adversarial=0.3)
    dense = DenseTask([np.array([[1], [2]]), np.array([[3]])], np.array([0, 1]))
    assert waits_in_a_step(new_trainer(model.tokeniser, Job(settings)), task_of(model))  # the CPU's own code does
    with gpu_code_on_cpu():
        assert waits_in_a_step(new_trainer(model.tokeniser, Job(settings)), task_of(model)) == []
        assert waits_in_a_step(Trainer(new_network(Architecture(4, 2), settings), settings), dense) == []


def test_batches_made_ahead_are_the_same_batches(toy):
    task = task_of(LineageModel(open_model(toy.model)))
    plain = [batch for batch, _ in zip(feed(task, 8, 5, 3, CPU), range(6), strict=False)]
    with gpu_code_on_cpu():
        for expected, batch in zip(plain, feed(task, 8, 5, 3, CPU), strict=False):
            assert torch.equal(batch.tokens.features, expected.tokens.features)
            assert torch.equal(batch.targets.allowed, torch.from_numpy(expected.targets.allowed))


@pytest.mark.slow
def test_a_birth_and_a_pruning(toy, monkeypatch):
    monkeypatch.setattr("varclass.core.evidence._BATCHES", 2)
    monkeypatch.setattr("varclass.core.evidence._BATCH_SIZE", 8)
    monkeypatch.setattr("varclass.core.growth._SHIFT_JUMP", 1e9)  # batches this small would look like new tasks
    model = LineageModel(open_model(toy.model))
    # No head can save twice the loss, so the lent one is pruned, and the newborn is undone.
    rules = dict.fromkeys(("warmup", "check_interval", "birth_interval", "trial_steps"), 4)
    rules |= {"threshold": 1e-9, "least_gain": 2}
    settings = TrainingSettings(24, batch_size=4, device="cpu", growth=GrowthSettings(**rules))
    lender = new_trainer(model.tokeniser, Job(TrainingSettings(1, growth=GrowthSettings(fixed_heads=2)))).snapshot()
    with gpu_code_on_cpu():
        trainer = Trainer.carry_on(lender, settings)
        before = copy.deepcopy(trainer.network)
        trainer.run(task_of(model))
    events = [(event["event"], event["heads"]) for event in trainer.growth.state.events]
    assert events == [("continued", 2), ("prune", 1), ("kept", 1), ("birth", 2), ("undone", 1)]
    assert all(parameter.isfinite().all() for parameter in trainer.network.parameters())
    assert trainer.network.heads[0].log_reach not in [head.log_reach for head in before.heads]


@pytest.mark.slow
def test_the_command_trains_in_large_batches(varclass, toy, tmp_path):
    with gpu_code_on_cpu():
        must("train", "--dataset", toy.dataset, "--steps", 1, "-o", tmp_path / "model")
    assert open_model(tmp_path / "model").document["core"]["settings"]["batch_size"] == GPU_BATCH_SIZE
    assert len(varclass("predict", toy.sequences, "--model", tmp_path / "model").rows) == 140


@pytest.mark.slow
def test_the_gpus_benchmark_runs_to_its_end():
    script = Path(__file__).parents[1] / "benchmarks" / "gpu.py"
    ran = subprocess.run([sys.executable, script, "--pretend"], capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert ran.stdout.count("| True") == 4
