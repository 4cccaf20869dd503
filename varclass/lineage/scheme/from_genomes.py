"""Labelled genomes: the haplotypes and frequencies that they teach."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from varclass.genome.changes import key_starts, keys_of, with_changes
from varclass.genome.events import AMBIGUOUS, END, KIND, MISSING, START, Genomes, LabelledGenome
from varclass.lineage.scheme.draft import Draft, Haplotype
from varclass.lineage.scheme.placing import Placement, place
from varclass.lineage.scheme.scheme import LineageFacts

MIN_RECURRENCE = 2  # genomes that must share a change before it makes a haplotype


def add_unknown_lineages(draft: Draft, genomes: Sequence[LabelledGenome]) -> None:
    """A lineage that only labels name starts from the consensus of its genomes."""
    groups = defaultdict(list)
    for genome in genomes:
        if genome.label not in draft.facts:
            groups[genome.label].append(genome.events)
    for label in sorted(groups, key=lambda name: (len(list(draft.pango.ancestors(name))) if draft.pango else 0, name)):
        members = Genomes.of(groups[label])
        keys, carriers = np.unique(keys_of(members.events, draft.masked), return_counts=True)
        readers = len(members) - _count_unread(members.events, key_starts(keys))
        parent = draft.known_parent(label)
        haplotype = Haplotype(keys[2 * carriers > readers], label)
        if parent:
            haplotype.parent, haplotype.clade = draft.facts[parent].founder, draft.founder(parent).clade
        draft.found(label, parent, LineageFacts(draft.append(haplotype)))


def _count_unread(events: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """How many of the events leave each site missing or ambiguous."""
    unread = events[np.isin(events[:, KIND], (AMBIGUOUS, MISSING))]
    begun, ended = (np.sort(unread[:, edge]).searchsorted(sites, "right") for edge in (START, END))
    return begun - ended


def learn_from(draft: Draft, genomes: Sequence[LabelledGenome]) -> list[int]:
    """Add the genomes' haplotypes, frequencies and dates to the draft. Returns the haplotype of each genome."""
    if not genomes:
        return []
    _learn_haplotypes(draft, list(place(draft.finish(), genomes)))
    placements = list(place(draft.finish(), genomes))
    _count_genomes(draft, genomes, placements)
    _settle_unknown_sites(draft, placements)
    _correct_founders(draft)
    _correct_lineages(draft, placements)
    return [one.haplotype for one in placements]


def _learn_haplotypes(draft: Draft, placements: Sequence[Placement]) -> None:
    """Add the haplotypes that recur among the genomes, each below the known one that its genomes are nearest."""
    groups = defaultdict(list)
    for placement in placements:
        groups[placement.haplotype].append(placement.differences)
    pending = sorted(groups.items())
    while pending:
        base, members = pending.pop()
        counts = Counter(difference for member in members for difference in member)
        while counts:
            count, commonest = max((count, difference) for difference, count in counts.items())
            if count < MIN_RECURRENCE:
                break
            sharing = [member for member in members if commonest in member]
            members = [member for member in members if commonest not in member]
            counts -= Counter(difference for member in sharing for difference in member)
            shared = frozenset.intersection(*sharing)
            pending.append((_add_child(draft, base, shared), [member - shared for member in sharing]))


def _add_child(draft: Draft, base: int, differences: frozenset[int]) -> int:
    parent, signed = draft.haplotypes[base], np.array(sorted(differences))
    keys = with_changes(np.setdiff1d(parent.keys, -signed), signed[signed > 0])
    twin = draft.twin(keys)
    if twin is not None and draft.haplotypes[twin].lineage == parent.lineage:
        return twin
    return draft.append(Haplotype(keys, parent.lineage, base, parent.clade, learnt=True))


def _count_genomes(draft: Draft, genomes: Sequence[LabelledGenome], placements: Sequence[Placement]) -> None:
    """Add each genome to the count of its haplotype, and its date to its lineage's."""
    for genome, placement in zip(genomes, placements, strict=True):
        draft.haplotypes[placement.haplotype].count += 1
        if len(genome.date) >= len("YYYY-MM"):
            lineage = draft.haplotypes[placement.haplotype].lineage
            facts = draft.facts[lineage]
            first_seen = min(facts.first_seen or genome.date, genome.date)
            draft.facts[lineage] = replace(facts, first_seen=first_seen, dated_genomes=facts.dated_genomes + 1)


def _settle_unknown_sites(draft: Draft, placements: Sequence[Placement]) -> None:
    """A change is known to be the lineage's once most of the genomes that read its site have it, and at least two."""
    seen: Counter[tuple[str, int]] = Counter()
    absent: Counter[tuple[str, int]] = Counter()
    for placement in placements:
        lineage = draft.haplotypes[placement.haplotype].lineage
        seen.update((lineage, key) for key in placement.unknown_seen)
        absent.update((lineage, key) for key in placement.unknown_absent)
    for (lineage, key), count in seen.items():
        if count >= MIN_RECURRENCE and count > absent[lineage, key]:
            draft.unknown[lineage] = draft.unknown[lineage][draft.unknown[lineage] != key]


def _correct_lineages(draft: Draft, placements: Sequence[Placement]) -> None:
    """A published haplotype goes to the lineage that most of its genomes belong to, unless it is a founder."""
    votes: dict[int, Counter[str]] = defaultdict(Counter)
    for placement in placements:
        votes[placement.nearest][draft.haplotypes[placement.haplotype].lineage] += 1
    for index, lineages in votes.items():
        haplotype, ((commonest, count),) = draft.haplotypes[index], lineages.most_common(1)
        is_fixed = haplotype.learnt or index == draft.facts[haplotype.lineage].founder
        if not is_fixed and count > max(lineages[haplotype.lineage], haplotype.count):
            draft.rename(index, commonest)


def _correct_founders(draft: Draft) -> None:
    """A barcode can describe one branch of its lineage. Where most genomes lack all its changes, they define it."""
    counted = defaultdict(list)
    for index, haplotype in enumerate(draft.haplotypes):
        if haplotype.count:
            counted[haplotype.lineage].append((index, haplotype))
    for lineage, members in counted.items():
        if (parent := draft.known_parent(lineage)) is None:
            continue
        inherited = draft.founder(parent).keys
        defining = np.setxor1d(draft.founder(lineage).keys, inherited)
        differences = {index: np.setxor1d(one.keys, inherited) for index, one in members}
        lacking = [
            (index, one)
            for index, one in members
            if len(differences[index]) and not np.isin(defining, differences[index]).any()
        ]
        if 2 * sum(one.count for _, one in lacking) > max(sum(one.count for _, one in members), 2 * MIN_RECURRENCE):
            simplest = min((index for index, _ in lacking), key=lambda index: len(differences[index]))
            draft.facts[lineage] = replace(draft.facts[lineage], founder=simplest)
