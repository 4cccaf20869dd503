"""Events in Nextclade's notation: 1-based, inclusive and comma-separated. Compiled, as a run writes millions."""

import numpy as np

from varclass.genome.bases import ASCII
from varclass.genome.events import AMBIGUOUS, BASE, END, INSERTION, KIND, START, SUBSTITUTION, Genomes
from varclass.jit.compiled import compiled, wide

COMMA, COLON, DASH, NEWLINE = b",:-\n"
_ZERO = ord("0")
_EVENT_BYTES = 24


def describe(genomes: Genomes, reference: np.ndarray, kind: int) -> list[str]:
    """Each genome's events of one kind: `C241T`, `28881-28882` (deleted or missing), `21881:GAG` or `Y:241`."""
    return split_lines(_describe(genomes.events, genomes.offsets, reference, kind))


def split_lines(text: np.ndarray) -> list[str]:
    return text.tobytes().decode().split("\n")[:-1]


@compiled
def write_number(text: np.ndarray, at: int, number: int) -> int:
    end, rest = at + 1, number // 10
    while rest:
        end, rest = end + 1, rest // 10
    for place in range(end - 1, at - 1, -1):
        text[place] = _ZERO + number % 10
        number //= 10
    return end


@compiled
def _describe(events: np.ndarray, offsets: np.ndarray, reference: np.ndarray, kind: int) -> np.ndarray:
    text = np.empty(_EVENT_BYTES * len(events) + len(offsets), np.uint8)
    at = 0
    for genome in range(len(offsets) - 1):
        previous = -1
        for row in range(offsets[genome], offsets[genome + 1]):
            if events[row, KIND] != kind:
                continue
            start, end, letter = wide(events[row, START]), wide(events[row, END]), ASCII[events[row, BASE]]
            if kind == INSERTION and start == previous:
                text[at] = letter
                at += 1
                continue
            if previous >= 0:
                text[at] = COMMA
                at += 1
            previous = start
            if kind == SUBSTITUTION:
                text[at] = ASCII[reference[start]]
                at = write_number(text, at + 1, end) + 1
                text[at - 1] = letter
            elif kind == INSERTION:
                at = write_number(text, at, start) + 2
                text[at - 2], text[at - 1] = COLON, letter
            elif kind == AMBIGUOUS:
                text[at], text[at + 1] = letter, COLON
                at = write_number(text, at + 2, end)
            else:
                at = write_number(text, at, start + 1)
                if end > start + 1:
                    text[at] = DASH
                    at = write_number(text, at + 1, end)
        text[at] = NEWLINE
        at += 1
    return text[:at]
