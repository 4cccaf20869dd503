"""Explanations from the haplotype readout. Scores are linear in the votes, so a margin splits exactly."""

from functools import lru_cache

import numpy as np

from varclass.genome.change_names import ChangeNamer
from varclass.genome.changes import keys_of
from varclass.genome.events import Genomes
from varclass.genome.lineages import NO_PARENT, UNASSIGNED
from varclass.io.results import Result
from varclass.lineage.flags.regions import Region
from varclass.lineage.model import LineageModel
from varclass.lineage.readout import ABSENT, FALSE, LEAST_OUTPUTS, PENALTY, SEEN, UNKNOWN, VOTE
from varclass.lineage.scheme.scheme import PENALTIES_PER_TILE, contrast
from varclass.models.explanation import (
    Change,
    Explanation,
    Margin,
    SuspectRegion,
    head_ids,
    part,
    strongest_first,
    view_heads,
)

# How a defining change is reported, by its token's state: one that the lineage lost is found by being absent.
_GAINED = {SEEN: "found", ABSENT: "reverted", UNKNOWN: "not_covered"}
_LOST = {SEEN: "reverted", ABSENT: "found", UNKNOWN: "not_covered"}


class LineageExplainer:
    def __init__(self, model: LineageModel) -> None:
        self.model, self.namer = model, ChangeNamer(model.scheme.reference)
        self.haplotype_names = lru_cache(1024)(self._name_haplotype)

    def _name_haplotype(self, haplotype: int) -> dict[int, tuple[str, str]]:
        return self.namer(self.model.scheme.tree.keys[self.model.scheme.tokens_of(haplotype)])

    def defining(self, lineage: int) -> list[tuple[int, bool, str, str]]:
        """Each defining change's token, whether it was gained rather than lost, and its two names."""
        scheme = self.model.scheme
        gained, lost = scheme.defining(lineage)
        own = self.haplotype_names(scheme.facts[lineage].founder)
        changes = [(token, True, *own[scheme.tree.keys[token]]) for token in gained.tolist()]
        if len(lost):
            inherited = self.haplotype_names(scheme.facts[scheme.hierarchy.parents[lineage]].founder)
            changes += [(token, False, *inherited[scheme.tree.keys[token]]) for token in lost.tolist()]
        return [
            (token, gain, name if gain else f"loss of {name}", acids) for token, gain, name, acids in sorted(changes)
        ]

    def __call__(self, result: Result, events: np.ndarray) -> Explanation:
        call = (result.name, result.model, result.lineage, result.confidence, result.note)
        explained = result.best_lineage if result.lineage == UNASSIGNED else result.lineage
        if not explained:
            return Explanation(*call)
        scheme, genome = self.model.scheme, _Genome(self, events)
        lineage, lineages = scheme.hierarchy.numbers[explained], scheme.haplotypes.lineages
        own = genome.best(lineages == lineage, scheme.facts[lineage].founder)
        margins = []
        # A descendant agrees with the call, so it is no rival.
        if (outside := ~scheme.hierarchy.subtree(lineage)[lineages]).any():
            margins.append(genome.margin("runner_up", own, genome.best(outside, 0)))
        if (parent := scheme.hierarchy.parents[lineage]) != NO_PARENT:
            margins.append(genome.margin("parent", own, genome.best(lineages == parent, scheme.facts[parent].founder)))
        defining = [
            Change(name, acids, (_GAINED if gained else _LOST)[genome.states[token]])
            for token, gained, name, acids in self.defining(lineage)
        ]
        listed = set(result.private_mutations.split(","))
        private = [Change(name, acids, "private") for name, acids in genome.names.values() if name in listed]
        regions = [genome.suspicion(Region.parse(one)) for one in result.suspect_regions.split(",") if one]
        return Explanation(*call, explained, margins, genome.heads, defining, private, regions)


class _Genome:
    """One genome's pass through the model, with each head's outputs kept apart."""

    def __init__(self, explainer: LineageExplainer, events: np.ndarray) -> None:
        self._explainer, model = explainer, explainer.model
        observed, _, encoded, outputs, scores, _ = model.score(Genomes.of([events]))
        trace, tree, tiles = model.network(*encoded.network_inputs), model.scheme.tree, model.scheme.tiles
        self.states, self._scores = observed.states[:, 0], scores[:, 0] / model.temperature
        self.names = explainer.namer(keys_of(events, np.zeros_like(tree.masked)))
        # Where the heads' sum was held at its floor of zero, none of them counts.
        self._outputs = model.network.votes(trace)[0] * (outputs[0] > LEAST_OUTPUTS) / np.float64(model.temperature)
        known = observed.tokens >= 0
        self._places = dict(zip(observed.tokens[known].tolist(), encoded.places[known].tolist(), strict=True))
        named = {place: self.names[tree.keys[token]] for token, place in self._places.items() if place >= tiles}
        bins = encoded.positions[0].astype(np.int64)
        self.heads = view_heads(trace, encoded.mask[0], head_ids(model.file.document["core"]), named, bins)

    def best(self, among: np.ndarray, otherwise: int) -> int:
        return int(np.where(among, self._scores, -np.inf).argmax()) if among.any() else otherwise

    def suspicion(self, region: Region) -> SuspectRegion:
        """Each head's share in the log odds of a false base, in the region's most suspect tile."""
        model = self._explainer.model
        first, last = ((site - 1) * model.scheme.tiles // len(model.scheme.reference) for site in region[1:])
        by_tile = self._outputs[:, first : last + 1, FALSE] * model.temperature
        by_head = by_tile[:, by_tile.sum(0).argmax()]
        return SuspectRegion(*region, by_head.tolist(), float(by_head.sum()))

    def margin(self, against: str, own: int, rival: int) -> Margin:
        model = self._explainer.model
        scheme, tree = model.scheme, model.scheme.tree
        votes, absent = [], []
        signs = contrast(tree, own, rival)
        for haplotype, sign in ((own, 1), (rival, -1)):
            for token in np.flatnonzero(signs == sign).tolist():
                if self.states[token] == SEEN:
                    votes.append(
                        part(*self.names[tree.keys[token]], sign * self._outputs[:, self._places[token], VOTE])
                    )
                elif self.states[token] == ABSENT:
                    tile, penalty = divmod(tree.slots[token], PENALTIES_PER_TILE)
                    names = self._explainer.haplotype_names(haplotype)[tree.keys[token]]
                    absent.append(part(*names, -sign * self._outputs[:, tile, PENALTY + penalty]))
        return Margin(
            against,
            scheme.hierarchy.names[tree.lineages[rival]],
            float(self._scores[own] - self._scores[rival]),
            strongest_first(votes),
            strongest_first(absent),
            float(tree.log_priors[own] - tree.log_priors[rival]) / model.temperature,
        )
