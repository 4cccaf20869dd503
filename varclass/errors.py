"""The one error that users see."""


class VarclassError(Exception):
    """A fault in the input or the set-up. The message is one line: the file, the record and the remedy."""
