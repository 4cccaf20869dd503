"""Where probabilities become findings. `benchmarks/thresholds.py` chooses these on genomes from the training set."""

from typing import NamedTuple

from varclass.models.model_file import ModelFile

_SIMULATED_DISCOUNT = 0.1  # a judgement, which that script doesn't choose


class Thresholds(NamedTuple):
    suspect: float = 0.1  # the probability of a false base from which a tile is suspect
    sure: float = 0.6  # the one from which it raises a flag, and excuses a lineage's absent change
    spliced: float = 0.02  # the probability of none of these from which a splice is a recombinant, and not contaminated
    seen_per_absent: float = 0.5  # a lineage needs more of its own changes seen than this for each that is absent
    unknown_odds: float = 0.5  # scales the odds of none of these, which is commoner in training than in a lab

    def suited_to(self, model: ModelFile) -> "Thresholds":
        if model.format == 1:
            # Its network doesn't say which bases are false, so backfill would refute true lineages. None is refuted.
            return self._replace(seen_per_absent=-1)
        if not model.document["real_genomes"]:
            # A network that has met only simulated genomes takes real ones' diversity for an unknown lineage.
            return self._replace(unknown_odds=self.unknown_odds * _SIMULATED_DISCOUNT)
        return self


CHOSEN = Thresholds()
