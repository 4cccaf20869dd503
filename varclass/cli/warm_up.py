import io
from collections.abc import Iterator
from contextlib import redirect_stderr
from pathlib import Path
from typing import get_args

from varclass.cli.progress import tell
from varclass.cli.simulate import Damage
from varclass.errors import VarclassError

_FAR_APART = ("--lineage=BA.1", "--lineage=BA.5")  # so that their mixtures and recombinants are found
_FEW_CHANGES = ("--lineage=A", "--lineage=B", "--private=1")  # quick to train on


def warm_up() -> None:
    """Compile the fast loops now, as for a container's image, so that no later run has to."""
    import tempfile

    from varclass.jit.cache import filling
    from varclass.jit.folders import cache_folders

    folders = cache_folders(Path(__file__).parents[1], to_write=True)
    target = next((folder for folder in folders if folder.prepare()), None)
    if target is None:
        raise VarclassError("no folder can keep compiled code; set NUMBA_CACHE_DIR to one that you can write")
    tell(f"Compiling into {target.path}")
    with filling(target), tempfile.TemporaryDirectory() as work:
        for command in _rehearsal(Path(work)):
            _run_quietly(command)


def _rehearsal(work: Path) -> Iterator[list[object]]:
    """Real commands on simulated genomes, since a loop is compiled for the very types that it is called with."""
    from varclass.models.store import model_path

    genomes = [work / f"{damage}.fasta" for damage in get_args(Damage)]
    for damage, path in zip(get_args(Damage), genomes, strict=True):
        yield ["simulate", "-n", 1, *_FAR_APART, "--damage", damage, "-o", path]
        yield ["predict", path, "-o", work / "calls.tsv"]  # a batch of one lays its arrays out differently
    yield ["predict", *genomes, "-o", work / "calls.tsv"]
    yield ["report", *genomes, "-o", work / "report"]
    yield ["explain", *genomes, "-o", work / "why.html"]

    sequences, labels = work / "labelled.fasta", work / "labels.tsv"
    yield ["simulate", "-n", 30, *_FEW_CHANGES, "-o", sequences, "--metadata", labels]
    training = ["train", "--sequences", sequences, "--metadata", labels, "--label", "lineage", "--steps", 2]
    yield [*training, "--device", "cpu", "--reference", model_path(None), "-o", work / "lineage.varclass"]
    yield [*training, "--device", "cpu", "--tokenizer", "kmer", "-o", work / "kmer.varclass"]
    for kind in ("lineage", "kmer"):
        yield ["predict", sequences, "--model", work / f"{kind}.varclass", "-o", work / "calls.tsv"]


def _run_quietly(command: list[object]) -> None:
    from varclass.cli.app import app

    with redirect_stderr(io.StringIO()):
        app(args=list(map(str, command)), prog_name="varclass", standalone_mode=False)
