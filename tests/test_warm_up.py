import subprocess
import sys

import pytest
from conftest import EXAMPLE, write_fasta

from varclass.errors import VarclassError
from varclass.jit.cache import filling
from varclass.jit.compiled import with_room
from varclass.jit.folders import Folder

# A process of its own, so that it sees what the warm-up asks of the cache, whatever other tests have compiled.
PROGRAM = """
import sys
from varclass.cli import main
from varclass.jit.folders import Folder
from varclass.lineage.train import calibration

calibration._CALIBRATION_BATCHES = 2
asked, read = set(), Folder.read
Folder.read = lambda folder, name: asked.add(name) or read(folder, name)
assert main(["warm-up"]) == 0 and asked
asked.clear()
for genomes in sys.argv[1:]:
    for command in ("predict", "report", "explain"):
        assert main([command, genomes, "-o", command]) == 0
assert not asked, asked
"""


@pytest.mark.slow
def test_commands_need_no_loop_that_the_warm_up_missed(tmp_path, genome):
    alone = write_fasta(tmp_path / "one.fasta", {"mixed": genome("XFG.3", "NB.1.8.1", damage="mixture")})
    ended = subprocess.run(
        [sys.executable, "-c", PROGRAM, EXAMPLE, alone], cwd=tmp_path, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr


def test_a_folder_that_could_not_be_filled_is_an_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(VarclassError, match="NUMBA_CACHE_DIR"), filling(Folder(tmp_path / "file", guarded=False)):
        with_room.compile("(int16[::1], int64)")


def test_warm_up_refuses_when_no_folder_can_be_written(varclass, monkeypatch):
    monkeypatch.setattr("varclass.jit.folders.cache_folders", lambda *_, **__: [Folder(EXAMPLE, guarded=False)])
    varclass("warm-up").refused("NUMBA_CACHE_DIR")
