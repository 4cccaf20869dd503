"""Numbers for the charts that the templates draw as SVG."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple

from varclass.genome.events import END, KIND, MISSING, START
from varclass.genome.lineages import Hierarchy
from varclass.genome.reference import Reference
from varclass.models.explanation import Part
from varclass.report.run import Specimen

WIDTH = 1000  # of every chart along the genome
OTHER = "other"
_GROUPS = 9
_MOST_WEEKS, _MOST_MONTHS = 30, 48
_DATE_LENGTHS = {"week": len("YYYY-MM-DD"), "month": len("YYYY-MM"), "year": len("YYYY")}  # of a period's name


class Span(NamedTuple):
    name: str
    x: float
    width: float


def gene_map(reference: Reference) -> list[Span]:
    scale = WIDTH / len(reference)
    return sorted(
        (Span(gene.name, gene.span[0] * scale, (gene.span[1] - gene.span[0]) * scale) for gene in reference.genes),
        key=lambda span: -span.width,
    )


def step_path(values: Sequence[float], height: float) -> str:
    """The outline of a bar chart whose tallest bar is `height`."""
    top = max(max(values), 1e-9)
    steps = "".join(
        f"V{height * (1 - value / top):.0f}H{WIDTH * (index + 1) / len(values):.0f}"
        for index, value in enumerate(values)
    )
    return f"M0 {height}{steps}V{height}Z"


def largest_first(parts: Sequence[Part]) -> list[Part]:
    return sorted(parts, key=lambda part: -abs(part.total))


def dropout_path(specimen: Specimen, length: int) -> str:
    """Strokes along y = 0 for the unread stretches that are wide enough to see."""
    spans = specimen.events[specimen.events[:, KIND] == MISSING][:, [START, END]] * (WIDTH / length)
    return "".join(f"M{start:.0f} 0H{end:.0f}" for start, end in spans.tolist() if round(start) < round(end))


def lineage_groups(lineages: Sequence[str], hierarchy: Hierarchy) -> dict[str, str]:
    """Fold the rarest lineages into their parents until few enough are left to tell apart by colour."""
    group = {lineage: lineage for lineage in lineages}
    sizes = Counter(lineages)
    while len(sizes.keys() - {OTHER}) > _GROUPS:
        rarest = min(sizes.keys() - {OTHER}, key=lambda name: (sizes[name], -len(hierarchy.ancestry(name)), name))
        parent = [*hierarchy.ancestry(rarest), OTHER][1]
        sizes[parent] += sizes.pop(rarest)
        group = {lineage: parent if name == rarest else name for lineage, name in group.items()}
    # A group that holds one lineage keeps that lineage's name.
    members = Counter(group.values())
    return {
        lineage: lineage if members[name] == 1 else name if name == OTHER else f"{name}*"
        for lineage, name in group.items()
    }


def shares_over_time(dated: Sequence[tuple[str, str]]) -> tuple[str, dict[str, Counter[str]]]:
    """Counts of (date, group) by week, month or year, with empty periods kept. A date too vague for it is left out."""
    days = sorted(_first_day(day) for day, _ in dated if len(day) >= len("YYYY-MM"))
    if not days:
        return "", {}
    span = (days[-1] - days[0]).days
    has_days = any(len(day) >= len("YYYY-MM-DD") for day, _ in dated)
    unit = "week" if has_days and span < 7 * _MOST_WEEKS else "month" if span < 30 * _MOST_MONTHS else "year"
    digits = _DATE_LENGTHS[unit]

    def period(day: date) -> str:
        return str(day - timedelta(days=day.weekday() if unit == "week" else 0))[:digits]

    periods: dict[str, Counter[str]] = {
        period(days[0] + timedelta(days=step)): Counter() for step in (*range(0, span, 7), span)
    }
    for day, group in dated:
        if len(day) >= max(digits, len("YYYY-MM")):
            periods[period(_first_day(day))][group] += 1
    return unit, periods


def _first_day(day_or_month: str) -> date:
    return date.fromisoformat(f"{day_or_month}-01"[: len("YYYY-MM-DD")])


def tree_layout(tree: Any, width: float, row: float) -> tuple[str, list[tuple[int, float, float]], float]:
    """The branches as one path, each tip's index and place, and the width of one SNP."""
    x, tips = {id(tree): 0.0}, list(tree.tips())
    for node in tree.preorder(include_self=False):
        x[id(node)] = x[id(node.parent)] + max(node.length or 0, 0)
    scale = width / max(*x.values(), 1)
    y = {id(tip): row * (index + 0.5) for index, tip in enumerate(tips)}
    path: list[str] = []
    for node in tree.postorder():
        if node.children:
            y[id(node)] = (y[id(node.children[0])] + y[id(node.children[-1])]) / 2
            path += (
                f"M{scale * x[id(node)]:.1f} {y[id(node)]:.1f}V{y[id(child)]:.1f}H{scale * x[id(child)]:.1f}"
                for child in node.children
            )
    return "".join(path), [(int(tip.name), scale * x[id(tip)], y[id(tip)]) for tip in tips], scale
