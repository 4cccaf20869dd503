"""Classifying and explaining with whichever kind of model was given."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from varclass.core.settings import DeviceName
from varclass.errors import VarclassError
from varclass.io.fasta import Record
from varclass.io.results import Result
from varclass.models.model_file import ModelFile
from varclass.parallel import map_batches

if TYPE_CHECKING:
    from varclass.models.explanation import Explanation

Item = TypeVar("Item")
BatchClassifier = Callable[[Sequence[Record]], list[Result]]


def genome_classifier(
    model: ModelFile, device: DeviceName, min_confidence: float, qc: Mapping[str, float]
) -> BatchClassifier:
    if model.kind == "text":
        raise VarclassError(f"{model.id}: is a text model; use `varclass text predict`")
    if model.kind == "kmer":
        from varclass.dense.kmers import KmerClassifier

        return KmerClassifier(model, device, min_confidence)
    from varclass.lineage.classifier import LineageClassifier
    from varclass.lineage.model import LineageModel

    return LineageClassifier(LineageModel(model, device), min_confidence, qc)


def reference_text(model: ModelFile) -> str | None:
    return model.document["scheme"]["reference"]["sequence"] if "scheme" in model.document else None


def explain_genomes(
    model: ModelFile, records: Iterable[Record], name: str | None, source: str, min_confidence: float
) -> Iterator["Explanation"]:
    chosen = _named(records, lambda record: record.name, name, source)
    if model.kind == "kmer":
        from varclass.dense.kmers import KmerClassifier

        return map(KmerClassifier(model, "cpu", min_confidence).explain, chosen)
    from varclass.lineage.classifier import LineageClassifier
    from varclass.lineage.explainer import LineageExplainer
    from varclass.lineage.model import LineageModel

    classifier = LineageClassifier(LineageModel(model), min_confidence, {})
    return starmap(LineageExplainer(classifier.model), map_batches(classifier.with_events, chosen, 1))


def explain_texts(model: ModelFile, tables: Sequence[Path], name: str | None, source: str) -> Iterator["Explanation"]:
    from varclass.dense.text import TextClassifier, read_texts

    texts = (text for table in tables for text in read_texts(table, None))
    return map(TextClassifier(model, "cpu").explain, _named(texts, str, name, source))


def _named(items: Iterable[Item], name_of: Callable[[Item], str], name: str | None, source: str) -> Iterator[Item]:
    found = False
    for item in items:
        header = name_of(item)
        if name is None or name in (header, header.partition(" ")[0], *header.split("|")):
            found = True
            yield item
    if not found:
        raise VarclassError(
            f"{source}: has no record" + (f" named {name!r}; give its whole header" if name else "; add one")
        )
