"""The one training loop, for every task."""

import copy
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import torch

from varclass.core import monitor
from varclass.core.device import choose_device, is_gpu
from varclass.core.evidence import Evidence
from varclass.core.feeding import feed
from varclass.core.growth import Growth, Shape
from varclass.core.learner import Learner
from varclass.core.network import Network, States
from varclass.core.schedule import Schedule
from varclass.core.settings import CPU_BATCH_SIZE, GPU_BATCH_SIZE, Architecture, TrainingSettings
from varclass.core.signals import Observation
from varclass.core.snapshot import Snapshot
from varclass.core.task import Batch, Task
from varclass.errors import VarclassError

_CHECKPOINT_STEPS = 250


class Trial(NamedTuple):
    """A change to the network, while the network without it learns from the same batches."""

    change: str
    control: Learner
    shape: Shape
    end: int  # the step of its verdict
    is_prolonged: bool = False


def new_network(architecture: Architecture, settings: TrainingSettings) -> Network:
    return Network(architecture, [[architecture.head_dim] * (settings.growth.fixed_heads or 1)], settings.seed)


class Trainer:
    def __init__(self, network: Network, settings: TrainingSettings) -> None:
        self.device = choose_device(settings.device)
        usual_size = GPU_BATCH_SIZE if is_gpu(self.device) else CPU_BATCH_SIZE
        self.settings = replace(settings, batch_size=settings.batch_size or usual_size)
        self.learner = Learner(network.to(self.device), settings)
        self.growth = Growth(network, settings.growth, settings.seed)
        self.schedule = Schedule(settings.steps)
        self.step = 0
        self.trace: list[dict[str, Any]] = []
        self._trial: Trial | None = None

    @property
    def network(self) -> Network:
        return self.learner.network

    @classmethod
    def carry_on(
        cls, model: Snapshot, settings: TrainingSettings, network: Network | None = None, same_task: bool = False
    ) -> "Trainer":
        """Start a new training from a finished model. `network` is that model's, if the task had to resize it."""
        trainer = cls(network or Network.restore(model), settings)
        if settings.growth.fixed_heads not in (None, heads := len(trainer.network.heads)):
            raise VarclassError(f"--heads: the model given to --from has {heads}; give that number, or leave it out")
        trainer.growth.resume(model.description["growth"], model.part("growth."))
        trainer.growth.restart_clock(same_task)
        return trainer

    @classmethod
    def resume(cls, checkpoint: Snapshot, settings: TrainingSettings) -> "Trainer":
        """Go on from a checkpoint as if training had never stopped."""
        trainer, stored = cls(Network.restore(checkpoint), settings), checkpoint.description
        trainer.growth.resume(stored["growth"], checkpoint.part("growth."))
        trainer.learner.restore_moments(checkpoint)
        trainer.step, trainer.trace = stored["step"], list(stored["trace"])
        trainer.schedule = Schedule(**stored["schedule"])
        return trainer

    def snapshot(self, with_optimiser: bool = False) -> Snapshot:
        growth, growth_arrays = self.growth.snapshot()
        arrays = {f"network.{name}": array for name, array in self.network.arrays().items()}
        arrays |= {f"growth.{name}": array for name, array in growth_arrays.items()}
        description = {
            "network": self.network.describe(),
            "parameters": sum(parameter.numel() for parameter in self.network.parameters()),
            "growth": growth,
            "stopped_by": self.growth.stopped_by,
            "settings": asdict(self.settings),
            "schedule": asdict(self.schedule),
            "step": self.step,
            "trace": list(self.trace),
        }
        return Snapshot(description, arrays | (self.learner.moments() if with_optimiser else {}))

    def run(
        self,
        task: Task,
        held_out: Task | None = None,
        on_check: Callable[[dict[str, Any]], None] | None = None,
        on_checkpoint: Callable[[Snapshot], None] | None = None,
    ) -> None:
        """Train to the schedule's end. `on_check` gets each new row of the trace, and `steps`.

        A task that makes up its examples needs no `held_out`: fresh ones serve.
        """
        settings, evidence, saved_at = self.settings, Evidence(held_out or task, self.device), self.step
        recent: list[torch.Tensor] = []
        with closing(feed(task, settings.batch_size, settings.seed, self.step, self.device)) as batches:
            while self.step < self.schedule.last_step:
                batch = next(batches)
                is_check = self.step % settings.growth.check_interval == 0
                if is_check and recent:
                    # Checked before it is learnt from, the batch is a fair test of each head.
                    self._check(task, batch, evidence, *torch.stack(recent).mean(0).tolist())
                    recent.clear()
                    # A checkpoint holds one network, so it waits for a trial's end.
                    if on_checkpoint and not self._trial and self.step - saved_at >= _CHECKPOINT_STEPS:
                        on_checkpoint(self.snapshot(with_optimiser=True))
                        saved_at = self.step
                    if on_check:
                        on_check(self.trace[-1] | {"steps": self.schedule.last_step})
                if is_check and self.trace and not self._trial:
                    self._make_due_change(task, batch)
                recent.append(self.learn(task, batch))

    def learn(self, task: Task, batch: Batch) -> torch.Tensor:
        """An ordinary step. Returns its loss, error and L_q, still on the device."""
        pace = self.schedule.pace(self.step)
        if self._trial:
            self._trial.control.learn(task, batch, self.step, pace)
        measures = self.learner.learn(task, batch, self.step, pace)
        self.step += 1
        return measures

    @torch.no_grad()
    def _check(self, task: Task, batch: Batch, evidence: Evidence, loss: float, error: float, ddcl: float) -> None:
        row: dict[str, Any] = {"step": self.step, "loss": round(loss, 5), "error": round(error, 5)}
        row["free_energy"] = round(loss + self.settings.ddcl_weight * ddcl, 5)
        if self._trial and self.step >= self._trial.end:
            self._judge(self._trial, evidence)
        states = self.network(batch.tokens)
        seen = Observation(self.network, task, batch, states, float(task.score(self.network, states, batch).loss))
        row["heads"] = monitor.measure_heads(self.growth, states)
        self.growth.measure(self.step, seen, error / task.baseline.error)
        if self.growth.state.task_start == self.step:  # a shift
            self._trial, self.schedule.held_out_loss = None, None
            evidence.forget()
        if not self._trial:
            before = self._free_energy(task, batch, states)
            if self.growth.prune_idle_head(self.step, states):
                self._follow_change(task, batch, before)
        if self.settings.stop_early and not self._trial and self.schedule.wants_measurement(self.step):
            row["held_out"] = round(float(evidence.losses(self.learner.averaged_network(), self.step).mean()), 5)
            # While the size is still open, training goes on whatever the loss does.
            self.schedule.observe(self.step, row["held_out"], may_end=self.growth.stopped_by != "steps")
        row["signal"] = round(max(layer.signal for layer in self.growth.state.layers), 5)
        self.trace.append(row | {"threshold": self.growth.threshold})

    @torch.no_grad()
    def _make_due_change(self, task: Task, batch: Batch) -> None:
        has_trials, end = self.growth.signal.has_trials, self.step + self.settings.growth.trial_steps
        if has_trials and end >= self.schedule.last_step:
            return
        if change := self.growth.next_change(self.step, self.trace[-1]["error"] / task.baseline.error):
            control, states = copy.deepcopy(self.learner), self.network(batch.tokens)
            before = self._free_energy(task, batch, states)
            shape = self.growth.propose(change, self.step, states)
            self._follow_change(task, batch, before)
            self._trial = Trial(change, control, shape, end) if has_trials else None

    def _judge(self, trial: Trial, evidence: Evidence) -> None:
        """The smaller network goes on, unless the larger one has the lower held-out loss by more than the noise."""
        grew = trial.change != "prune"
        changed, unchanged = self.learner.averaged_network(), trial.control.averaged_network()
        smaller, larger = (unchanged, changed) if grew else (changed, unchanged)
        verdict = evidence.compare(smaller, larger, self.step, self.settings.growth.least_gain)
        later = self.step + self.settings.growth.trial_steps
        if grew and verdict.is_near_miss and not trial.is_prolonged and later < self.schedule.last_step:
            self._trial = trial._replace(end=later, is_prolonged=True)
            return
        is_kept = verdict.larger_pays == grew
        undo = None if is_kept else (trial.control.network, trial.shape)
        self.growth.settle(self.step, trial.change, undo, **verdict._asdict())
        self.learner, self._trial = self.learner if is_kept else trial.control, None

    def _follow_change(self, task: Task, batch: Batch, free_energy_before: float) -> None:
        self.learner.follow_reshaping()
        after = self._free_energy(task, batch, self.network(batch.tokens))
        self.growth.state.events[-1] |= {"free_energy_before": free_energy_before, "free_energy_after": after}

    def _free_energy(self, task: Task, batch: Batch, states: States) -> float:
        """The task's loss plus the weighted DDCL loss: the quantity that training descends."""
        competitive = self.network.competitive_loss(states)
        return float(task.score(self.network, states, batch).loss + self.settings.ddcl_weight * competitive)
