"""Bases as bit masks: A, C, G and T are 1, 2, 4 and 8, and an IUPAC code is the union of its bases."""

import numpy as np

from varclass.jit.compiled import compiled, unsigned
from varclass.jit.scanning import STRIDE, letter_translator

GAP, N = 0, 15
LETTERS = "-ACMGRSVTWYHKDBN"
ASCII = np.frombuffer(LETTERS.encode(), np.uint8)
COMPLEMENT = np.array([int(f"{code:04b}"[::-1], 2) for code in range(16)], np.uint8)
BASE_NUMBER = np.array(["ACGT".find(letter) for letter in LETTERS], np.int8)  # 0 to 3, or -1 if not one base

_FOREIGN = 16 + N  # a character that is no base: read as N, and counted
_CODES = np.full(256, _FOREIGN, np.uint8)
for _letter, _code in [*zip(LETTERS, range(16), strict=True), ("U", 8), ("X", N), ("?", N)]:
    _CODES[[ord(_letter), ord(_letter.lower())]] = _code
_CODES[list(b" \t\r\n\v\f.~*0123456789")] = GAP
_translate_plain = letter_translator({letter: LETTERS.index(letter) for letter in "ACGTN"})


@compiled
def clean_into(text: np.ndarray, codes: np.ndarray) -> tuple[int, int]:
    """Encode FASTA text without its gaps and spacing, into an array at least as long.

    Returns the number of bases, and of foreign characters.
    """
    at = length = foreign = 0
    while at < len(text):
        if at + STRIDE <= len(text):
            plain = _translate_plain(text, at, codes, length)
            if plain == STRIDE:
                at, length = at + STRIDE, length + STRIDE
                continue
            at, length = at + plain, length + plain
        code = _CODES[text[unsigned(at)]]
        codes[unsigned(length)] = code & N
        at, length, foreign = at + 1, length + (code != GAP), foreign + (code >> 4)
    return length, foreign


def encode(text: str | bytes) -> np.ndarray:
    codes = _CODES[np.frombuffer(text.encode() if isinstance(text, str) else text, np.uint8)]
    return codes[codes != GAP] & N


def decode(codes: np.ndarray) -> str:
    return ASCII[codes].tobytes().decode()
