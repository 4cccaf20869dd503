"""The paper's own set-up: plain overlapping k-mers and the dense readout, with no reference.

Attention over a genome's 30,000 k-mers is out of a CPU's reach, and nearly all of them are the same in every class.
So the vocabulary is the k-mers whose frequency differs between classes, and a genome is a fixed sample of those it has.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from varclass.core.settings import DeviceName
from varclass.dense.explainer import DenseExplainer
from varclass.dense.model import DenseClassifier
from varclass.errors import VarclassError
from varclass.genome import bases
from varclass.genome.bases import BASE_NUMBER
from varclass.genome.lineages import UNASSIGNED
from varclass.genome.qc import Finding
from varclass.io.fasta import Record
from varclass.io.metadata import Entry
from varclass.io.results import Result
from varclass.jit.compiled import compiled, wide
from varclass.models.explanation import Explanation
from varclass.models.job import Job
from varclass.models.model_file import ModelFile

KIND = "kmer"
_DEFAULT_K = 13
_TOKENS = 64
_SURVEYED = 40  # genomes of each class from which the vocabulary is chosen
_MIN_SPREAD = 0.6  # between the highest and lowest share of a class that has the k-mer
_MAX_VOCABULARY = 20_000
_LANDMARKS = 500  # k-mers that most genomes have, by which coverage is estimated
_MIN_COVERAGE, _GOOD_COVERAGE = 0.05, 0.7
_TOKEN_DROPOUT, _PASSES = 0.3, 4
_DIGITS = str.maketrans("ACGT", "0123")


@compiled
def _kmers(codes: np.ndarray, k: int) -> np.ndarray:
    """Each k-mer, or its reverse complement if that is the smaller number, so that the strand doesn't matter."""
    kmers = np.empty(len(codes), np.int64)
    count = forward = reverse = run = 0
    for code in codes:
        number = wide(BASE_NUMBER[code])
        run = run + 1 if number >= 0 else 0
        forward = (forward << 2 | number & 3) & ((1 << 2 * k) - 1)
        reverse = reverse >> 2 | (3 - (number & 3)) << 2 * (k - 1)
        if run >= k:
            kmers[count] = min(forward, reverse)
            count += 1
    return kmers[:count]


def _kmers_of(sequence: bytes, k: int) -> np.ndarray:
    return np.sort(_kmers(bases.encode(sequence), k))


def _spell(kmers: np.ndarray, k: int) -> list[str]:
    return [bases.decode(row) for row in 1 << (kmers[:, None] >> np.arange(2 * k - 2, -1, -2) & 3)]


def _numbers(kmers: Sequence[str]) -> np.ndarray:
    return np.array([int(kmer.translate(_DIGITS), 4) for kmer in kmers], np.int64)


def _present(wanted: np.ndarray, kmers: np.ndarray) -> np.ndarray:
    return kmers[np.searchsorted(kmers, wanted).clip(max=len(kmers) - 1)] == wanted if len(kmers) else wanted < 0


def _ids(vocabulary: np.ndarray, kmers: np.ndarray) -> np.ndarray:
    """The vocabulary is in shuffled order, so a genome's first k-mers in it are a fair sample."""
    return (1 + np.flatnonzero(_present(vocabulary, kmers))[:_TOKENS, None]).astype(np.int32)


def train_kmers(
    pairs: Iterable[tuple[Record, Entry]], k: int | None, source: str, job: Job, start: ModelFile | None
) -> ModelFile:
    """`pairs` is read twice: to choose the vocabulary, and to encode each genome."""
    from varclass.dense.train import Examples, train_dense  # only training needs torch

    k = start.document["k"] if start and start.kind == KIND else k or _DEFAULT_K
    labels: list[str] = []
    seen: Counter[str] = Counter()
    surveyed: dict[str, list[bytes]] = {}
    rng = np.random.default_rng(job.settings.seed)
    for record, entry in pairs:
        labels.append(entry.label)
        seen[entry.label] += 1
        sample = surveyed.setdefault(entry.label, [])
        if len(sample) < _SURVEYED:
            sample.append(record.sequence)
        elif (place := rng.integers(seen[entry.label])) < _SURVEYED:
            sample[place] = record.sequence
    informative, landmarks = _survey(list(surveyed.values()), k, rng)
    if len(surveyed) > 1 and not len(informative):
        raise VarclassError(
            f"{source}: no {k}-mer tells the classes apart; check the labels, or try another --kmer-size"
        )

    def encode(vocabulary: Sequence[str]) -> list[np.ndarray]:
        numbers = _numbers(vocabulary)
        return [_ids(numbers, _kmers_of(record.sequence, k)) for record, _ in pairs]

    examples = Examples(source, labels, _spell(informative, k), encode, _TOKEN_DROPOUT, _PASSES)
    return train_dense(KIND, examples, job, start, k=k, landmarks=_spell(landmarks, k))


