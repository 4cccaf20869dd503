"""Words as tokens. A token's embedding sums those of the word, its stem, and the pair that it ends.

Shortly after a negation a stem is marked, so that "good" and "not very good" start apart.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

MAX_WORDS = 256
_MAX_VOCABULARY = 100_000
_STEM_LETTERS = 5
_SLOTS = 3
_NEGATIONS = {"not", "n't", "no", "never", "nothing", "without", "neither", "nor", "hardly"}
_NEGATED, _NEGATED_WORDS = "¬¬", 4  # no word starts with that mark
# SST-2 writes "does n't" and "it 's"; splitting typed text the same way gives both the same words.
_WORD = re.compile(r"n't\b|'(?:s|re|ve|ll|d|m)\b|\w+?(?=n't\b)|\w+|[^\w\s]")


def split_words(text: str) -> list[str]:
    return _WORD.findall(text.casefold().replace("’", "'"))[:MAX_WORDS]


def _pieces(words: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    before, negated = "", 0
    for word in words:
        if word == "but" or not (word[0].isalnum() or word[0] == "'"):  # the clause ends
            negated = 0
        yield word, f"{_NEGATED if negated else ''}{word[:_STEM_LETTERS]}…", f"{before} {word}"
        before, negated = word, _NEGATED_WORDS if word in _NEGATIONS else max(negated - 1, 0)


def build_vocabulary(texts: Iterable[str]) -> list[str]:
    """Words and stems come first. Pairs fill what room is left, commonest first."""
    singles: Counter[str] = Counter()
    pairs: Counter[str] = Counter()
    for text in texts:
        for word, stem, pair in _pieces(split_words(text)):
            singles.update((word, stem))
            pairs[pair] += 1
    ranked = [piece for counts in (singles, pairs) for piece, count in counts.most_common() if count > 1]
    return ranked[:_MAX_VOCABULARY]


class WordTokeniser:
    def __init__(self, vocabulary: Sequence[str]) -> None:
        self._ids = {piece: index for index, piece in enumerate(vocabulary, start=1)}

    def __call__(self, text: str) -> np.ndarray:
        # A negated stem that the vocabulary lacks stands as the plain one.
        find = self._ids.get
        ids = [
            find(piece) or find(piece.removeprefix(_NEGATED), 0)
            for token in _pieces(split_words(text))
            for piece in token
        ]
        return np.array(ids, np.int32).reshape(-1, _SLOTS)
