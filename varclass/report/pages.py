"""Rendering self-contained HTML. Every value is escaped, and the page may load nothing."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from varclass import __version__
from varclass.genome.reference import Reference
from varclass.io.files import open_output
from varclass.models.explanation import Explanation
from varclass.report import charts

_TEMPLATES = Environment(
    loader=PackageLoader("varclass.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"charts": charts, "version": __version__}
_TEMPLATES.filters |= {
    "percent": lambda share, digits=1: "–" if share is None else f"{share:.{digits}%}",
    "signed": lambda number: f"{number:+.1f}".replace("-", "−"),
    "spaced": lambda items: items.replace(",", ", "),
    "short": lambda text, size: text if len(text) <= size else text[: size - 1] + "…",
}


def write_page(path: Path | None, template: str, reference: Reference | None, **values: Any) -> None:
    genes = charts.gene_map(reference) if reference else []
    with open_output(path) as handle:
        handle.writelines(_TEMPLATES.get_template(template).generate(reference=reference, genes=genes, **values))


def write_explanations(path: Path | None, explanations: Iterable[Explanation], reference: Reference | None) -> None:
    write_page(path, "explanations.html", reference, explanations=explanations)
