"""Calls measured against labels: totals, each lineage's precision and recall, confusions, and calibration."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from varclass.evaluation.agreement import OUTCOMES, Judged
from varclass.io.files import open_output
from varclass.io.results import write_tsv

FORMAT_VERSION = 1
_BINS = 10


def write_evaluation(judged: Sequence[Judged], model: str, folder: Path) -> dict[str, Any]:
    """Write the four files, and return the summary."""
    counts = Counter(one.outcome for one in judged)
    summary: dict[str, Any] = {"format": FORMAT_VERSION, "model": model, "genomes": len(judged)}
    summary |= {outcome: counts[outcome] / len(judged) for outcome in OUTCOMES}
    called = sorted((one for one in judged if one.outcome in OUTCOMES[:3]), key=lambda one: one.confidence)
    confidences = np.array([one.confidence for one in called])
    true = np.array([one.outcome != "wrong" for one in called])
    bins = [part for part in np.array_split(np.arange(len(called)), _BINS) if len(part)]
    gaps = [abs((confidences - true)[part].sum()) for part in bins]
    summary["calibration_error"] = float(sum(gaps) / len(called)) if called else None
    summary["auroc"] = float(roc_auc_score(true, confidences)) if 0 < true.sum() < len(true) else None
    (folder / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
    _write_lineages(judged, folder / "lineages.tsv")
    confusions = Counter((one.label, one.call, one.outcome) for one in judged if one.outcome != "exact")
    with open_output(folder / "confusions.tsv") as handle:
        write_tsv(
            handle, ("label", "call", "outcome", "genomes"), ((*key, count) for key, count in confusions.most_common())
        )
    _plot_reliability(
        [confidences[part].mean() for part in bins], [true[part].mean() for part in bins], folder / "reliability.png"
    )
    return summary


def _write_lineages(judged: Sequence[Judged], path: Path) -> None:
    labels, calls = [one.label for one in judged], [one.call for one in judged]
    called = Counter(one.call for one in judged if one.outcome != "no_call")
    names = sorted({*labels, *called})
    precision, recall, _, support = precision_recall_fscore_support(labels, calls, labels=names, zero_division=0)
    rows = (
        (
            name,
            labelled,
            called[name],
            round(precise, 4) if called[name] else None,
            round(found, 4) if labelled else None,
        )
        for name, precise, found, labelled in zip(names, precision, recall, map(int, support), strict=True)
    )
    with open_output(path) as handle:
        write_tsv(handle, ("lineage", "labelled", "called", "precision", "recall"), rows)


def _plot_reliability(confidences: list[float], accuracies: list[float], path: Path) -> None:
    figure = Figure(figsize=(4.5, 4.5), layout="constrained")
    axes = figure.subplots()
    low = min([*confidences, *accuracies, 0.95]) - 0.01
    axes.plot([low, 1], [low, 1], "--", color="grey", label="perfect calibration")
    axes.plot(confidences, accuracies, "o-", label=f"{len(confidences)} bins of equal size")
    axes.set(xlabel="Mean confidence", ylabel="Share of calls that are exact or coarser", title="Reliability")
    axes.legend()
    figure.savefig(path, dpi=120)
