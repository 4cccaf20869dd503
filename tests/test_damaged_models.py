import copy
import json
from pathlib import Path

import pytest
from conftest import must
from safetensors.numpy import save

from varclass.models.model_file import ModelFile, read_model, write_model

STORED = Path(__file__).parent / "stored" / "format-1"
TRAIN = ("train", "--from", STORED / "lineage.varclass", "--tokens", STORED / "shard.parquet", "--steps", 30)


def test_json_too_deep_to_parse_is_refused(varclass, tmp_path):
    header = '{"format":1,"kind":"lineage","digest":"","document":' + "[" * 100_000 + "]" * 100_000 + "}"
    (tmp_path / "model").write_bytes(save({}, {"varclass": header}))
    varclass("info", tmp_path / "model").refused(tmp_path / "model", "nests too deep")


def test_json_that_parses_but_is_too_deep_to_use_is_refused(varclass, tmp_path):
    model = read_model(STORED / "lineage.varclass")
    document = model.document | {"provenance": json.loads('{"a":' * 600 + "0" + "}" * 600)}
    write_model(tmp_path / "model", ModelFile(model.kind, document, model.arrays))
    varclass("info", tmp_path / "model", "--json").refused(tmp_path / "model", "nests too deep")


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """The one that a short training wrote on its way."""
    written = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("varclass.core.trainer._CHECKPOINT_STEPS", 1)
        patch.setattr("varclass.models.job.write_model", lambda _, model: written.append(model))
        must(*TRAIN, "-o", tmp_path_factory.mktemp("training") / "model")
    return written[-1]


@pytest.mark.slow
def test_a_whole_checkpoint_resumes_and_a_cut_one_is_to_be_deleted(varclass, checkpoint, tmp_path):
    path = tmp_path / "model.checkpoint"
    write_model(path, checkpoint)
    whole = path.read_bytes()
    ran = varclass(*TRAIN, "-o", tmp_path / "model")
    assert ran.status == 0 and "Resuming" in ran.err
    for contents in (b"", whole[:-100], whole[:-9] + b"corrupted"):
        path.write_bytes(contents)
        varclass(*TRAIN, "-o", tmp_path / "model").refused(path, "damaged", "delete")


def shorten(name):
    return lambda _, arrays: arrays.update({name: arrays[name][:1]})


FAULTS = {
    "no network": lambda core, _: core.pop("network"),
    "no weights": lambda _, arrays: arrays.pop("network.embedding"),
    "step as text": lambda core, _: core.update(step="25"),
    "step past the end": lambda core, _: core.update(step=1000),
    "trace of numbers": lambda core, _: core.update(trace=[1]),
    "heads forgotten": lambda core, _: core["growth"]["layers"][0].update(heads=[]),
    "energy as text": lambda core, _: core["growth"]["layers"][0]["heads"][0].update(energy="high"),
    "unknown phase": lambda core, _: core["growth"].update(phase="dreaming"),
    "schedule as text": lambda core, _: core["schedule"].update(measured_at="150"),
    "short covariance": shorten("growth.covariance.0"),
    "short moment": shorten("optimiser.embedding.exp_avg"),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_malformed_checkpoint_with_a_good_digest_is_to_be_deleted(varclass, checkpoint, tmp_path, fault):
    document, arrays = copy.deepcopy(checkpoint.document), dict(checkpoint.arrays)
    FAULTS[fault](document["core"], arrays)
    write_model(tmp_path / "model.checkpoint", ModelFile(checkpoint.kind, document, arrays))
    varclass(*TRAIN, "-o", tmp_path / "model").refused("model.checkpoint", "malformed", "delete")
