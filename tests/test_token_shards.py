import numpy as np
import pytest

from varclass.errors import VarclassError
from varclass.genome.events import MISSING, LabelledGenome
from varclass.io.token_shards import read_shard, write_shard

REFERENCE = "ACGT" * 25
GENOMES = [
    LabelledGenome(np.array([[MISSING, 0, 5, 0]] * (n % 2), np.int32).reshape(-1, 4), f"A.{n}", "", "2024", f"g{n}")
    for n in range(3)
]


def contents(genomes):
    return [(genome.events.tolist(), *genome[1:]) for genome in genomes]


@pytest.mark.parametrize("genomes", [GENOMES, []])
def test_a_shard_reads_back(tmp_path, genomes):
    assert write_shard(tmp_path / "s.parquet", genomes, REFERENCE) == len(genomes)
    assert contents(read_shard(tmp_path / "s.parquet", REFERENCE)) == contents(genomes)


@pytest.mark.slow
@pytest.mark.parametrize("bits", [0x01, 0x02])
def test_a_change_to_any_byte_is_refused_or_harmless(tmp_path, bits):
    path = tmp_path / "s.parquet"
    write_shard(path, GENOMES, REFERENCE)
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ bits]) + whole[at + 1 :])
        try:
            assert contents(read_shard(path, REFERENCE)) == contents(GENOMES), f"byte {at}"
        except VarclassError as error:
            assert str(error).startswith(str(path))


def test_a_shard_that_has_lost_its_digest_is_refused(tmp_path):
    path = tmp_path / "s.parquet"
    write_shard(path, GENOMES, REFERENCE)
    path.write_bytes(path.read_bytes().replace(b"varclass_sha256", b"varclass_sha257"))
    with pytest.raises(VarclassError, match="not a whole token shard"):
        list(read_shard(path, REFERENCE))
