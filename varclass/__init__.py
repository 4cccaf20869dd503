"""Viral lineage calls with calibrated confidence. Only the names exported here are public."""

from varclass.errors import VarclassError

__version__ = "0.1.0"
__all__ = ["VarclassError", "__version__"]
