"""Lineage names and their hierarchy."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

UNASSIGNED = "Unassigned"
NO_PARENT = -1


@dataclass(frozen=True)
class PangoNames:
    """Pango's alias key. A string expands a prefix; a list marks a recombinant and names its parents."""

    aliases: Mapping[str, str | list[str]]

    @cached_property
    def _short(self) -> dict[str, str]:
        return {full: alias for alias, full in self.aliases.items() if full and isinstance(full, str)}

    def ancestors(self, name: str) -> Iterator[str]:
        """From the parent up to A, B or a recombinant."""
        prefix, *numbers = name.split(".")
        full = self.aliases.get(prefix)
        path = [*(full.split(".") if full and isinstance(full, str) else [prefix]), *numbers]
        for length in range(len(path) - 1, 0, -1):
            cut = next((cut for cut in range(length - 1, 1, -1) if ".".join(path[:cut]) in self._short), None)
            yield ".".join(path[:length] if cut is None else [self._short[".".join(path[:cut])], *path[cut:length]])

    def recombinant_parents(self, name: str) -> list[str]:
        parents = self.aliases.get(name)
        return [parent.rstrip("*") for parent in parents] if isinstance(parents, list) else []


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Lineages, numbered depth first."""

    names: list[str]
    parents: np.ndarray
    pango: PangoNames | None = field(default=None)

    @classmethod
    def of(cls, parents: Mapping[str, str | None], pango: PangoNames | None = None) -> "Hierarchy":
        """With Pango's aliases the names give the hierarchy, and `parents` only lists them."""
        if pango:
            parents = {name: next((one for one in pango.ancestors(name) if one in parents), None) for name in parents}

        def path(name: str | None) -> list[str]:
            return [] if name is None or name not in parents else [*path(parents[name]), name]

        names = sorted(parents, key=path)
        numbers = {name: number for number, name in enumerate(names)}
        return cls(names, np.array([numbers.get(parents[name] or "", NO_PARENT) for name in names], np.int32), pango)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    @cached_property
    def _by_folded_name(self) -> dict[str, str]:
        return {name.casefold(): name for name in self.names}

    def spelling(self, name: str) -> str:
        """The name as the scheme writes it, whatever its letter case."""
        return name if name in self.numbers else self._by_folded_name.get(name.casefold(), name)

    def ancestry(self, name: str) -> list[str]:
        """The lineage, then its ancestors up to the root. Pango names need not be known ones."""
        if self.pango:
            return [name, *self.pango.ancestors(name)]
        line, number = [name], self.numbers.get(name, NO_PARENT)
        while number != NO_PARENT and (number := self.parents[number]) != NO_PARENT:
            line.append(self.names[number])
        return line

    def name_as_of(self, name: str, label: str, day: str, designated: Mapping[str, str]) -> str | None:
        """The name or its nearest ancestor that a label of that day could know. A later recombinant has none."""
        known = (one for one in self.ancestry(name) if one == label or not day or designated.get(one, "") <= day)
        return next(known, None)

    def descends(self, name: str, ancestors: Iterable[str]) -> bool:
        """Whether the lineage is one of these, or a descendant of one."""
        return not set(ancestors).isdisjoint(self.ancestry(name))

    def subtree(self, lineage: int) -> np.ndarray:
        """Which lineages are this one or its descendants. They are numbered depth first, so they form a run."""
        numbers = np.arange(len(self.names))
        return (numbers >= lineage) & (numbers < self.subtree_ends[lineage])

    @cached_property
    def subtree_ends(self) -> np.ndarray:
        """For each lineage, the number after its last descendant's."""
        ends = list(range(1, len(self.names) + 1))
        for lineage, parent in reversed(list(enumerate(self.parents.tolist()))):
            if parent != NO_PARENT:
                ends[parent] = max(ends[parent], ends[lineage])
        return np.array(ends)

    @cached_property
    def roots(self) -> np.ndarray:
        """Each lineage's."""
        return np.maximum.accumulate(np.where(self.parents == NO_PARENT, np.arange(len(self.names)), 0))
