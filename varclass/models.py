"""Finding a model by what the user typed."""

from pathlib import Path

from varclass.io.model_file import ModelFile, read_model

_PACKAGE = Path(__file__).parent
# A wheel holds the folder inside the package; a checkout, beside it.
REFERENCE_DATA = (_PACKAGE if (_PACKAGE / "reference_data").is_dir() else _PACKAGE.parent) / "reference_data"
BUNDLED_MODEL = REFERENCE_DATA / "sars-cov-2.varclass"


def model_path(model: str | Path | None) -> Path:
    return BUNDLED_MODEL if model is None else Path(model)


def open_model(model: str | Path | None) -> ModelFile:
    return read_model(model_path(model))
