"""Names that Pango has withdrawn. Each stays in the hierarchy, but its haplotypes go to the name that replaces it."""

from collections.abc import Mapping
from dataclasses import replace

from varclass.genome.lineages import NO_PARENT, UNASSIGNED
from varclass.lineage.scheme.draft import Draft


def withdraw(draft: Draft, successors: Mapping[str, str]) -> None:
    """`successors` has every withdrawn name, with its redesignation or else nothing."""
    for name, facts in list(draft.facts.items()):
        if facts.replaced_by and name not in successors:  # it is in use again
            draft.facts[name] = replace(facts, replaced_by="")
            draft.rename(facts.founder, name)
    draft.successors = dict(successors)
    replacements = {name: current_name(draft, name) for name in draft.facts if name in successors}
    for name, replacement in replacements.items():
        if replacement not in draft.facts:
            draft.found(replacement, None, replace(draft.facts[name], replaced_by=""))
        draft.facts[name] = replace(draft.facts[name], replaced_by=replacement)
    apply_replacements(draft)


def apply_replacements(draft: Draft) -> None:
    """Also after a source has brought more haplotypes under a name that was withdrawn earlier."""
    for index, haplotype in enumerate(draft.haplotypes):
        if replacement := draft.facts[haplotype.lineage].replaced_by:
            draft.rename(index, replacement)


def current_name(draft: Draft, name: str) -> str:
    """The name itself, its redesignation, or its nearest ancestor that is still in use."""
    if name not in draft.successors:
        return draft.facts[name].replaced_by or name if name in draft.facts else name
    seen = [name]
    while (successor := draft.successors[seen[-1]]) and successor not in seen:
        if successor not in draft.successors:
            return successor
        seen.append(successor)
    above = list(draft.pango.ancestors(name)) if draft.pango else []
    haplotype = draft.facts[name].founder if name in draft.facts else NO_PARENT
    while haplotype != NO_PARENT:  # a recombinant has no ancestor by name
        above.append(draft.haplotypes[haplotype].lineage)
        haplotype = draft.haplotypes[haplotype].parent
    return next((one for one in above if one in draft.facts and one not in draft.successors), UNASSIGNED)
