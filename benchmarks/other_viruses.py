"""Trains on each dataset with a fifth of its tips held out, and rewrites the table of docs/training.md."""

import resource
import tempfile
from pathlib import Path

import numpy as np
from held_out_tips import LABELS, hold_out_tips
from shared_data import ROOT, argument_parser, markdown_table, read_tsv, replace_section, varclass

from varclass.io.nextclade import read_dataset
from varclass.models.store import open_model
from varclass.models.summary import summarise


def cpu_seconds(*arguments: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    varclass(*arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(shared: Path, virus: str, label: str, work: Path) -> tuple[object, ...]:
    dataset, sequences, held = hold_out_tips(shared, virus, work)
    seconds = cpu_seconds("train", "--dataset", work, "--label", label, "-o", work / "model", "--threads", 1)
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
        f"{virus}, `{label}`",
        len(held),
        f"{np.mean(calls == labels[held]):.2%}",
        f"{np.mean(labels[nearest] == labels[held]):.2%}",
        f"{summary['heads']} ({summary['stopped_by']})",
        f"{seconds:.0f}",
        f"{len(examples)} / {aligned} / {called}",
    )


def main() -> None:
    shared, rows = argument_parser(__doc__).parse_args().shared, []
    for name, label in LABELS.items():
        with tempfile.TemporaryDirectory() as work:
            rows.append(measure(shared, name, label, Path(work)))
            print(*rows[-1], flush=True)
    header = (
        "Dataset",
        "Held-out tips",
        "Top-1",
        "Nearest haplotype",
        "Heads",
        "CPU seconds to train",
        "Examples / aligned / called",
    )
    replace_section(ROOT / "docs" / "training.md", "viruses", markdown_table(header, rows))


if __name__ == "__main__":
    main()
