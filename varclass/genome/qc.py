"""Quality control by Nextclade's rules: each scores 0 when all is well, and 100 when it is bad."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from varclass.errors import VarclassError

_WARN, _FAIL = 30, 100
_LISTED = 5  # frame shifts or stops that a note names


class Measures(NamedTuple):
    coverage: float
    missing: int
    ambiguous: int
    private: int
    labelled: int  # those of the private changes that are typical of another clade
    reversions: int
    clusters: int
    frame_shifts: str
    stops: str


class Finding(NamedTuple):
    """One reason to look twice at a record."""

    status: str  # "warn" or "fail"
    flag: str
    note: str  # a sentence


@dataclass(frozen=True)
class QcRules:
    """A limit is the value at which its rule fails, and 0 turns the rule off."""

    min_coverage: float = 0.7
    missing_typical: float = 0
    missing_limit: float = 0
    ambiguous_limit: float = 0
    private_typical: float = 0
    private_limit: float = 0
    reversion_weight: float = 1
    labelled_weight: float = 1
    cluster_window: int = 100
    cluster_size: int = 6  # a cluster has more private substitutions than this in one window
    cluster_score: float = 0
    frame_shift_score: float = 0
    stop_score: float = 0
    novel_changes: float = 0  # this many unexplained changes raise the `novel` flag
    known_frame_shifts: tuple[str, ...] = ()  # as GENE:FIRST_CODON
    known_stops: tuple[str, ...] = ()  # as GENE:CODON

    @classmethod
    def from_nextclade(cls, qc: Mapping[str, Any]) -> "QcRules":
        on = {name: rule for name, rule in qc.items() if isinstance(rule, dict) and rule.get("enabled")}
        missing, private, clusters = (on.get(name, {}) for name in ("missingData", "privateMutations", "snpClusters"))
        shifts, stops = on.get("frameShifts", {}), on.get("stopCodons", {})
        return cls(
            missing_typical=missing.get("scoreBias", 0),
            missing_limit=missing.get("scoreBias", 0) + missing.get("missingDataThreshold", 0),
            ambiguous_limit=on.get("mixedSites", {}).get("mixedSitesThreshold", 0),
            private_typical=private.get("typical", 0),
            private_limit=private.get("typical", 0) + private.get("cutoff", 0),
            reversion_weight=private.get("weightReversionSubstitutions", 1),
            labelled_weight=private.get("weightLabeledSubstitutions", 1),
            cluster_window=clusters.get("windowSize", cls.cluster_window),
            cluster_size=clusters.get("clusterCutOff", cls.cluster_size),
            cluster_score=clusters.get("scoreWeight", 0),
            frame_shift_score=shifts.get("scoreWeight", 75) if shifts else 0,
            stop_score=stops.get("scoreWeight", 75) if stops else 0,
            known_frame_shifts=tuple(
                sorted(
                    {
                        f"{one['cdsName']}:{one['codonRange']['begin'] + 1}"
                        for one in shifts.get("ignoredFrameShifts", [])
                    }
                )
            ),
            known_stops=tuple(f"{one['cdsName']}:{one['codon'] + 1}" for one in stops.get("ignoredStopCodons", [])),
        )

    @staticmethod
    def with_places(known: tuple[str, ...], cells: Iterable[str]) -> tuple[str, ...]:
        """Known frame shifts or stops, with those of these result cells added."""
        return tuple(sorted({*known, *(_place(one) for cell in cells if cell for one in cell.split(","))}))

    def overridden(self, settings: Mapping[str, float]) -> "QcRules":
        kinds = {one.name: one.type for one in fields(self) if one.type in (int, float)}
        for name, value in settings.items():
            if name not in kinds:
                raise VarclassError(f"--qc {name}: no such threshold; choose from {', '.join(kinds)}")
            if not 0 <= value < 1e9:
                raise VarclassError(f"--qc {name}={value}: give a number of 0 or more")
        typed: dict[str, Any] = {name: int(value) if kinds[name] is int else value for name, value in settings.items()}
        return replace(self, **typed)

    @property
    def private_warning(self) -> float:
        return self.private_typical + (self.private_limit - self.private_typical) * _WARN / _FAIL

    @cached_property
    def _known_frame_shifts(self) -> frozenset[str]:
        return frozenset(self.known_frame_shifts)

    @cached_property
    def _known_stops(self) -> frozenset[str]:
        return frozenset(self.known_stops)

    def judge(self, genome: Measures) -> Iterator[Finding]:
        """The rules that a genome breaks."""
        score = (
            _FAIL
            if genome.coverage < self.min_coverage
            else _rising(genome.missing, self.missing_typical, self.missing_limit)
        )
        if score >= _WARN:
            yield _finding(score, "low_coverage", f"Only {genome.coverage:.1%} of the genome was read.")
        if (score := _rising(genome.ambiguous, 0, self.ambiguous_limit)) >= _WARN:
            yield _finding(score, "ambiguous_sites", f"{genome.ambiguous} sites have ambiguity codes.")
        weighted = (
            genome.private + (self.labelled_weight - 1) * genome.labelled + self.reversion_weight * genome.reversions
        )
        if (score := _rising(weighted, self.private_typical, self.private_limit)) >= _WARN:
            counts = f"private changes: {genome.private}, reversions: {genome.reversions}"
            yield _finding(score, "private_mutations", f"It is far from its nearest haplotype ({counts}).")
        if (score := genome.clusters * self.cluster_score) >= _WARN:
            yield _finding(score, "snp_cluster", "Private substitutions are clustered, as sequencing errors often are.")
        if genome.frame_shifts:
            new = [one for one in genome.frame_shifts.split(",") if _place(one) not in self._known_frame_shifts]
            if (score := len(new) * self.frame_shift_score) >= _WARN:
                yield _finding(score, "frame_shift", f"The reading frame shifts at {', '.join(new[:_LISTED])}.")
        if genome.stops:
            new = [one for one in genome.stops.split(",") if _place(one) not in self._known_stops]
            if (score := len(new) * self.stop_score) >= _WARN:
                yield _finding(score, "early_stop", f"A protein stops early at {', '.join(new[:_LISTED])}.")


@lru_cache(4096)
def _place(change: str) -> str:
    """GENE:CODON, from a frame shift such as `ORF8:119-122` or a stop such as `ORF8:Q27*`."""
    return re.sub(r":\D?(\d+)(-\d+|\*)?$", r":\1", change)


def _rising(value: float, typical: float, limit: float) -> float:
    return _FAIL * (value - typical) / max(limit - typical, 1e-9) if limit else 0


def _finding(score: float, flag: str, note: str) -> Finding:
    return Finding("fail" if score >= _FAIL else "warn", flag, note)
