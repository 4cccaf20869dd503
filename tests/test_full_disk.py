"""Every command that writes names the user's own output when the disk fills, and leaves nothing behind."""

import resource
from contextlib import contextmanager
from pathlib import Path

import pytest

STORED = Path(__file__).parent / "stored" / "format-1"
GENOMES, MODEL = STORED / "genomes.fasta.xz", STORED / "lineage.varclass"
PREDICT, LABELLED = ("predict", GENOMES, "--model", MODEL), (GENOMES, "--metadata", STORED / "lineage.tsv")
TRAIN = ("train", "--from", MODEL, "--tokens", STORED / "shard.parquet")

pytestmark = pytest.mark.slow


@contextmanager
def full_disk():
    """No file can grow past 200 bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


COMMANDS = {
    **dict.fromkeys(("out.tsv", "out.tsv.gz", "out.tsv.zst", "out.csv", "out.json", "out.parquet"), PREDICT),
    "pangolin.csv": (*PREDICT, "--format", "pangolin"),
    "shard.tsv": (*PREDICT, "--shard", "1/2"),
    "gathered.tsv": ("gather", STORED / "lineage.tsv"),
    "report": ("report", GENOMES, "--model", MODEL),
    "model": (*TRAIN, "--steps", 2),
    "tokens.parquet": ("tokenize", *LABELLED, "--reference", MODEL),
    "ingest": ("ingest", *LABELLED),
    "split": ("split", *LABELLED),
    "evaluate": ("evaluate", *LABELLED, "--model", MODEL),
}


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("output", COMMANDS)
def test_a_full_disk_names_the_output(varclass, tmp_path, output):
    # A first run writes the compiled code, which would otherwise meet the full disk first.
    assert varclass(*COMMANDS[output], "-o", tmp_path / output).status == 0
    with full_disk():
        ran = varclass(*COMMANDS[output], "-o", tmp_path / "full" / output)
    ran.refused(f"error: {tmp_path / 'full' / output}: can't be written: File too large; free some space")
    assert not list((tmp_path / "full").iterdir())


def test_a_full_disk_names_the_checkpoint(varclass, tmp_path, monkeypatch):
    monkeypatch.setattr("varclass.core.trainer._CHECKPOINT_STEPS", 1)
    assert varclass(*TRAIN, "--steps", 2, "-o", tmp_path / "first").status == 0
    with full_disk():
        ran = varclass(*TRAIN, "--steps", 30, "-o", tmp_path / "model")
    ran.refused(f"error: {tmp_path / 'model.checkpoint'}: can't be written")
    assert [path.name for path in tmp_path.iterdir()] == ["first"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_device_is_named(varclass):
    varclass(*PREDICT, "-o", "/dev/full").refused("/dev/full: can't be written: No space left")
