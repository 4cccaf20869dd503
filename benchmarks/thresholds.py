"""Chooses the thresholds of varclass/lineage/thresholds.py, on genomes of the training set that a model hasn't seen.

In turn, each is the candidate that:
  sure             is the lowest that flags at most 0.8% of clean genomes and 4% of backfilled ones
  spliced          is the highest with 95% of spliced pairs flagged `recombinant`
  suspect          is the highest with 81% of false sites in the regions, on backfill and on contamination
  unknown_odds     is the lowest with at most 2.5% of spliced pairs given a lineage that is neither parent nor
                   above one, at a confidence of 0.9
  seen_per_absent  is the strictest whose cost is within 0.2 points of the least: 1 for a call that isn't exact and 2
                   more if it is wrong, on clean genomes and on damaged ones. The default --min-confidence strikes
                   the same balance.
"""

from functools import cache
from pathlib import Path

import numpy as np
from false_bases import region_figures, share_with
from shared_data import ROOT, argument_parser
from tuning import DAMAGE, damaged_copies, outcomes, spliced_pairs, tuning_split

from varclass.core.settings import TrainingSettings
from varclass.defaults import MIN_CONFIDENCE
from varclass.evaluation.agreement import Referee
from varclass.io.results import Result
from varclass.lineage.classifier import LineageClassifier
from varclass.lineage.model import LineageModel
from varclass.lineage.thresholds import CHOSEN, Thresholds
from varclass.lineage.tokens import TokenSettings
from varclass.lineage.train.train import train_lineages
from varclass.models.job import Job
from varclass.models.model_file import read_model, write_model

PROBABILITIES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
ODDS = (0.1, 0.2, 0.5, 1.0)
RATIOS = (0.0, 0.5, 1.0)  # any more would refute a lineage that most of its own changes speak for


def choose(shared: Path, work: Path) -> Thresholds:
    draft, training, genomes = tuning_split(shared, work)
    if not (path := work / "tuning.varclass").exists():
        write_model(path, train_lineages(draft, training, Job(TrainingSettings(device="cpu")), TokenSettings()))
    model = LineageModel(read_model(path))
    referee, reference = Referee(model.file), model.scheme.reference
    sets = {kind: damaged_copies(genomes, kind, reference) for kind in DAMAGE}
    splices = spliced_pairs(genomes, reference)
    sets["spliced"] = [one.events for one in splices]

    @cache
    def results(kind: str, thresholds: Thresholds) -> list[Result]:
        return list(LineageClassifier(model, MIN_CONFIDENCE, {}, thresholds).classify_events(sets[kind]))

    def finds_false_sites(thresholds: Thresholds) -> bool:
        found = [
            region_figures(list(zip(sets["none"], sets[kind], strict=True)), results(kind, thresholds), len(reference))
            for kind in ("backfill", "contamination")
        ]
        print(thresholds, "false sites found, and genome covered:", np.round(found, 3).tolist())
        return min(share for share, _ in found) >= 0.81

    def is_quiet(thresholds: Thresholds) -> bool:
        clean, backfilled = (share_with("contamination", results(kind, thresholds)) for kind in ("none", "backfill"))
        print(thresholds, f"flagged: {clean:.2%} clean, {backfilled:.2%} backfilled")
        return clean <= 0.008 and backfilled <= 0.04

    def finds_recombinants(thresholds: Thresholds) -> bool:
        found = share_with("recombinant", results("spliced", thresholds))
        print(thresholds, f"recombinants flagged: {found:.2%}")
        return found >= 0.95

    def doubts_recombinants(thresholds: Thresholds) -> bool:
        astray = [
            result.confidence >= 0.9
            and {referee.judge(result.lineage, 1, one.label, one.as_of).outcome for one in parents}
            <= {"wrong", "newer"}
            for (_, parents), result in zip(splices, results("spliced", thresholds), strict=True)
        ]
        print(thresholds, f"recombinants given another lineage: {np.mean(astray):.2%}")
        return bool(np.mean(astray) <= 0.025)

    def cost(thresholds: Thresholds) -> float:
        shares = [outcomes(referee, genomes, results(kind, thresholds)) for kind in DAMAGE]
        clean, *others = (1 - one["exact"] + 2 * one["wrong"] for one in shares)
        print(thresholds, *(f"{one['exact']:.2%} / {one['wrong']:.2%}" for one in shares), sep="  ")
        return clean + float(np.mean(others))

    # Each keeps this value until it has had its turn.
    chosen = Thresholds(suspect=0.3, sure=0.5, spliced=0.1, seen_per_absent=1.0, unknown_odds=1.0)
    for name, values, is_enough in (
        ("sure", [one for one in PROBABILITIES if one >= chosen.suspect], is_quiet),
        ("spliced", PROBABILITIES[::-1], finds_recombinants),
        ("suspect", PROBABILITIES[::-1], finds_false_sites),
        ("unknown_odds", ODDS, doubts_recombinants),
    ):
        candidates = [chosen._replace(**{name: value}) for value in values]
        chosen = next(filter(is_enough, candidates), candidates[-1])
    costs = {ratio: cost(chosen._replace(seen_per_absent=ratio)) for ratio in RATIOS}
    return chosen._replace(seen_per_absent=max(one for one in RATIOS if costs[one] <= min(costs.values()) + 0.002))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--work", type=Path, default=ROOT / "results" / "thresholds", help="keeps the trained model")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    chosen = choose(arguments.shared, arguments.work)
    print(f"Chosen: {chosen}" + ("" if chosen == CHOSEN else f", but the code has {CHOSEN}"))


if __name__ == "__main__":
    main()
