"""A network with its optimiser, and one step of learning. No step waits for the device."""

import copy

import numpy as np
import torch
from torch import Tensor

from varclass.core.device import mixed_precision
from varclass.core.network import Network, States
from varclass.core.settings import TrainingSettings
from varclass.core.snapshot import Snapshot
from varclass.core.task import Batch, Task

_ADVERSARIAL_RAMP_STEPS = 400
_GRADIENT_LIMIT = 1.0
_AVERAGED_STEPS = 30
_PROTOTYPE_PARAMETERS = ("prototypes", "log_temperature", "log_reach", "readout", "offset")


class Learner:
    def __init__(self, network: Network, settings: TrainingSettings) -> None:
        self.network, self._settings = network, settings
        self.optimiser = self._new_optimiser()

    def learn(self, task: Task, batch: Batch, step: int, pace: float) -> Tensor:
        """One step, at `pace` times the full learning rates. Returns its loss, error and L_q."""
        settings = self._settings
        for group in self.optimiser.param_groups:
            group["lr"] = group["full_rate"] * pace
        embedded = self.network.embed(batch.tokens)
        if settings.adversarial:
            # At full strength from the start, it would drown the signal before any was learnt.
            size = settings.adversarial * min(step / _ADVERSARIAL_RAMP_STEPS, 1) ** 2
            embedded = embedded + size * self._worst_nudge(task, batch, embedded.detach().requires_grad_())
        states, competitive = self._forward(batch, embedded)
        loss, error = task.score(self.network, states, batch)
        self.optimiser.zero_grad()
        (loss + settings.ddcl_weight * competitive).backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _GRADIENT_LIMIT)
        self.optimiser.step()
        self._update_averages()
        return torch.stack([loss, error, competitive]).detach()

    def averaged_network(self) -> Network:
        """With each weight's recent mean. At a full learning rate, a single step's weights are too noisy to judge."""
        averaged = copy.deepcopy(self.network)
        for own, copied in zip(self.network.parameters(), averaged.parameters(), strict=True):
            copied.data.copy_(self.optimiser.state.get(own, {}).get("average", own.data))
        return averaged

    def follow_reshaping(self) -> None:
        """After a birth or a pruning. The parameters that remain keep their moments."""
        previous, self.optimiser = self.optimiser.state, self._new_optimiser()
        self.optimiser.state.update({one: previous[one] for one in self.network.parameters() if one in previous})

    def moments(self) -> dict[str, np.ndarray]:
        return {
            f"optimiser.{name}.{key}": moment.cpu().numpy().copy()
            for name, parameter in self.network.named_parameters()
            for key, moment in self.optimiser.state.get(parameter, {}).items()
        }

    def restore_moments(self, checkpoint: Snapshot) -> None:
        for name, parameter in self.network.named_parameters():
            if moments := checkpoint.part(f"optimiser.{name}."):
                self.optimiser.state[parameter] = {
                    key: torch.tensor(array, device=parameter.device) for key, array in moments.items()
                }

    def _update_averages(self) -> None:
        """They are kept among the optimiser's moments, and so follow those through births and checkpoints."""
        for parameter, moments in self.optimiser.state.items():
            if "average" in moments:
                moments["average"].lerp_(parameter.data, 1 / _AVERAGED_STEPS)
            else:
                moments["average"] = parameter.data.clone()

    def _forward(self, batch: Batch, embedded: Tensor) -> tuple[States, Tensor]:
        with mixed_precision(self.network.device):
            return self.network.quick(batch.tokens, embedded)

    def _worst_nudge(self, task: Task, batch: Batch, embedded: Tensor) -> Tensor:
        """The change to each sequence's embeddings, the size of one token's, that raises its loss most.

        Learning against a part of it curbs overfitting.
        """
        loss, mask = task.score(self.network, self._forward(batch, embedded)[0], batch).loss, batch.tokens.mask
        (gradient,) = torch.autograd.grad(loss, embedded)
        typical = (embedded.detach().norm(dim=-1) * mask).sum() / mask.sum()
        return typical * gradient / (gradient.norm(dim=(1, 2), keepdim=True) + 1e-20)

    def _new_optimiser(self) -> torch.optim.AdamW:
        """Prototypes and readouts learn at a rate of their own, and don't decay."""
        settings = self._settings
        encoder: list[Tensor] = []
        prototypes: list[Tensor] = []
        for name, parameter in self.network.named_parameters():
            (prototypes if name.endswith(_PROTOTYPE_PARAMETERS) else encoder).append(parameter)
        groups = [
            {"params": encoder, "full_rate": settings.learning_rate, "weight_decay": settings.weight_decay},
            {"params": prototypes, "full_rate": settings.prototype_rate, "weight_decay": 0.0},
        ]
        return torch.optim.AdamW(groups, fused=True)
