"""Whether a model's lineages may be out of date, and what to do about it."""

import shlex
from contextlib import suppress
from datetime import date, timedelta

from varclass.errors import VarclassError
from varclass.models.model_file import ModelFile, read_model
from varclass.models.store import BUNDLED_MODEL, stored_path

_SIX_MONTHS = timedelta(days=183)


def staleness(model: ModelFile) -> str:
    """A warning if nothing newer than the model's lineage data has been looked for in six months."""
    updated = _newest_data(model)
    if not updated or _is_current(model):
        return ""
    warning, name = f"The model's newest lineage data is from {updated}", model.document["name"]
    # An update leaves the bundled model as it is, and keeps its result under the same name.
    if name == BUNDLED_MODEL.stem and stored_path(name).is_file():
        with suppress(VarclassError):
            if _is_current(renewed := read_model(stored_path(name))):
                is_newer = len(renewed.document["labels"]) > len(model.document["labels"])
                return f"{warning}; `--model {name}` uses your update, which has more lineages." if is_newer else ""
    return f"{warning}; {_remedy(model)}."


def _newest_data(model: ModelFile) -> str:
    return model.document.get("scheme", {}).get("updated", "")


def _updated_from(model: ModelFile) -> str | None:
    """The dataset, if `varclass update` made the model."""
    return model.document["provenance"].get("options", {}).get("dataset")


def _is_current(model: ModelFile) -> bool:
    looked = model.document["provenance"]["trained"] if _updated_from(model) else ""
    return max(_newest_data(model), looked) >= str(date.today() - _SIX_MONTHS)


def _remedy(model: ModelFile) -> str:
    name, is_pango = model.document["name"], bool(model.document["scheme"]["aliases"])
    dataset = _updated_from(model) or model.document.get("dataset") or (BUNDLED_MODEL.stem if is_pango else None)
    if dataset is None:
        return "to add newer lineages, run `varclass train --from MODEL` with newer files"
    words = ["varclass", "update", *([] if dataset == BUNDLED_MODEL.stem else [dataset])]
    if not (_updated_from(model) or name == BUNDLED_MODEL.stem):
        words += ["--from", "MODEL"]
    elif stored_path(name) != stored_path(dataset):
        words += ["--name", name]
    return f"`{shlex.join(words)}` adds the lineages named since"
