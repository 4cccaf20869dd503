"""The model file: safetensors arrays, and one JSON document in their header. Loading it runs no code."""

import gc
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from varclass.errors import VarclassError
from varclass.io.files import output_path

FORMAT_VERSION = 2
CHECKPOINT = "checkpoint"  # the one kind that can't classify
_HEADER_KEY = "varclass"
_MAX_DEPTH = 50  # far more than a model has, and far less than would overflow the stack of any code that walks it


@dataclass(frozen=True)
class ModelFile:
    """`kind` says which code reads it. Every kind's document has `name`, `labels`, `core` and `provenance`."""

    kind: str
    document: dict[str, Any]
    arrays: dict[str, np.ndarray]
    format: int = FORMAT_VERSION  # the one that it was written in

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps([self.kind, self.document], sort_keys=True).encode())
        for name, array in sorted(self.arrays.items()):
            digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
            digest.update(array.tobytes())
        return digest.hexdigest()

    @cached_property
    def id(self) -> str:
        """What result rows name: two models share it only if they are the same."""
        return f"{self.document['name']}@{self.digest[:8]}"

    def scheme_document(self) -> dict[str, Any]:
        """The reference and the lineages, which only a lineage model has."""
        if "scheme" not in self.document:
            raise VarclassError(f"{self.id}: is a {self.kind} model; this needs one trained on a reference genome")
        return self.document["scheme"]

    @contextmanager
    def parsing(self) -> Iterator[None]:
        """A digest shows only that the file is as it was written. This puts a fault in its contents in one line."""
        try:
            yield
        except (LookupError, TypeError, ValueError) as error:
            raise VarclassError(f"{self.id}: the model is malformed ({error}); copy it again or retrain it") from None


def write_model(path: Path, model: ModelFile) -> None:
    header = {"format": model.format, "kind": model.kind, "digest": model.digest, "document": model.document}
    arrays = {name: np.array(array, order="C") for name, array in model.arrays.items()}
    with output_path(path) as partial:
        partial.write_bytes(save(arrays, {_HEADER_KEY: json.dumps(header, separators=(",", ":"))}))


def read_model(path: Path, remedy: str = "copy it again or retrain it") -> ModelFile:
    if not path.is_file():
        raise VarclassError(f"{path}: no such model; give a model file, or a name that `varclass update` made")
    damaged = VarclassError(f"{path}: is not a varclass model, or is damaged; {remedy}")
    try:
        with safe_open(path, "numpy") as stored:
            header = json.loads(stored.metadata()[_HEADER_KEY])
            _check_depth(header)
            if header["format"] > FORMAT_VERSION:
                raise VarclassError(f"{path}: model format {header['format']} is too new; upgrade varclass to open it")
            names = stored.keys()
            arrays = {name: stored.get_tensor(name) for name in names}
            model = ModelFile(header["kind"], header["document"], arrays, header["format"])
            intact = model.digest == header["digest"] and isinstance(model.document["name"], str)
    except RecursionError:
        raise VarclassError(f"{path}: is damaged, as its JSON nests too deep; {remedy}") from None
    except (SafetensorError, OSError, KeyError, TypeError, ValueError):
        raise damaged from None
    if not intact:
        raise damaged
    return model


def _check_depth(header: Any) -> None:
    level = [header]
    for _ in range(_MAX_DEPTH):
        level = gc.get_referents(*level)  # the items of its lists and dicts, without a slow loop in Python
    if level:
        raise RecursionError
