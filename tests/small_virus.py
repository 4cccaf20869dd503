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
from varclass.lineage.doubts import no_doubts
from varclass.lineage.model import Scored
from varclass.lineage.neighbours import find_neighbours
from varclass.lineage.readout import observe, plain_scores
from varclass.lineage.scheme.draft import Draft, Haplotype
from varclass.lineage.scheme.scheme import LineageFacts

TEXT = random_bases(12_000, seed=3)
REFERENCE, TILES = Reference("simulated", bases.encode(TEXT)), 24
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


def tile_of(site):
    return site * TILES // len(TEXT)


def doubts(genomes=1, reference=(), foreign=(), none_of_these=0.0):
    """As if a network were sure that the tiles at these sites hold the reference's bases, or another genome's."""
    made = no_doubts(genomes, TILES)._replace(foreign=np.zeros((genomes, TILES), np.float32))
    made.false[:, list(map(tile_of, [*reference, *foreign]))] = 1
    made.foreign[:, list(map(tile_of, foreign))] = 1
    made.none_of_these[:] = none_of_these
    return made


class EqualVotes:
    """Stands in for a `LineageModel`, with the same vote for every change, and only the doubts that it is given."""

    temperature, file = 1.0, SimpleNamespace(id="equal-votes", format=2, document={"real_genomes": 1})

    def __init__(self, scheme, **doubted):
        self.scheme, self.doubted = scheme, doubted

    def score(self, genomes):
        observed, scheme = observe(genomes, self.scheme.tree), self.scheme
        neighbours, scores = find_neighbours(observed, scheme), plain_scores(observed, scheme.tree, scheme.tiles)
        return Scored(observed, neighbours, None, None, scores, doubts(len(genomes), **self.doubted))


def classifier(draft=None, doubted=None, **qc):
    return LineageClassifier(EqualVotes((draft or new_draft()).finish(), **doubted or {}), 0.7, qc)


def classify(*sequences, **options):
    return classifier(**options)([Record("genome", one.encode()) for one in sequences])


def events_of(text):
    return np.array(classifier().aligner([text.encode()]).genomes[0])
