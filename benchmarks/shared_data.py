"""What the benchmarks share: the real data, running commands, and writing tables into the docs."""

import argparse
import csv
import json
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from xopen import xopen

from varclass.data.labelled import open_labelled
from varclass.genome.events import LabelledGenome
from varclass.lineage.scheme.building import SchemeFiles, align_labelled, start_draft
from varclass.lineage.scheme.draft import Draft

ROOT = Path(__file__).resolve().parent.parent
CARD = ROOT / "reference_data" / "README.md"


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="the folder with data/ and bench/")
    return parser


def scheme_files(shared: Path) -> SchemeFiles:
    data = shared / "data" / "sars-cov-2"
    return SchemeFiles(
        dataset=data / "nextclade-dataset",
        barcodes=data / "usher_barcodes.csv.gz",
        aliases=data / "pango" / "alias_key.json",
        designations=data / "pango" / "designation_dates.tsv",
        clades=data / "pango" / "clades.tsv",
        notes=data / "pango" / "lineage_notes.txt",
    )


def draft_and_genomes(shared: Path) -> tuple[Draft, list[LabelledGenome]]:
    """The published definitions, and the aligned training genomes."""
    train = shared / "data" / "sars-cov-2" / "train"
    draft, _ = start_draft(scheme_files(shared), None, None, None, with_genomes=True)
    labelled = open_labelled([train / "sequences.fasta.xz"], [train / "metadata.tsv"], None)
    return draft, list(align_labelled(labelled, draft.reference))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows))


def replace_section(page: Path, name: str, text: str) -> None:
    """Rewrite what stands between <!-- NAME --> and <!-- end -->."""
    before, marker, rest = page.read_text().partition(f"<!-- {name} -->\n")
    page.write_text(f"{before}{marker}{text}\n{rest[rest.index('<!-- end -->') :]}")


def varclass(*arguments: object) -> float:
    """Run a command as a user would. Returns its seconds."""
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "varclass", *map(str, arguments)], check=True)
    return time.perf_counter() - started


def read_tsv(path: Path) -> list[dict[str, str]]:
    with xopen(path, "rt", encoding="utf-8") as handle:
        return list(csv.DictReader(handle, delimiter="\t"))


def score(shared: Path, part: str, predictions: Path) -> dict[str, Any]:
    command = [
        sys.executable,
        shared / "bench" / "score.py",
        shared / "data" / "sars-cov-2" / part,
        predictions,
        "--json",
    ]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def share_flagged(rows: Sequence[dict[str, str]], flag: str) -> float:
    return sum(flag in row["flags"].split(",") for row in rows) / len(rows)
