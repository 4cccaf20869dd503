"""A tuning split of SST-2's train.tsv, so that dev.tsv is only ever measured.

The file lists phrases of each sentence as rows of their own. A random split would train on parts of the held-out
sentences, so their phrases are held out with them.
"""

import random


def _phrases(text: str) -> set[str]:
    words = text.split()
    return {" ".join(words[start:end]) for start in range(len(words)) for end in range(start + 1, len(words) + 1)}


def split_by_sentence(texts: list[str], size: int = 1500) -> tuple[list[int], list[int]]:
    """Row numbers to train on, and those of `size` held-out sentences."""
    inner = set().union(*(_phrases(text) - {text} for text in texts if len(text.split()) > 1))
    sentences = [row for row, text in enumerate(texts) if text not in inner]
    held = random.Random(0).sample([row for row in sentences if len(texts[row].split()) >= 10], size)
    kept = set().union(*(_phrases(texts[row]) for row in set(sentences) - set(held)))
    return [row for row, text in enumerate(texts) if text in kept], held
