"""From the files and options that a user gives to a training: read the sources, and leave out what was asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from varclass.data.labelled import LabelledRecords
from varclass.errors import VarclassError
from varclass.genome.bases import decode
from varclass.genome.events import LabelledGenome
from varclass.lineage.model import scheme_of
from varclass.lineage.scheme.building import SchemeFiles, align_labelled, exclusion, start_draft, with_known_spelling
from varclass.lineage.tokens import TokenSettings
from varclass.lineage.train.train import train_lineages
from varclass.models.job import Job
from varclass.models.model_file import ModelFile


@dataclass(frozen=True)
class TrainingInputs:
    files: SchemeFiles
    labelled: LabelledRecords | None = None
    label: str | None = None
    excluded: Sequence[str] = ()
    exclude_recombinants: bool = False
    k: int | None = None
    start: ModelFile | None = None
    shards: Sequence[Path] = ()
    from_scratch: bool = False


def train_from_inputs(given: TrainingInputs, job: Job) -> ModelFile:
    start = given.start
    scheme = scheme_of(start) if start else None
    tokens = TokenSettings(**start.document["tokens"]) if start else TokenSettings(given.k or TokenSettings.k)
    if given.k not in (None, tokens.k):
        raise VarclassError(
            f"--kmer-size {given.k}: the model given to --from has k = {tokens.k}; leave the option out"
        )
    draft, label = start_draft(
        given.files,
        given.label,
        scheme,
        start.document["label"] if start else None,
        bool(given.labelled or given.shards),
    )
    if given.files.barcodes and not draft.pango:
        job.on_message("Without --aliases, lineages that only the barcodes name get no place in the hierarchy")
    genomes: list[LabelledGenome] = []
    if given.labelled:
        genomes = list(align_labelled(given.labelled, draft.reference))
        job.on_message(f"{given.labelled.summary()}; {len(genomes):,} aligned")
        if not genomes:
            raise VarclassError(f"{given.labelled.source}: no labelled genome matches the reference; check the virus")
    if given.shards:
        from varclass.io.token_shards import read_shard

        reference = decode(draft.reference.sequence)
        genomes += (genome for path in given.shards for genome in read_shard(path, reference))
    genomes = with_known_spelling(genomes, draft)
    if given.excluded:
        is_excluded = exclusion(draft, given.excluded, {genome.label for genome in genomes}, given.exclude_recombinants)
        draft, genomes = draft.without(is_excluded), [genome for genome in genomes if not is_excluded(genome.label)]
    return train_lineages(draft, genomes, job, tokens, start, label, given.from_scratch)
