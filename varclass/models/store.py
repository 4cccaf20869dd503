"""Finding a model by what the user typed."""

import os
from pathlib import Path

from platformdirs import user_data_path

from varclass.errors import VarclassError
from varclass.models.model_file import CHECKPOINT, ModelFile, read_model

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the folder inside the package; a checkout, beside it.
REFERENCE_DATA = (_PACKAGE if (_PACKAGE / "reference_data").is_dir() else _PACKAGE.parent) / "reference_data"
BUNDLED_MODEL = REFERENCE_DATA / "sars-cov-2.varclass"


def stored_path(name: str) -> Path:
    """Where `varclass update` keeps the model of this name."""
    folder = Path(os.environ.get("VARCLASS_DATA") or user_data_path("varclass"))
    return folder / f"{name.replace('/', '-')}{BUNDLED_MODEL.suffix}"


def model_path(model: str | Path | None) -> Path:
    """A file, or else a stored model's name. The default stays the bundled one: an update changes no pipeline."""
    if model is None:
        return BUNDLED_MODEL
    bundled = [BUNDLED_MODEL] if model == BUNDLED_MODEL.stem else []
    return next((path for path in (Path(model), stored_path(str(model)), *bundled) if path.is_file()), Path(model))


def open_model(model: str | Path | None) -> ModelFile:
    opened = read_model(model_path(model))
    if opened.kind == CHECKPOINT:
        raise VarclassError(f"{model}: is an unfinished training's checkpoint; run that command again to finish it")
    return opened
