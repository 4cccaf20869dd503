"""A long column with few distinct texts, such as lineages or dates, in 4 bytes a row."""

from array import array
from collections.abc import Callable, Iterator

import numpy as np


class TextColumn:
    def __init__(self) -> None:
        self.distinct: list[str] = []  # in order of first appearance
        self._code_of: dict[str, int] = {}
        self._codes = array("i")

    def append(self, text: str) -> None:
        self._codes.append(self._code(text))

    def extend(self, other: "TextColumn", change: Callable[[str], str]) -> None:
        """Add another column's rows. Each distinct text is changed once."""
        codes = [self._code(change(text)) for text in other.distinct]
        self._codes.extend(map(codes.__getitem__, other._codes))

    def _code(self, text: str) -> int:
        if text not in self._code_of:
            self._code_of[text] = len(self.distinct)
            self.distinct.append(text)
        return self._code_of[text]

    def __getitem__(self, row: int) -> str:
        return self.distinct[self._codes[row]]

    def __iter__(self) -> Iterator[str]:
        return map(self.distinct.__getitem__, self._codes)

    @property
    def codes(self) -> np.ndarray:
        """Each row's place in `distinct`."""
        return np.frombuffer(self._codes, np.intc)

    def where(self, test: Callable[[str], bool]) -> np.ndarray:
        return np.array([test(text) for text in self.distinct], bool)[self.codes]
