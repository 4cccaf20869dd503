"""A lineage model from start to finish: read the sources, leave out what was asked, and train."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from varclass.errors import VarclassError
from varclass.fitting import Job
from varclass.genome.bases import decode
from varclass.genome.events import LabelledGenome
from varclass.io.labelled import LabelledRecords
from varclass.io.model_file import ModelFile
from varclass.viral.building import SchemeFiles, align_labelled, exclusion, start_draft, with_known_spelling
from varclass.viral.model import scheme_of
from varclass.viral.tokens import TokenSettings
from varclass.viral.training import train_lineages


@dataclass(frozen=True)
class Recipe:
    files: SchemeFiles
    labelled: LabelledRecords | None = None
    label: str | None = None
    excluded: Sequence[str] = ()
    exclude_recombinants: bool = False
    k: int | None = None
    start: ModelFile | None = None
    shards: Sequence[Path] = ()


def train_recipe(recipe: Recipe, job: Job) -> ModelFile:
    start = recipe.start
    scheme = scheme_of(start) if start else None
    tokens = TokenSettings(**start.document["tokens"]) if start else TokenSettings(recipe.k or TokenSettings.k)
    if recipe.k not in (None, tokens.k):
        raise VarclassError(
            f"--kmer-size {recipe.k}: the model given to --from has k = {tokens.k}; leave the option out"
        )
    draft, label = start_draft(
        recipe.files,
        recipe.label,
        scheme,
        start.document["label"] if start else None,
        bool(recipe.labelled or recipe.shards),
    )
    if recipe.files.barcodes and not draft.pango:
        job.on_message("Without --aliases, lineages that only the barcodes name get no place in the hierarchy")
    genomes: list[LabelledGenome] = []
    if recipe.labelled:
        genomes = list(align_labelled(recipe.labelled, draft.reference))
        job.on_message(f"{recipe.labelled.summary()}; {len(genomes):,} aligned")
        if not genomes:
            raise VarclassError(f"{recipe.labelled.source}: no labelled genome matches the reference; check the virus")
    if recipe.shards:
        from varclass.io.shards import read_shard

        reference = decode(draft.reference.sequence)
        genomes += (genome for path in recipe.shards for genome in read_shard(path, reference))
    genomes = with_known_spelling(genomes, draft)
    if recipe.excluded:
        is_excluded = exclusion(
            draft, recipe.excluded, {genome.label for genome in genomes}, recipe.exclude_recombinants
        )
        draft, genomes = draft.without(is_excluded), [genome for genome in genomes if not is_excluded(genome.label)]
    return train_lineages(draft, genomes, job, tokens, start, label)
