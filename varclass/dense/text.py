"""Training and using a text model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from varclass.core.settings import DeviceName
from varclass.dense.explainer import DenseExplainer
from varclass.dense.model import DenseClassifier
from varclass.dense.words import WordTokeniser, build_vocabulary, split_words
from varclass.errors import VarclassError
from varclass.io.tables import read_table
from varclass.models.explanation import Explanation
from varclass.models.job import Job
from varclass.models.model_file import ModelFile

_TEXT_HEADINGS = ("sentence", "text", "review", "comment", "message")
_LABEL_HEADINGS = ("label", "class", "category", "sentiment")
_TOKEN_DROPOUT, _ADVERSARIAL = 0.2, 0.3
_PASSES, _BATCH_SIZE = 1, 128
_LEARNING_RATE, _EMBEDDING_SCALE = 1e-3, 0.003  # gentler than the defaults, as most words are seen only a few times
_WIDTH, _COUNT_STRENGTH = 16, 0.1
_CHUNK = 1024


def read_texts(path: Path, text_column: str | None) -> Iterator[str]:
    return (row.cells["text"] for row in read_table(path, {"text": [text_column] if text_column else _TEXT_HEADINGS}))


def read_labelled_texts(
    path: Path, text_column: str | None = None, label_column: str | None = None
) -> tuple[list[str], list[str]]:
    columns = {
        "text": [text_column] if text_column else _TEXT_HEADINGS,
        "label": [label_column] if label_column else _LABEL_HEADINGS,
    }
    texts, labels = [], []
    for row in read_table(path, columns):
        if not row.cells["label"]:
            raise VarclassError(f"{path}: row {row.number} has no label; label it or remove it")
        texts.append(row.cells["text"])
        labels.append(row.cells["label"])
    return texts, labels


def train_text(
    texts: Sequence[str], labels: Sequence[str], source: str, job: Job, start: ModelFile | None = None
) -> ModelFile:
    from varclass.dense.train import Examples, train_dense  # only training needs torch

    examples = Examples(
        source,
        labels,
        build_vocabulary(texts),
        lambda vocabulary: list(map(WordTokeniser(vocabulary), texts)),
        _TOKEN_DROPOUT,
        _PASSES,
        _COUNT_STRENGTH,
    )
    settings = replace(
        job.settings,
        batch_size=job.settings.batch_size or _BATCH_SIZE,
        adversarial=_ADVERSARIAL,
        learning_rate=_LEARNING_RATE,
    )
    architecture = {"width": _WIDTH, "embedding_scale": _EMBEDDING_SCALE, **job.architecture}
    return train_dense("text", examples, replace(job, settings=settings, architecture=architecture), start)


class TextClassifier:
    def __init__(self, model: ModelFile, device: DeviceName = "auto") -> None:
        if model.kind != "text":
            raise VarclassError(f"{model.id}: is not a text model; train one with `varclass text train`")
        self.tokenise = WordTokeniser(model.document["vocabulary"])
        self._dense, self._explainer = DenseClassifier(model, device), DenseExplainer(model)

    def explain(self, text: str) -> Explanation:
        return self._explainer(text, self.tokenise(text), split_words(text))

    def predict(self, texts: Iterable[str]) -> Iterator[tuple[str, str, float]]:
        """Each text, with its label and that label's probability."""
        remaining = iter(texts)
        while chunk := list(islice(remaining, _CHUNK)):
            calls = self._dense.classify([self.tokenise(text) for text in chunk])
            yield from ((text, *call) for text, call in zip(chunk, calls, strict=True))
