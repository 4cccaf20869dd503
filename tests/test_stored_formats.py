"""What earlier versions wrote still opens, and means the same.

Each folder of `stored/` has models and a shard of the simulated toy virus, and the results that they gave when they
were made. Never remake one: add a folder for each new format.
"""

import subprocess
import sys
from pathlib import Path

import pytest
from conftest import must, read_tsv

from varclass.models.store import open_model

pytestmark = pytest.mark.parametrize(
    "stored", sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda folder: folder.name
)


def assert_same(rows, then):
    """Columns may be added, and the last digit of a probability may differ between processors."""
    for row, old in zip(rows, then, strict=True):
        for name, cell in old.items():
            if name in ("confidence", "best_probability") and cell:
                assert float(row[name]) == pytest.approx(float(cell), abs=2e-4)
            elif name not in ("note", "alternatives"):
                assert row[name] == cell


@pytest.mark.parametrize("kind", ["lineage", "kmer"])
def test_a_genome_model_gives_the_results_that_it_gave(varclass, stored, kind):
    ran = varclass("predict", stored / "genomes.fasta.xz", "--model", stored / f"{kind}.varclass")
    assert_same(ran.rows, read_tsv(stored / f"{kind}.tsv"))


def test_a_text_model_gives_the_results_that_it_gave(varclass, stored):
    ran = varclass("text", "predict", stored / "text.tsv", "--model", stored / "text.varclass")
    assert_same(ran.rows, read_tsv(stored / "text.tsv"))


def test_training_carries_on_from_a_model_and_a_shard(stored, tmp_path):
    sources = ("--from", stored / "lineage.varclass", "--tokens", stored / "shard.parquet")
    must("train", *sources, "--steps", 5, "-o", tmp_path / "model")
    assert open_model(tmp_path / "model").document["real_genomes"] == 40


def test_results_can_be_gathered_and_compared(varclass, stored):
    results = stored / "lineage.tsv"
    assert varclass("gather", results).out == results.read_text()
    assert varclass("compare", results, results, "--model", stored / "lineage.varclass").err == "10 same\n"


@pytest.mark.slow
def test_text_and_kmer_prediction_dont_import_torch(stored):
    commands = [
        ["text", "predict", f"{stored}/text.tsv", "--model", f"{stored}/text.varclass"],
        ["predict", f"{stored}/genomes.fasta.xz", "--model", f"{stored}/kmer.varclass"],
    ]
    program = f"import sys, varclass.cli; sys.exit(any(map(varclass.cli.main, {commands})) or 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=False).returncode == 0