def _survey(classes: list[list[bytes]], k: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The k-mers that tell classes apart, and some that most genomes share."""

    def shares(sequences: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
        kmers, counts = np.unique(
            np.concatenate([np.unique(_kmers_of(one, k)) for one in sequences]), return_counts=True
        )
        return kmers, counts / len(sequences)

    common = reduce(np.union1d, (kmers[share >= _MIN_SPREAD] for kmers, share in map(shares, classes)))
    highest, lowest, total = np.zeros(len(common)), np.ones(len(common)), np.zeros(len(common))
    for kmers, share in map(shares, classes):
        own = np.zeros(len(common))
        own[_present(common, kmers)] = share[_present(kmers, common)]
        highest, lowest, total = np.maximum(highest, own), np.minimum(lowest, own), total + own
    # A k-mer that most classes have speaks only by its absence, and a dropout would fake that.
    informative = common[(highest - lowest >= _MIN_SPREAD) & (total <= len(classes) / 2)]
    shared = common[total >= np.median(total)] if len(common) else common
    return rng.permutation(informative)[:_MAX_VOCABULARY], rng.permutation(shared)[:_LANDMARKS]


class KmerClassifier:
    def __init__(self, model: ModelFile, device: DeviceName, min_confidence: float) -> None:
        self._id, self._k, self._min_confidence = model.id, model.document["k"], min_confidence
        self._vocabulary, self._landmarks = (_numbers(model.document[name]) for name in ("vocabulary", "landmarks"))
        self._dense, self._explainer = DenseClassifier(model, device), DenseExplainer(model)

    def explain(self, record: Record) -> Explanation:
        (result,) = self([record])
        if not result.best_lineage:
            return Explanation(record.name, self._id, result.lineage, result.confidence, result.note)
        ids = _ids(self._vocabulary, _kmers_of(record.sequence, self._k))
        explanation = self._explainer(record.name, ids, _spell(self._vocabulary[ids[:, 0] - 1], self._k))
        return replace(explanation, call=result.lineage, confidence=result.confidence, note=result.note)

    def __call__(self, records: Sequence[Record]) -> list[Result]:
        kmers = [_kmers_of(record.sequence, self._k) for record in records]
        calls = self._dense.classify([_ids(self._vocabulary, one) for one in kmers])
        coverages = [round(float(_present(self._landmarks, one).mean()), 4) for one in kmers]
        return [
            self._result(record.name, *call, coverage)
            for record, call, coverage in zip(records, calls, coverages, strict=True)
        ]

    def _result(self, name: str, label: str, confidence: float, coverage: float) -> Result:
        failed = Result(name, UNASSIGNED, coverage=coverage, model=self._id)
        if coverage < _MIN_COVERAGE:
            note = "It has too few known k-mers: it is empty, all N or another organism."
            return failed._replace(findings=(Finding("fail", "no_match", note),))
        failed = failed._replace(best_lineage=label, best_probability=round(confidence, 4))
        if confidence < self._min_confidence:
            note = f"No class reaches a confidence of {self._min_confidence:g}."
            return failed._replace(findings=(Finding("fail", "no_call", note),))
        called = failed._replace(lineage=label, confidence=round(confidence, 4))
        if coverage < _GOOD_COVERAGE:
            note = f"About {coverage:.0%} of the genome was read."
            return called._replace(findings=(Finding("warn", "low_coverage", note),))
        return called
