"""The Python API: `varclass.load()` and what it returns."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias, get_args

import pandas as pd
from Bio.SeqRecord import SeqRecord

from varclass.core.settings import DeviceName
from varclass.defaults import MIN_DEPTH
from varclass.dispatch import explain_genomes, genome_classifier, reference_text
from varclass.errors import VarclassError
from varclass.io.fasta import Record
from varclass.io.inputs import read_genomes
from varclass.io.result_formats import NUMBER_COLUMNS
from varclass.io.results import COLUMNS, cells_of
from varclass.models.explanation import Explanation
from varclass.models.model_file import ModelFile
from varclass.parallel import map_batches

Genome: TypeAlias = str | os.PathLike[str] | SeqRecord
_FASTA_TEXT = re.compile(r">|[A-Za-z\s-]{256}")  # a header, or more letters than a file's name can have


class Classifier:
    """A model ready for use. Make one with `varclass.load`."""

    def __init__(self, model: ModelFile, min_confidence: float, device: DeviceName) -> None:
        if not 0 <= min_confidence <= 1:
            raise VarclassError(f"min_confidence={min_confidence}: give a probability from 0 to 1")
        if device not in get_args(DeviceName):
            raise VarclassError(f"device={device!r}: choose from {', '.join(get_args(DeviceName))}")
        self._model, self._min_confidence = model, min_confidence
        self._classify = genome_classifier(model, device, min_confidence, {})

    def predict(self, genomes: Genome | Iterable[Genome], *, threads: int | None = None) -> pd.DataFrame:
        """One row a record, with the columns of `varclass predict`. Genomes are paths or Biopython records."""
        if threads is not None and threads < 1:
            raise VarclassError(f"threads={threads}: give 1 or more, or None for all")
        rows = list(map(cells_of, map_batches(self._classify, self._records(genomes), threads)))
        return pd.DataFrame(rows, columns=list(COLUMNS)).astype(dict.fromkeys(NUMBER_COLUMNS, float))

    def explain(self, genomes: Genome | Iterable[Genome], *, name: str | None = None) -> Explanation:
        """Why one genome got its call. Among several, `name` picks it."""
        source = str(genomes) if isinstance(genomes, str | os.PathLike) else "the input"
        explanations = explain_genomes(self._model, self._records(genomes), name, source, self._min_confidence)
        first = next(explanations)
        if next(explanations, None):
            raise VarclassError(f"{source}: has several such records; pick one by a name of its own")
        return first

    def _records(self, genomes: Genome | Iterable[Genome]) -> Iterator[Record]:
        for genome in [genomes] if isinstance(genomes, str | os.PathLike | SeqRecord) else genomes:
            if isinstance(genome, SeqRecord):
                # Read from FASTA, a record's description is its whole header.
                header = genome.description if genome.description.split()[:1] == [genome.id] else genome.id
                yield Record(header or "", bytes(genome.seq) if genome.seq and genome.seq.defined else b"")
            elif not isinstance(genome, str | os.PathLike) or _FASTA_TEXT.match(os.fspath(genome)):
                raise VarclassError(f"{genome!r:.40}: is not a path; give a file's path, or Biopython records")
            else:
                yield from read_genomes([Path(genome)], reference_text(self._model), (), MIN_DEPTH)
