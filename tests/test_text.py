import json

import numpy as np
import pytest
from conftest import must

from varclass.dense.words import split_words

MOODS = {"glad": ["lovely", "superb", "a delight"], "cross": ["dreary", "awful", "a mess"]}


def write_reviews(path, moods, separator="\t"):
    rng = np.random.default_rng(0)
    rows = [
        (f"the {rng.choice(['film', 'plot', 'cast'])} is {rng.choice(words)}", mood)
        for mood, words in moods.items()
        for _ in range(60)
    ]
    path.write_text("".join(f"{text}{separator}{label}\n" for text, label in [("sentence", "label"), *rows]))
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    must("text", "train", write_reviews(folder / "train.tsv", MOODS), "-o", folder / "model", "--steps", 150)
    return folder / "model"


def test_typed_text_splits_as_sst2_does():
    assert split_words("It’s fine, isn't it?") == split_words("it 's fine , is n't it ?")


def test_every_text_gets_a_label(varclass, model, tmp_path):
    (tmp_path / "in.tsv").write_text('index\tsentence\n0\tThe film is SUPERB\n1\t"awful plot\n2\t\n3\tunheard words\n')
    rows = varclass("text", "predict", tmp_path / "in.tsv", "--model", model).rows
    assert [row["label"] for row in rows[:2]] == ["glad", "cross"]
    assert len(rows) == 4 and all(0.5 <= float(row["confidence"]) <= 1 for row in rows)


def test_carrying_on_learns_a_new_label(varclass, model, tmp_path):
    table = write_reviews(tmp_path / "more.csv", MOODS | {"unsure": ["puzzling", "odd"]}, ";")
    must("text", "train", table, "--from", model, "-o", tmp_path / "later", "--steps", 200)
    labels = [row["label"] for row in varclass("text", "predict", table, "--model", tmp_path / "later").rows]
    assert labels == ["glad"] * 60 + ["cross"] * 60 + ["unsure"] * 60


def test_the_wrong_kind_of_model_or_table_is_refused(varclass, model, toy, tmp_path):
    one_class = write_reviews(tmp_path / "one.tsv", {"glad": ["fine"]})
    varclass("predict", toy.sequences, "--model", model).refused("text predict")
    varclass("text", "predict", one_class, "--model", toy.model).refused("not a text model")
    varclass("text", "train", one_class, "-o", tmp_path / "m").refused("one.tsv", "same label")


def test_a_text_is_explained_by_word(varclass, model, tmp_path):
    (tmp_path / "in.tsv").write_text("sentence\nthe plot is awful\n")
    (why,) = json.loads(varclass("explain", tmp_path / "in.tsv", "--model", model).out)
    (row,) = varclass("text", "predict", tmp_path / "in.tsv", "--model", model).rows
    (margin,) = why["margins"]
    total = sum(sum(part["by_head"]) for part in margin["votes"]) + margin["prior"]
    assert margin["votes"][0]["name"] == "awful"
    assert 1 / (1 + np.exp(-total)) == pytest.approx(float(row["confidence"]), abs=1e-3)
    assert varclass("explain", tmp_path / "in.tsv", "--model", model, "-o", tmp_path / "why.html").status == 0
    assert varclass("info", model, "--report", tmp_path / "model.html").status == 0
