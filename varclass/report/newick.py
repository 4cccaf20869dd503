"""A model's lineages as a Newick tree."""

from pathlib import Path

from skbio import TreeNode

from varclass.genome.lineages import NO_PARENT
from varclass.io.files import open_output
from varclass.lineage.scheme.scheme import Scheme


def write_lineage_tree(path: Path, scheme: Scheme) -> None:
    """A branch's length is the lineage's number of defining changes. Roots hang from the unnamed reference."""
    nodes = {NO_PARENT: TreeNode()}
    for number, (name, parent) in enumerate(
        zip(scheme.hierarchy.names, scheme.hierarchy.parents.tolist(), strict=True)
    ):
        nodes[number] = TreeNode(name, length=sum(map(len, scheme.defining(number))))
        nodes[parent].append(nodes[number])
    with open_output(path) as handle:
        nodes[NO_PARENT].write(handle)
