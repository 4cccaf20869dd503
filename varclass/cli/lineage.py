from typing import Annotated

import typer

from varclass.cli import options


def lineage(name: Annotated[str, typer.Argument(help="A lineage, such as XFG.")], model: options.Model = None) -> None:
    """Print a lineage's ancestry and defining mutations."""
    from varclass.lineage.explainer import LineageExplainer
    from varclass.lineage.model import LineageModel
    from varclass.models.store import open_model

    opened = LineageModel(open_model(model))
    scheme, hierarchy = opened.scheme, opened.scheme.hierarchy
    number = scheme.lineage_number(name)
    facts, ancestry = scheme.facts[number], hierarchy.ancestry(hierarchy.names[number])
    merged_into = hierarchy.names[scheme.haplotypes.lineages[facts.founder]]
    lines = {
        "lineage": ancestry[0],
        "ancestry": " > ".join(reversed(ancestry)),
        "recombinant of": ", ".join(dict.fromkeys(hierarchy.pango.recombinant_parents(ancestry[-1])))
        if hierarchy.pango
        else "",
        "clade": scheme.clades[scheme.haplotypes.clades[facts.founder]],
        "variant": facts.variant,
        "designated": facts.designated,
        "descendants": str(hierarchy.subtree(number).sum() - 1),
    }
    if facts.replaced_by:
        lines["called as"] = f"{facts.replaced_by}, since this name was withdrawn"
    elif number not in scheme.haplotypes.lineages:
        lines["called as"] = f"{merged_into}, which has a haplotype with the very same changes"
    for term, value in lines.items():
        if value:
            print(f"{term:<16}{value}")
    print(f"\ndefining changes, against {ancestry[1] if ancestry[1:] else 'the reference'}")
    for _, _, change, acids in LineageExplainer(opened).defining(number):
        print(f"  {change:<24}{acids}".rstrip())
