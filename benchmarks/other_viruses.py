"""Trains on each dataset with a fifth of its tips held out, and rewrites the table of docs/training.md."""

import json
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from shared_data import ROOT, argument_parser, markdown_table, read_tsv, replace_section, varclass

from varclass.data.references import reference_of_dataset
from varclass.genome import bases
from varclass.io.nextclade import read_dataset
from varclass.models.store import open_model
from varclass.models.summary import summarise

LABELS = {
    "flu-h3n2-ha": "subclade",
    "rsv-a": "clade_membership",
    "dengue": "clade_membership",
    "mpox-clade-iib": "lineage",
}


def without_tips(node: dict, held: set[str]) -> dict | None:
    """The tree without these tips, and without the branches that only they use."""
    if not node.get("children"):
        return None if node["name"] in held else node
    children = [kept for child in node["children"] if (kept := without_tips(child, held))]
    return node | {"children": children} if children else None


def measure(archive: Path, label: str, work: Path) -> tuple[object, ...]:
    dataset = read_dataset(archive)
    reference, sequences = reference_of_dataset(dataset).sequence, []
    for node in dataset.nodes:
        sequences.append((sequences[node.parent] if node.parent >= 0 else reference).copy())
        for site, letter in node.mutations:
            sequences[-1][site] = bases.LETTERS.index(letter)
    tips = [index for index, node in enumerate(dataset.nodes) if node.is_tip]
    held = np.random.default_rng(0).permutation(tips)[: len(tips) // 5].tolist()
    with zipfile.ZipFile(archive) as members:
        members.extractall(work)
    tree = json.loads((work / "tree.json").read_text())
    tree["tree"] = without_tips(tree["tree"], {dataset.nodes[index].name for index in held})
    (work / "tree.json").write_text(json.dumps(tree))
    (work / "held.fasta").write_text("".join(f">{index}\n{bases.decode(sequences[index])}\n" for index in held))
    seconds = varclass("train", "--dataset", work, "--label", label, "-o", work / "model", "--threads", 1)
    for name in ("held", "sequences"):
        varclass("predict", work / f"{name}.fasta", "--model", work / "model", "-o", work / f"{name}.tsv")

    labels = np.array([str(node.attributes.get(label) or "unassigned").casefold() for node in dataset.nodes])
    kept_names = {node.name for node in read_dataset(work).nodes}
    kept = [index for index, node in enumerate(dataset.nodes) if node.name in kept_names]
    varying = np.array(sorted({site for node in dataset.nodes for site, _ in node.mutations}))
    known = np.array([sequences[index][varying] for index in kept])
    nearest = [
        kept[((known != own) & (known > 0) & (own > 0)).sum(1).argmin()]
        for own in (sequences[index][varying] for index in held)
    ]
    calls = [row["best_lineage"].casefold() for row in read_tsv(work / "held.tsv")]
    examples = read_tsv(work / "sequences.tsv")
    aligned = sum(bool(row["best_lineage"]) for row in examples)
    called = sum(row["lineage"] != "Unassigned" for row in examples)
    summary = summarise(open_model(work / "model"))
    return (
        f"{archive.stem}, `{label}`",
        len(held),
        f"{np.mean(calls == labels[held]):.2%}",
        f"{np.mean(labels[nearest] == labels[held]):.2%}",
        f"{summary['heads']} ({summary['stopped_by']})",
        f"{seconds / 60:.1f}",
        f"{len(examples)} / {aligned} / {called}",
    )


def main() -> None:
    folder, rows = argument_parser(__doc__).parse_args().shared / "data" / "other-viruses", []
    for name, label in LABELS.items():
        with tempfile.TemporaryDirectory() as work:
            rows.append(measure(folder / f"{name}.zip", label, Path(work)))
            print(*rows[-1], flush=True)
    header = (
        "Dataset",
        "Held-out tips",
        "Top-1",
        "Nearest haplotype",
        "Heads",
        "Minutes to train",
        "Examples / aligned / called",
    )
    replace_section(ROOT / "docs" / "training.md", "viruses", markdown_table(header, rows))


if __name__ == "__main__":
    main()
