"""A sequencing run: each genome with its result and its row of the sample sheet, and what needs attention."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

import numpy as np

from varclass.errors import VarclassError
from varclass.genome.lineages import NO_PARENT, UNASSIGNED
from varclass.io.dates import last_day
from varclass.io.fasta import Record
from varclass.io.results import Result
from varclass.io.sample_sheet import Sample, SampleSheet
from varclass.lineage.classifier import LineageClassifier
from varclass.lineage.scheme.scheme import Scheme
from varclass.parallel import map_batches

MAX_GENOMES = 10_000
_NEGATIVE_COVERAGE, _POSITIVE_COVERAGE = 0.10, 0.83  # PHA4GE's suggestions
_EARLY = timedelta(days=120)
_DATED_GENOMES = 10  # fewer say little about when a lineage began
_URGENT_FLAGS = {"mixture": "Mixture", "contamination": "Contamination", "recombinant": "Recombinant", "novel": "Novel"}
_UNMATCHED = "It is in the sample sheet, but no record matches it."
_NOT_UTF8 = " Its id is not UTF-8 text: save the sheet as CSV UTF-8 or as .xlsx."
_HEADER_DATE = re.compile(r"\|(?P<month>(?:19|20)\d\d-(?:0[1-9]|1[0-2]))(?:-(?P<day>0[1-9]|[12]\d|3[01]))?(?=$|\||-XX)")
_AFTER_ANY_DATE = "9999"


@dataclass(frozen=True)
class Specimen:
    number: int  # from 1, in input order: the only name used in links and ids
    result: Result
    events: np.ndarray
    sample: Sample
    in_sheet: bool

    @property
    def is_called(self) -> bool:
        return self.result.lineage != UNASSIGNED


class Alert(NamedTuple):
    kind: str
    sample: str
    text: str
    number: int | None = None  # of the specimen, if there is one


def classify_run(
    classifier: LineageClassifier, records: Iterable[Record], sheet: SampleSheet | None, threads: int | None
) -> list[Specimen]:
    specimens = []
    for number, (result, events) in enumerate(
        islice(map_batches(classifier.with_events, records, threads), MAX_GENOMES + 1), start=1
    ):
        listed = sheet.find(result.name) if sheet else None
        sample = listed or Sample(result.name or f"record {number}")
        sample = sample._replace(date=sample.date or _date_in_header(result.name))
        specimens.append(Specimen(number, result, events, sample, listed is not None))
    if len(specimens) > MAX_GENOMES:
        raise VarclassError(f"a report takes at most {MAX_GENOMES:,} genomes; split the run, or use `varclass predict`")
    return specimens


def _date_in_header(header: str) -> str:
    """A GISAID header's date, or only its month if that has no such day."""
    found = _HEADER_DATE.search(header)
    if not found:
        return ""
    month, day = found["month"], found["day"]
    return f"{month}-{day}" if day and int(day) <= last_day(month).day else month


def first_known(scheme: Scheme) -> dict[str, tuple[str, str]]:
    """For each lineage: itself or its nearest ancestor with enough dated genomes, and the earliest of their dates."""
    names, parents = scheme.hierarchy.names, scheme.hierarchy.parents.tolist()
    counts, earliest = (
        [one.dated_genomes for one in scheme.facts],
        [one.first_seen or _AFTER_ANY_DATE for one in scheme.facts],
    )
    for lineage in reversed(range(len(names))):
        if (parent := parents[lineage]) != NO_PARENT:
            counts[parent] += counts[lineage]
            earliest[parent] = min(earliest[parent], earliest[lineage])
    known: dict[str, tuple[str, str]] = {}
    for lineage, name in enumerate(names):
        if counts[lineage] >= _DATED_GENOMES:
            known[name] = name, earliest[lineage]
        elif parents[lineage] != NO_PARENT and names[parents[lineage]] in known:
            known[name] = known[names[parents[lineage]]]
    return known


def find_alerts(specimens: Sequence[Specimen], sheet: SampleSheet | None, scheme: Scheme) -> Iterator[Alert]:
    """The most urgent kinds come first."""
    samples = [one for one in specimens if not one.sample.control]
    if samples and not any(one.is_called for one in samples):
        yield Alert("No calls", "All samples", "None got a lineage. Check that the model is for this virus.")
    for one in specimens:
        if failure := _control_failure(one, scheme):
            yield Alert("Failed control", one.sample.id, failure, one.number)
    found = Counter(one.sample.id for one in specimens if one.in_sheet)
    absent = [sample for sample in (sheet.samples.values() if sheet else ()) if sample.id not in found]
    yield from (
        Alert("Failed control", one.id, "The positive control has no sequence.")
        for one in absent
        if one.control == "positive"
    )
    for flag, kind in _URGENT_FLAGS.items():
        for one in specimens:
            if finding := one.result.finding(flag):
                yield Alert(kind, one.sample.id, finding.note, one.number)
    yield from _early_dates(specimens, scheme)
    yield from (
        Alert("No sequence", one.id, _UNMATCHED + (_NOT_UTF8 if "\\x" in one.id else ""))
        for one in absent
        if one.control != "positive"
    )
    for one in specimens if sheet else ():
        if not one.in_sheet:
            yield Alert(
                "Not in the sheet", one.sample.id, "No row of the sample sheet matches this record.", one.number
            )
        elif found[one.sample.id] > 1:
            yield Alert(
                "Repeated sample",
                one.sample.id,
                f"{found[one.sample.id]} records match this row of the sheet.",
                one.number,
            )


def _early_dates(specimens: Sequence[Specimen], scheme: Scheme) -> Iterator[Alert]:
    known = first_known(scheme)
    for one in specimens:
        if one.sample.date and one.result.lineage in known:
            lineage, first = known[one.result.lineage]
            if last_day(first) - last_day(one.sample.date) > _EARLY:
                text = f"It is dated {one.sample.date}, but the model's first genome of {lineage} is from {first}."
                yield Alert("Early date", one.sample.id, text, one.number)


def _control_failure(specimen: Specimen, scheme: Scheme) -> str:
    result, sample = specimen.result, specimen.sample
    if sample.control == "negative" and result.coverage >= _NEGATIVE_COVERAGE:
        return (
            f"The negative control is {result.coverage:.0%} covered, as {result.lineage}: the run may be contaminated."
        )
    if sample.control == "positive":
        if result.coverage < _POSITIVE_COVERAGE or not specimen.is_called:
            return f"The positive control covers {result.coverage:.0%} of the genome, and its call is {result.lineage}."
        if sample.expected and not scheme.hierarchy.descends(
            result.lineage, [scheme.hierarchy.spelling(sample.expected)]
        ):
            return f"The positive control is {result.lineage}, not {sample.expected}."
    return ""
