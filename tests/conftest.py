import csv
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings

from varclass.cli import main
from varclass.genome import bases
from varclass.lineage.model import scheme_of
from varclass.models.store import REFERENCE_DATA, open_model

settings.register_profile("quick", deadline=None, derandomize=True, max_examples=40, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)

EXAMPLE = REFERENCE_DATA / "example" / "simulated.fasta.xz"
SHARED = Path(__file__).parents[2] / "shared"
needs_shared = pytest.mark.skipif(not (SHARED / "data").is_dir(), reason="needs the real data in ../shared")


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(self.out.splitlines(keepends=True), delimiter="\t"))

    def refused(self, *words):
        """Check for one clear line that has these words."""
        assert self.status == 1
        (line,) = (line for line in self.err.splitlines() if line.startswith("varclass: error:"))
        assert "Traceback" not in self.err
        for word in words:
            assert str(word) in line


@pytest.fixture(autouse=True)
def _own_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("VARCLASS_DATA", str(tmp_path / "user-data"))


@pytest.fixture
def varclass(capsys):
    def run(*arguments):
        capsys.readouterr()
        return Ran(main([str(one) for one in arguments]), *capsys.readouterr())

    return run


def must(*arguments):
    assert main([str(one) for one in arguments]) == 0


def read_tsv(path):
    with path.open(newline="", encoding="utf-8") as handle:
        return list(csv.DictReader(handle, delimiter="\t"))


def write_fasta(path, records):
    path.write_text("".join(f">{name}\n{sequence}\n" for name, sequence in dict(records).items()))
    return path


def random_bases(length, seed=0):
    return "".join(np.random.default_rng(seed).choice(list("ACGT"), length))


def reverse_complement(sequence):
    return bases.decode(bases.COMPLEMENT[bases.encode(sequence)[::-1]])


@pytest.fixture(scope="session")
def bundled():
    return scheme_of(open_model(None))


@pytest.fixture(scope="session")
def genome(bundled):
    """A simulated genome of a lineage of the bundled model, as text."""
    from varclass.lineage.simulate.runs import simulate_run

    def make(*lineages, damage="none", private=0, share=None, seed=0):
        return next(simulate_run(bundled, 1, lineages, damage, share, private, seed))[0].sequence.decode()

    return make


TOY_REFERENCE = random_bases(3000, seed=7)
TOY_TREE = {"A": {"A.1": {"A.1.1": {}, "A.1.2": {}}, "A.2": {"A.2.1": {}}, "A.3": {}}}


def toy_changes(lineage):
    """Three substitutions of its own for each lineage of the toy virus."""
    sites = np.random.default_rng(list(lineage.encode())).choice(np.arange(50, 2950), 3, replace=False)
    return [f"{TOY_REFERENCE[site]}{site + 1}{'CGTA'['ACGT'.index(TOY_REFERENCE[site])]}" for site in sorted(sites)]


def write_toy_dataset(folder, tree=TOY_TREE, updated="2026-01-01"):
    """A Nextclade dataset of a simulated virus."""

    def node(name, children):
        attributes = {"clade_membership": {"value": name}}
        tips = [{"name": f"{name}/tip", "node_attrs": attributes}]
        branch = {"mutations": {"nuc": toy_changes(name) if "." in name else []}}
        below = [node(*child) for child in children.items()]
        return {"name": f"{name}/node", "node_attrs": attributes, "branch_attrs": branch, "children": tips + below}

    folder.mkdir(parents=True)
    files = {"reference": "reference.fasta", "treeJson": "tree.json", "genomeAnnotation": "genes.gff3"}
    (folder / "pathogen.json").write_text(json.dumps({"files": files, "defaultCds": "G"}))
    write_fasta(folder / "reference.fasta", {"toy virus (simulated)": TOY_REFERENCE})
    (folder / "genes.gff3").write_text("##gff-version 3\n.\t.\tCDS\t301\t1800\t.\t+\t0\tName=G\n")
    (folder / "tree.json").write_text(
        json.dumps({"meta": {"updated": updated}, "tree": node(*next(iter(tree.items())))})
    )
    return folder


@pytest.fixture(scope="session", autouse=True)
def _brief_calibration():
    """The toy virus needs far fewer batches than a real one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("varclass.lineage.train.calibration._CALIBRATION_BATCHES", 4)
        patch.setattr("varclass.lineage.train.task._BASELINE_BATCHES", 4)
        yield


@dataclass
class Toy:
    dataset: Path
    model: Path
    sequences: Path
    metadata: Path


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    toy = Toy(write_toy_dataset(folder / "dataset"), folder / "toy.varclass", folder / "toy.fasta", folder / "toy.tsv")
    must("train", "--dataset", toy.dataset, "-o", toy.model, "--steps", 180)
    must("simulate", "--model", toy.model, "-n", 140, "--private", 1, "-o", toy.sequences, "--metadata", toy.metadata)
    return toy
