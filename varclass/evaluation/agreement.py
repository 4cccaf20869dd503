"""How one lineage name stands to another: a call against its label, or a new call against an old one."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from varclass.genome.lineages import UNASSIGNED, Hierarchy
from varclass.lineage.model import KIND, scheme_of
from varclass.models.model_file import ModelFile

OUTCOMES = ("exact", "coarser", "wrong", "no_call", "newer")


class Judged(NamedTuple):
    label: str
    call: str  # as it would have been named when the label was made
    outcome: str
    confidence: float


class Change(NamedTuple):
    name: str
    old_lineage: str
    new_lineage: str
    change: str


class Referee:
    def __init__(self, model: ModelFile) -> None:
        if model.kind == KIND:
            scheme = scheme_of(model)
            self.hierarchy, self._designated = scheme.hierarchy, scheme.designated
        else:
            self.hierarchy, self._designated = Hierarchy.of(dict.fromkeys(model.document["labels"])), {}

    def judge(self, call: str, confidence: float, label: str, as_of: str) -> Judged:
        """A label can't know a lineage that was named after it, so such a call stands for its ancestor of that time."""
        label = self.hierarchy.spelling(label)
        if call == UNASSIGNED:
            return Judged(label, call, "no_call", confidence)
        then = self.hierarchy.name_as_of(call, label, as_of, self._designated)
        if then is None:
            return Judged(label, call, "newer", confidence)
        outcome = "exact" if then == label else "coarser" if self.hierarchy.descends(label, [then]) else "wrong"
        return Judged(label, then, outcome, confidence)

    def compare(self, old: Iterable[tuple[str, str]], new: Iterable[tuple[str, str]]) -> Iterator[Change]:
        """Pair two runs' (name, lineage) rows. Records that share a name are paired in order."""
        before = dict(_numbered(old))
        for key, lineage in _numbered(new):
            previous = before.pop(key, None)
            yield Change(
                key[0], previous or "", lineage, "added" if previous is None else self._change(previous, lineage)
            )
        yield from (Change(name, lineage, "", "removed") for (name, _), lineage in before.items())

    def _change(self, old: str, new: str) -> str:
        old, new = (UNASSIGNED if name in ("", UNASSIGNED) else self.hierarchy.spelling(name) for name in (old, new))
        if old == new:
            return "same"
        if UNASSIGNED in (old, new):
            return "now_called" if old == UNASSIGNED else "now_unassigned"
        if self.hierarchy.descends(new, [old]):
            return "refined"
        return "coarser" if self.hierarchy.descends(old, [new]) else "different"


def _numbered(rows: Iterable[tuple[str, str]]) -> Iterator[tuple[tuple[str, int], str]]:
    seen: Counter[str] = Counter()
    for name, lineage in rows:
        seen[name] += 1
        yield (name, seen[name]), lineage
