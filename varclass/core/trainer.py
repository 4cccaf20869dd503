"""The one training loop, for every task."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from varclass.core import monitor
from varclass.core.device import choose_device, mixed_precision
from varclass.core.growth import Growth
from varclass.core.network import Network, States
from varclass.core.settings import Architecture, TrainingSettings
from varclass.core.snapshot import Snapshot
from varclass.core.task import Batch, Task
from varclass.errors import VarclassError

_RAMP_STEPS = 50
_ADVERSARIAL_RAMP_STEPS = 400
_DECAY_SHARE = 0.3
_GRADIENT_LIMIT = 1.0
_CHECKS_PER_CHECKPOINT = 10
_GPU_BATCH_THREADS = 8
_PROTOTYPE_PARAMETERS = ("prototypes", "log_temperature", "log_reach", "readout", "offset")


def new_network(architecture: Architecture, settings: TrainingSettings) -> Network:
    return Network(architecture, [[architecture.head_dim] * (settings.growth.fixed_heads or 1)], settings.seed)


class Trainer:
    def __init__(self, network: Network, settings: TrainingSettings) -> None:
        self.settings = settings
        self.device = choose_device(settings.device)
        self.network = network.to(self.device)
        self.growth = Growth(self.network, settings.growth, settings.seed)
        self.step = 0
        self.trace: list[dict[str, Any]] = []
        self._optimiser = self._new_optimiser()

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
        trainer = cls(Network.restore(checkpoint), settings)
        trainer.growth.resume(checkpoint.description["growth"], checkpoint.part("growth."))
        trainer.step, trainer.trace = checkpoint.description["step"], list(checkpoint.description["trace"])
        for name, parameter in trainer.network.named_parameters():
            if moments := checkpoint.part(f"optimiser.{name}."):
                trainer._optimiser.state[parameter] = {
                    key: torch.tensor(array, device=trainer.device) for key, array in moments.items()
                }
        return trainer

    def snapshot(self, with_optimiser: bool = False) -> Snapshot:
        growth, growth_arrays = self.growth.snapshot()
        arrays = {f"network.{name}": array for name, array in self.network.arrays().items()}
        arrays |= {f"growth.{name}": array for name, array in growth_arrays.items()}
        if with_optimiser:
            for name, parameter in self.network.named_parameters():
                for key, moment in self._optimiser.state.get(parameter, {}).items():
                    arrays[f"optimiser.{name}.{key}"] = moment.cpu().numpy().copy()
        description = {
            "network": self.network.describe(),
            "parameters": sum(parameter.numel() for parameter in self.network.parameters()),
            "growth": growth,
            "stopped_by": self.growth.stopped_by,
            "settings": asdict(self.settings),
            "step": self.step,
            "trace": list(self.trace),
        }
        return Snapshot(description, arrays)

    def run(
        self,
        task: Task,
        on_check: Callable[[dict[str, Any]], None] | None = None,
        on_checkpoint: Callable[[Snapshot], None] | None = None,
    ) -> None:
        """Train to `settings.steps`. `on_check` gets each new row of the trace, and `steps`."""
        interval = self.settings.growth.check_interval
        recent: list[torch.Tensor] = []
        for batch in self._batches(task):
            if self.step % interval == 0 and recent:
                # Checked before it is learnt from, the batch is a fair test of each head.
                self._check(task, batch, *torch.stack(recent).mean(0).tolist())
                recent.clear()
                if on_checkpoint and len(self.trace) % _CHECKS_PER_CHECKPOINT == 0:
                    on_checkpoint(self.snapshot(with_optimiser=True))
                if on_check:
                    on_check(self.trace[-1] | {"steps": self.settings.steps})
            recent.append(self._learn(task, batch))

    def _batches(self, task: Task) -> Iterator[Batch]:
        """Each step has a generator of its own, so neither threads nor a resumption change the batches."""

        def make(step: int) -> Batch:
            return task.batch(step, self.settings.batch_size, np.random.default_rng([self.settings.seed, step]))

        steps = range(self.step, self.settings.steps)
        if self.device.type == "cpu":
            yield from map(make, steps)
            return
        with ThreadPoolExecutor(_GPU_BATCH_THREADS) as pool:
            ahead = deque(pool.submit(make, step) for step in steps[: 2 * _GPU_BATCH_THREADS])
            for step in steps:
                if step + len(ahead) < steps.stop:
                    ahead.append(pool.submit(make, step + len(ahead)))
                yield ahead.popleft().result().to(self.device)

    def _learn(self, task: Task, batch: Batch) -> torch.Tensor:
        """One step. Returns its loss, error and L_q without waiting for the device."""
        settings = self.settings
        pace = min(1.0, (self.step + 1) / _RAMP_STEPS, (1 - self.step / settings.steps) / _DECAY_SHARE)
        for group in self._optimiser.param_groups:
            group["lr"] = group["full_rate"] * pace
        embedded = self.network.embed(batch.tokens)
        if settings.adversarial:
            embedded = embedded + self._worst_nudge(task, batch, embedded.detach().requires_grad_())
        with mixed_precision(self.device):
            states = self.network(batch.tokens, embedded=embedded)
        loss, error = task.score(self.network, states, batch)
        competitive = monitor.competitive_loss(self.network, states)
        self._optimiser.zero_grad()
        (loss + settings.ddcl_weight * competitive).backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _GRADIENT_LIMIT)
        self._optimiser.step()
        self.step += 1
        return torch.stack([loss, error, competitive]).detach()

    def _worst_nudge(self, task: Task, batch: Batch, embedded: torch.Tensor) -> torch.Tensor:
        """The small change to each sequence's embeddings that raises its loss most: learning it curbs overfitting."""
        loss = task.score(self.network, self.network(batch.tokens, embedded=embedded), batch).loss
        (gradient,) = torch.autograd.grad(loss, embedded)
        # At full strength from the start, it would drown the signal before any was learnt.
        size = self.settings.adversarial * min(self.step / _ADVERSARIAL_RAMP_STEPS, 1) ** 2
        typical = embedded.detach().norm(dim=-1)[batch.tokens.mask].mean()
        return size * typical * gradient / (gradient.norm(dim=(1, 2), keepdim=True) + 1e-20)

    @torch.no_grad()
    def _check(self, task: Task, batch: Batch, loss: float, error: float, competitive: float) -> None:
        states = self.network(batch.tokens)
        heads = monitor.measure_heads(self.growth, states)
        before = self._free_energy(task, batch, states)
        if self.growth.check(self.step, task, batch, states, error):
            previous = self._optimiser.state
            self._optimiser = self._new_optimiser()
            self._optimiser.state.update({one: previous[one] for one in self.network.parameters() if one in previous})
            after = self._free_energy(task, batch, self.network(batch.tokens))
            self.growth.state.events[-1] |= {"free_energy_before": before, "free_energy_after": after}
        signal = max(layer.signal for layer in self.growth.state.layers)
        self.trace.append(
            {
                "step": self.step,
                "loss": round(loss, 5),
                "error": round(error, 5),
                "free_energy": round(loss + self.settings.ddcl_weight * competitive, 5),
                "signal": round(signal, 5),
                "threshold": self.growth.threshold,
                "heads": heads,
            }
        )

    def _free_energy(self, task: Task, batch: Batch, states: States) -> float:
        """The task's loss plus the weighted DDCL loss: the quantity that training descends."""
        competitive = monitor.competitive_loss(self.network, states)
        return float(task.score(self.network, states, batch).loss + self.settings.ddcl_weight * competitive)

    def _new_optimiser(self) -> torch.optim.AdamW:
        """Prototypes and readouts learn at a rate of their own, and don't decay."""
        settings = self.settings
        encoder: list[torch.Tensor] = []
        prototypes: list[torch.Tensor] = []
        for name, parameter in self.network.named_parameters():
            (prototypes if name.endswith(_PROTOTYPE_PARAMETERS) else encoder).append(parameter)
        groups = [
            {"params": encoder, "full_rate": settings.learning_rate, "weight_decay": settings.weight_decay},
            {"params": prototypes, "full_rate": settings.prototype_rate, "weight_decay": 0.0},
        ]
        return torch.optim.AdamW(groups, fused=True)
