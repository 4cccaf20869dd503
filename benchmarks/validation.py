"""The validation sets: calling their genomes, and judging calls with the shared scorer."""

import csv
import importlib.util
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from shared_data import read_tsv

from varclass.defaults import MIN_CONFIDENCE
from varclass.io.fasta import read_fasta
from varclass.io.results import Result
from varclass.lineage.classifier import LineageClassifier
from varclass.lineage.doubts import no_doubts
from varclass.lineage.model import LineageModel, Scored
from varclass.lineage.readout import plain_scores

SETS = {
    name or "clean": f"validation-{name}".rstrip("-") for name in ("", "dropout", "backfill", "contamination", "spike")
}
PAIRS = {name: f"validation-{name}" for name in ("mixture", "recombinant")}

Row = dict[str, str]


class Called(NamedTuple):
    label: Row
    result: Result
    events: np.ndarray


class ConstantVotes(LineageModel):
    """The same haplotypes, priors and rules, with one vote for every change and no doubts: all but the network."""

    def __init__(self, model: LineageModel) -> None:
        super().__init__(model.file)
        self.temperature = 1.0

    def score(self, genomes: Any) -> Scored:
        scored, tiles = super().score(genomes), self.scheme.tiles
        scores = plain_scores(scored.observed, self.scheme.tree, tiles)
        return scored._replace(scores=scores, doubts=no_doubts(len(genomes), tiles))


@cache
def scorer(shared: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location("score", shared / "bench" / "score.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def labels_of(shared: Path, part: str) -> list[Row]:
    return read_tsv(shared / "data" / "sars-cov-2" / part / "metadata.tsv")


def call_set(model: LineageModel, shared: Path, part: str) -> Iterator[Called]:
    classifier = LineageClassifier(model, MIN_CONFIDENCE, {})
    labels = {row["strain"]: row for row in labels_of(shared, part)}
    records = read_fasta([shared / "data" / "sars-cov-2" / part / "sequences.fasta.xz"])
    while batch := list(islice(records, 64)):
        yield from (Called(labels[result.name], result, events) for result, events in classifier.with_events(batch))


def outcome(shared: Path, called: Called, column: str = "pango_lineage") -> str:
    return scorer(shared).outcome(called.result.lineage, called.label[column], called.label["labelled_as_of"])


def score_calls(shared: Path, calls: Sequence[Called], keep: Callable[[Row], bool] = lambda _: True) -> dict[str, Any]:
    fields = ("name", "lineage", "confidence", "flags", "components", "breakpoint")
    rows = [{name: getattr(one.result, name) for name in fields} for one in calls]
    return score_rows(shared, rows, [one.label for one in calls if keep(one.label)])


def score_rows(shared: Path, rows: Sequence[dict[str, Any]], labels: Sequence[Row]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as work:
        for name, table in (("metadata.tsv", labels), ("calls.tsv", rows)):
            with (Path(work) / name).open("w", newline="") as handle:
                writer = csv.DictWriter(handle, list(table[0]), delimiter="\t")
                writer.writeheader()
                writer.writerows(table)
        return scorer(shared).score(Path(work), Path(work) / "calls.tsv")


def exact_and_wrong(shares: dict[str, float]) -> str:
    return f"{100 * shares['exact']:.1f} / {100 * shares['wrong']:.1f}"
