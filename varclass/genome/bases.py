"""Bases as bit masks: A, C, G and T are 1, 2, 4 and 8, and an IUPAC code is the union of its bases."""

import numpy as np

from varclass.compiled import compiled, unsigned, wide

GAP, N = 0, 15
LETTERS = "-ACMGRSVTWYHKDBN"
ASCII = np.frombuffer(LETTERS.encode(), np.uint8)
COMPLEMENT = np.array([int(f"{code:04b}"[::-1], 2) for code in range(16)], np.uint8)
BASE_NUMBER = np.array(["ACGT".find(letter) for letter in LETTERS], np.int8)  # 0 to 3, or -1 if not one base

_STRIDE = 128
_A, _C, _G, _T = b"ACGT"
_FOREIGN = 16 + N  # a character that is no base: read as N, and counted
_CODES = np.full(256, _FOREIGN, np.uint8)
for _letter, _code in [*zip(LETTERS, range(16), strict=True), ("U", 8), ("X", N), ("?", N)]:
    _CODES[[ord(_letter), ord(_letter.lower())]] = _code
_CODES[list(b" \t\r\n\v\f.~*0123456789")] = GAP


@compiled
def clean_into(text: np.ndarray, codes: np.ndarray) -> tuple[int, int]:
    """Encode FASTA text without its gaps and spacing. Returns the number of bases, and of foreign characters."""
    length, foreign = unsigned(0), 0
    for start in range(0, len(text), _STRIDE):
        # Most strides are plain capitals, and this test and copy are vector instructions.
        plain = np.uint8(start + _STRIDE <= len(text))
        for step in range(_STRIDE if plain else 0):
            letter = text[unsigned(start + step)]
            code = np.uint8((letter == _A) | (letter == _C) << 1 | (letter == _G) << 2 | (letter == _T) << 3)
            codes[length + unsigned(step)] = code
            plain &= np.uint8(code != GAP)
        if plain:
            length += unsigned(_STRIDE)
            continue
        for index in range(start, min(start + _STRIDE, len(text))):
            code = _CODES[text[unsigned(index)]]
            codes[length] = code & N
            length += unsigned(code != GAP)
            foreign += code >> 4
    return wide(length), foreign


def encode(text: str | bytes) -> np.ndarray:
    codes = _CODES[np.frombuffer(text.encode() if isinstance(text, str) else text, np.uint8)]
    return codes[codes != GAP] & N


def decode(codes: np.ndarray) -> str:
    return ASCII[codes].tobytes().decode()
