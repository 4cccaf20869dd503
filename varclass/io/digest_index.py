"""Finding rows by a text key, in 16 bytes a row where a dict of the keys takes over 150."""

import hashlib

import numpy as np

CONFLICT = -1
_DIGEST_BYTES = 12  # among 100 million keys, the chance that two share a digest is under one in 10¹³


def key_digest(key: str) -> bytes:
    return hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=_DIGEST_BYTES).digest()


class DigestIndex:
    """Made from each row's `key_digest`, end to end, and a number for its label."""

    def __init__(self, digests: bytearray, labels: np.ndarray) -> None:
        self._digests = np.frombuffer(digests, f"S{_DIGEST_BYTES}")
        self._rows = self._digests.argsort(kind="stable").astype(np.int32)
        self._digests.sort()  # in place, to spare a copy
        labels = labels[self._rows]
        disputed = self._digests[1:][(self._digests[1:] == self._digests[:-1]) & (labels[1:] != labels[:-1])]
        self._rows[self._digests.searchsorted(disputed)] = CONFLICT

    def find(self, key: str) -> int | None:
        """The key's first row, or `CONFLICT` if its rows disagree on the label. An empty key has no row."""
        digest = key_digest(key)
        at = self._digests.searchsorted(digest)
        # numpy drops the zeros at the end of a byte string.
        found = key and at < len(self._digests) and self._digests[at] == digest.rstrip(b"\0")
        return int(self._rows[at]) if found else None
