"""How fast a training learns at each step, and when it ends."""

from dataclasses import dataclass

_RAMP_STEPS = 50
_DECAY_SHARE = 0.3  # of all the steps
_LEAST_PROGRESS = 0.002  # in held-out loss, from one measurement to the next
_LEAST_GAP, _GAP_SHARE = 150, 0.5  # between measurements: progress slows, so the gap grows with the steps taken


@dataclass
class Schedule:
    last_step: int
    measured_at: int = 0
    held_out_loss: float | None = None

    def pace(self, step: int) -> float:
        """The share of the full learning rate: it ramps up, holds, and falls to zero at the end."""
        return min(1.0, (step + 1) / _RAMP_STEPS, (1 - step / self.last_step) / _DECAY_SHARE)

    def wants_measurement(self, step: int) -> bool:
        is_ending = step >= int((1 - _DECAY_SHARE) * self.last_step)
        return not is_ending and step - self.measured_at >= max(_LEAST_GAP, _GAP_SHARE * self.measured_at)

    def observe(self, step: int, held_out_loss: float, may_end: bool) -> None:
        """Once the held-out loss has stopped falling, the learning rate starts its own fall."""
        has_stalled = self.held_out_loss is not None and held_out_loss > self.held_out_loss - _LEAST_PROGRESS
        if has_stalled and may_end:
            self.last_step = min(self.last_step, int(step / (1 - _DECAY_SHARE)))
        self.measured_at, self.held_out_loss = step, held_out_loss
