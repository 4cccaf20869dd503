"""A new model tried on its own definitions and genomes: averages hide a lineage that is always wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from varclass.defaults import MIN_CONFIDENCE
from varclass.genome.events import LabelledGenome
from varclass.genome.lineages import UNASSIGNED
from varclass.io.results import Result
from varclass.lineage.classifier import LineageClassifier
from varclass.lineage.model import LineageModel
from varclass.lineage.scheme.scheme import Scheme
from varclass.lineage.train.founders import barcode_genomes, founder_genomes

_LEAST_GENOMES = 5  # of a lineage, for "most of them" to mean anything

Findings = dict[str, Any]  # how many lineages were `checked`, and what was `found`, by lineage


def audit(
    model: LineageModel, barcodes: Mapping[str, np.ndarray], genomes: Sequence[LabelledGenome]
) -> dict[str, Findings]:
    """`barcodes` has each one's keys. `models.summary.AUDITS` says what the checks are."""
    classifier, scheme = LineageClassifier(model, MIN_CONFIDENCE, {}), model.scheme
    results = list(classifier.classify_events([genome.events for genome in genomes]))
    return {
        "founders": _not_themselves(founder_genomes(scheme), classifier, flags_count=True),
        "barcodes": _not_themselves(barcode_genomes(scheme, barcodes), classifier, flags_count=False),
        "reverted": _reverted_sites(results),
        "renamed": _renamed_lineages(scheme, genomes, results),
    }


def _not_themselves(genomes: Mapping[str, np.ndarray], classifier: LineageClassifier, flags_count: bool) -> Findings:
    found = {}
    for name, result in zip(genomes, classifier.classify_events(list(genomes.values())), strict=True):
        if result.lineage != name:
            found[name] = f"called {result.lineage}"
        elif flags_count and result.findings:
            found[name] = f"flagged {result.flags}"
    return {"checked": len(genomes), "found": found}


def _reverted_sites(results: Sequence[Result]) -> Findings:
    groups = _large_groups((one.lineage, one.reversions) for one in results if one.lineage != UNASSIGNED)
    found = {}
    for lineage, cells in groups.items():
        counts = Counter(site for cell in cells if cell for site in cell.split(","))
        if sites := [f"{site} in {count} of {len(cells)}" for site, count in counts.items() if 2 * count > len(cells)]:
            found[lineage] = ", ".join(sites)
    return {"checked": len(groups), "found": found}


def _renamed_lineages(scheme: Scheme, genomes: Sequence[LabelledGenome], results: Sequence[Result]) -> Findings:
    """A call that was designated after its label counts as what it would have been named then."""
    groups = _large_groups(
        (genome.label, then)
        for genome, result in zip(genomes, results, strict=True)
        if (then := scheme.hierarchy.name_as_of(result.lineage, genome.label, genome.as_of, scheme.designated))
    )
    found = {}
    for label, calls in groups.items():
        others = Counter(call for call in calls if call != label)
        if 2 * others.total() > len(calls):
            found[label] = f"{others.total()} of {len(calls)}, most often {others.most_common(1)[0][0]}"
    return {"checked": len(groups), "found": found}


def _large_groups(pairs: Iterator[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for lineage, value in pairs:
        groups[lineage].append(value)
    return {lineage: values for lineage, values in sorted(groups.items()) if len(values) >= _LEAST_GENOMES}
