"""A made-up virus with every change in plain sight, and a model without weights: tests of rules need no training."""

from types import SimpleNamespace

import numpy as np
from conftest import random_bases

from varclass.genome import bases
from varclass.genome.lineages import NO_PARENT
from varclass.genome.qc import QcRules
from varclass.genome.reference import Reference
from varclass.io.fasta import Record
from varclass.lineage.classifier import LineageClassifier
from varclass.lineage.readout import observe, plain_scores
from varclass.lineage.scheme.draft import Draft, Haplotype
from varclass.lineage.scheme.scheme import LineageFacts

TEXT = random_bases(12_000, seed=3)
REFERENCE = Reference("simulated", bases.encode(TEXT))
# Each lineage's parent, and the 0-based sites at which it differs from the reference.
LINEAGES = {
    "A": (None, []),
    "A.1": ("A", [500, 1500, 2500]),
    "A.1.1": ("A.1", [500, 1500, 2500, 3500]),
    "A.1.2": ("A.1", [500, 1500, 4500]),
    "A.2": ("A", list(range(100, 12_000, 1000))),
    "A.3": ("A", list(range(600, 12_000, 1000))),
    "A.4": ("A", [200, 205, 400, 2450, 3000, 5000, 6000, 7000, 8000, 9000, 10_000, 11_000]),
    "B": (None, [900, 1900]),
}


def sites_of(lineage):
    return set(LINEAGES[lineage][1])


def changed_base(site):
    return "CGTA"["ACGT".index(TEXT[site])]


def change_name(site):
    return f"{TEXT[site]}{site + 1}{changed_base(site)}"


def sequence(changed=(), unread=(), mixed=()):
    """The reference with changes at some sites, N at others, and a code for both bases at others."""
    letters = list(TEXT)
    for site in changed:
        letters[site] = changed_base(site)
    for site in unread:
        letters[site] = "N"
    for site in mixed:
        letters[site] = bases.LETTERS[bases.encode(TEXT[site] + changed_base(site)).sum()]
    return "".join(letters)


def keys(draft, sites):
    return draft.keys_from([bases.encode(sequence(sites))])[0]


def new_draft(**facts):
    draft = Draft(REFERENCE, QcRules(), None)
    for name, (parent, sites) in LINEAGES.items():
        haplotype = Haplotype(keys(draft, sites), name, draft.facts[parent].founder if parent else NO_PARENT)
        draft.found(name, parent, LineageFacts(draft.append(haplotype), **facts.get(name, {})))
    return draft


class EqualVotes:
    """Stands in for a `LineageModel`, with the same vote for every change."""

    temperature, file = 1.0, SimpleNamespace(id="equal-votes")

    def __init__(self, scheme):
        self.scheme = scheme

    def score(self, genomes):
        observed = observe(genomes, self.scheme.tree)
        return SimpleNamespace(observed=observed, scores=plain_scores(observed, self.scheme.tree, self.scheme.tiles))


def classifier(**qc):
    return LineageClassifier(EqualVotes(new_draft().finish()), 0.7, qc)


def classify(*sequences, **qc):
    return classifier(**qc)([Record("genome", one.encode()) for one in sequences])


def events_of(text):
    return np.array(classifier().aligner([text.encode()]).genomes[0])
