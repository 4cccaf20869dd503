"""Changes named by nucleotide and by amino acid."""

import re

import numpy as np

from varclass.genome.changes import events_of, key_ends, key_names, key_starts
from varclass.genome.events import Genomes
from varclass.genome.proteins import Translator
from varclass.genome.reference import Reference

_CODON = re.compile(r"(.*):\D(\d+)\D")


class ChangeNamer:
    def __init__(self, reference: Reference) -> None:
        self._reference, self._translator = reference, Translator(reference)
        self._codons = {gene.name: gene.sites().reshape(-1, 3) for gene in reference.genes}

    def __call__(self, keys: np.ndarray) -> dict[int, tuple[str, str]]:
        """Both names for each key of one genome or haplotype. Changes that share a codon are translated together."""
        translated = self._translator(Genomes.of([events_of(keys)]))
        starts, ends = key_starts(keys), key_ends(keys)
        acids: list[list[str]] = [[] for _ in keys]
        for name in f"{translated.deletions[0]},{translated.substitutions[0]}".split(","):
            if match := _CODON.fullmatch(name):
                sites = self._codons[match[1]][int(match[2]) - 1]
                for index in set(np.searchsorted(starts, sites, side="right").tolist()) - {0}:
                    if ends[index - 1] > sites.min():
                        acids[index - 1].append(name)
        names = key_names(keys, self._reference.sequence)
        return {key: (name, ",".join(own)) for key, name, own in zip(keys.tolist(), names, acids, strict=True)}
