"""Viral lineage calls with calibrated confidence. Only the names exported here are public."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from varclass.core.settings import DeviceName
from varclass.defaults import MIN_CONFIDENCE
from varclass.errors import VarclassError

if TYPE_CHECKING:
    from varclass.api import Classifier
    from varclass.models.explanation import Explanation

__version__ = "0.1.0"
__all__ = ["Classifier", "Explanation", "VarclassError", "__version__", "load"]
# Imported on first use, so that `varclass --help` is quick.
_LAZY = {"Classifier": "varclass.api", "Explanation": "varclass.models.explanation"}


def load(
    model: str | os.PathLike[str] | None = None, *, min_confidence: float = MIN_CONFIDENCE, device: DeviceName = "auto"
) -> "Classifier":
    """Open a model: a file, the name of one that `varclass update` made, or by default the bundled SARS-CoV-2 one."""
    from varclass.api import Classifier
    from varclass.models.store import open_model

    return Classifier(open_model(None if model is None else os.fspath(model)), min_confidence, device)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'varclass' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
