"""Measures the peak memory and time of `ingest` and `split` on simulated GISAID-like metadata.

The simulated genomes are 40 bases long: they are streamed, so their length changes the time but not the memory.
The varclass that is measured is the one in the current folder.
"""

import argparse
import hashlib
import os
import random
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

HEADINGS = ("Virus name", "Accession ID", "Collection date", "Location", "Patient age", "Pango lineage")
COUNTRIES = ("England", "USA", "Côte d'Ivoire", "South Africa", "Japan")
LINEAGES, DAYS, FEW = 4000, 1800, 1000


def simulate(folder: Path, rows: int) -> None:
    """Write the metadata, a FASTA with a record for every row, and one with few. One genome in ten has a twin."""
    rng, sequence = random.Random(0), ""
    with (
        (folder / "simulated.tsv").open("w", encoding="utf-8") as table,
        (folder / "all.fasta").open("w", encoding="utf-8") as every,
        (folder / "few.fasta").open("w", encoding="utf-8") as few,
    ):
        table.write("\t".join(HEADINGS) + "\n")
        for row in range(rows):
            day, country = date(2020, 1, 1) + timedelta(rng.randrange(DAYS)), rng.choice(COUNTRIES)
            name = f"hCoV-19/{country}/SIMULATED-{row:09}/{day.year}"
            lineage = f"B.1.{int(LINEAGES ** rng.random())}" if row % 50 else "Unassigned"
            table.write(f"{name}\tEPI_ISL_{row + 400_000}\t{day}\tSimulated / {country}\tunknown\t{lineage}\n")
            sequence = sequence if row % 10 == 9 else "".join(rng.choices("ACGT", k=40))
            record = f">{name}|{day}|{day}\n{sequence}\n"
            every.write(record)
            if row % max(rows // FEW, 1) == 1:
                few.write(record)


def measure(*arguments: object) -> tuple[float, float]:
    """A command's peak resident MB, and its CPU seconds."""
    process = subprocess.Popen([sys.executable, "-m", "varclass", *map(str, arguments)], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"varclass {arguments[0]} failed")
    return usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime


def digest_of(folder: Path) -> str:
    """For comparing the results of two checkouts."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        with path.open("rb") as handle:
            digest.update(hashlib.file_digest(handle, "sha256").digest())
    return digest.hexdigest()[:12]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        simulate(work, rows)
        # The first run compiles, which takes memory of its own.
        (work / "warm.fasta").write_text(">a\nACGT\n")
        (work / "warm.tsv").write_text("name\tlineage\na\tB\n")
        measure("split", work / "warm.fasta", "--metadata", work / "warm.tsv", "-o", work / "warm")
        print("| Command | Records | Peak MB | CPU seconds | Results |\n|---|---|---|---|---|")
        for records in ("few", "all"):
            for command in ("ingest", "split"):
                output = work / f"{command}-{records}"
                inputs = (work / f"{records}.fasta", "--metadata", work / "simulated.tsv")
                peak, seconds = measure(command, *inputs, "-o", output)
                print(f"| `{command}` | {records} | {peak:,.0f} | {seconds:.0f} | {digest_of(output)} |", flush=True)


if __name__ == "__main__":
    main()
