"""Other viruses' datasets with a fifth of their tips held out."""

import json
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from varclass.data.references import reference_of_dataset
from varclass.genome import bases
from varclass.io.nextclade import Dataset, read_dataset

LABELS = {
    "flu-h3n2-ha": "subclade",
    "rsv-a": "clade_membership",
    "dengue": "clade_membership",
    "mpox-clade-iib": "lineage",
}


class Split(NamedTuple):
    whole: Dataset
    sequences: list[np.ndarray]  # each node's, aligned to the reference
    held: list[int]  # nodes


def hold_out_tips(shared: Path, virus: str, folder: Path) -> Split:
    """Write the smaller dataset into the folder, and the held-out tips beside it as `held.fasta`."""
    archive = shared / "data" / "other-viruses" / f"{virus}.zip"
    dataset = read_dataset(archive)
    reference, sequences = reference_of_dataset(dataset).sequence, []
    for node in dataset.nodes:
        sequences.append((sequences[node.parent] if node.parent >= 0 else reference).copy())
        for site, letter in node.mutations:
            sequences[-1][site] = bases.LETTERS.index(letter)
    tips = [index for index, node in enumerate(dataset.nodes) if node.is_tip]
    held = np.random.default_rng(0).permutation(tips)[: len(tips) // 5].tolist()
    with zipfile.ZipFile(archive) as members:
        members.extractall(folder)
    tree = json.loads((folder / "tree.json").read_text())
    tree["tree"] = _without_tips(tree["tree"], {dataset.nodes[index].name for index in held})
    (folder / "tree.json").write_text(json.dumps(tree))
    (folder / "held.fasta").write_text("".join(f">{index}\n{bases.decode(sequences[index])}\n" for index in held))
    return Split(dataset, sequences, held)


def _without_tips(node: dict, held: set[str]) -> dict | None:
    """The tree without these tips, and without the branches that only they use."""
    if not node.get("children"):
        return None if node["name"] in held else node
    children = [kept for child in node["children"] if (kept := _without_tips(child, held))]
    return node | {"children": children} if children else None
