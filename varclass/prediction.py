"""Classifying genomes with whichever kind of model was given."""

from collections.abc import Callable, Mapping, Sequence

from varclass.core.settings import DeviceName
from varclass.errors import VarclassError
from varclass.io.fasta import Record
from varclass.io.model_file import ModelFile
from varclass.io.results import Result

BatchClassifier = Callable[[Sequence[Record]], list[Result]]


def genome_classifier(
    model: ModelFile, device: DeviceName, min_confidence: float, qc: Mapping[str, float]
) -> BatchClassifier:
    if model.kind == "text":
        raise VarclassError(f"{model.id}: is a text model; use `varclass text predict`")
    if model.kind == "kmer":
        from varclass.viral.plain_kmers import KmerClassifier

        return KmerClassifier(model, device, min_confidence)
    from varclass.viral.classifier import LineageClassifier
    from varclass.viral.model import LineageModel

    return LineageClassifier(LineageModel(model, device), min_confidence, qc)
