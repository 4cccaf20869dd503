"""The folder that a lab files for a run."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from varclass.io.files import checksum, display_name, open_output
from varclass.io.result_formats import as_spreadsheet_text, write_csv, write_results
from varclass.io.sample_sheet import SampleSheet
from varclass.lineage.classifier import LineageClassifier
from varclass.lineage.explainer import LineageExplainer
from varclass.models.age import staleness
from varclass.models.summary import summarise
from varclass.report import charts, relatedness
from varclass.report.exports import fhir_bundle, multiqc_table
from varclass.report.pages import write_page
from varclass.report.relatedness import Relatedness
from varclass.report.run import Alert, Specimen, find_alerts

_PAGES_FOR_ALL = 400  # in a larger run, only flagged samples get a page
_SARS_COV_2_LENGTH = 29_903


@dataclass(frozen=True)
class Letterhead:
    lab: str
    notice: str
    files: Sequence[Path]  # every input, for its checksum


def write_report(
    folder: Path,
    specimens: Sequence[Specimen],
    sheet: SampleSheet | None,
    classifier: LineageClassifier,
    letterhead: Letterhead,
) -> list[Alert]:
    model, issued = classifier.model, datetime.now(UTC).replace(microsecond=0)
    scheme, results = model.scheme, [one.result for one in specimens]
    for name, form in (
        ("results.tsv", "tsv"),
        ("results.csv", "csv"),
        ("results.json", "json"),
        ("lineage_report.csv", "pangolin"),
    ):
        write_results(results, folder / name, form)
    is_sars_cov_2 = len(scheme.reference) == _SARS_COV_2_LENGTH
    bundle = fhir_bundle(specimens, issued.isoformat(), letterhead.lab, letterhead.notice, is_sars_cov_2)
    for name, document in (("varclass_mqc.json", multiqc_table(specimens)), ("fhir_bundle.json", bundle)):
        (folder / name).write_text(json.dumps(document) + "\n")
    related = Relatedness(specimens, scheme.tree.masked)
    tree = related.tree()
    layout = tree and charts.tree_layout(tree, width=560, row=13)
    _write_relatedness(folder, related, tree)
    alerts = list(find_alerts(specimens, sheet, scheme))
    alerted = {alert.number for alert in alerts}
    paged = [one for one in specimens if len(specimens) <= _PAGES_FOR_ALL or one.result.flags or one.number in alerted]
    explain = LineageExplainer(model)
    write_page(
        folder / "report.html",
        "report.html",
        scheme.reference,
        specimens=specimens,
        statuses=Counter(one.result.qc_status for one in specimens if not one.sample.control),
        controls=sum(bool(one.sample.control) for one in specimens),
        alerts=alerts,
        related=related,
        limits=relatedness,
        layout=layout,
        paged={one.number for one in paged},
        pages=((one, explain(one.result, one.events)) for one in paged),
        letterhead=letterhead,
        issued=f"{issued:%Y-%m-%d %H:%M} UTC",
        model=summarise(model.file),
        staleness=staleness(model.file),
        min_confidence=classifier.min_confidence,
        qc=classifier.qc,
        versions={name: version(name) for name in ("numpy", "numba", "scikit-bio", "pysam")},
        checksums=[
            (display_name(path).rpartition("/")[2], checksum(path) if path.is_file() else "a stream")
            for path in letterhead.files
        ],
        **_shares([one for one in specimens if one.is_called and not one.sample.control], classifier),
    )
    return alerts


def _shares(called: Sequence[Specimen], classifier: LineageClassifier) -> dict[str, Any]:
    groups = charts.lineage_groups([one.result.lineage for one in called], classifier.model.scheme.hierarchy)
    unit, periods = charts.shares_over_time([(one.sample.date, groups[one.result.lineage]) for one in called])
    return {
        "shares": Counter(groups[one.result.lineage] for one in called).most_common(),
        "unit": unit,
        "periods": periods,
    }


def _write_relatedness(folder: Path, related: Relatedness, tree: Any) -> None:
    names = [one.sample.id for one in related.tips]
    with open_output(folder / "snp_distances.csv") as handle:
        cells = list(map(as_spreadsheet_text, names))
        write_csv(
            handle,
            ["sample", *cells],
            ([cell, *row] for cell, row in zip(cells, related.distances.tolist(), strict=True)),
        )
    with open_output(folder / "tree.nwk") as handle:
        if tree:
            for tip in tree.tips():
                tip.name = names[int(tip.name)]
            tree.write(handle)
