"""Running out of memory, in each library's own words."""

import threading

import numpy as np
import pyarrow as pa
import pytest
import torch
from conftest import EXAMPLE

from varclass.errors import VarclassError
from varclass.io.files import read_errors
from varclass.jit.compiled import with_room

TOO_MUCH = 1 << 60


def start_a_huge_thread():
    usual = threading.stack_size(TOO_MUCH)
    try:
        threading.Thread().start()
    finally:
        threading.stack_size(usual)


def fill_the_gpu():
    raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


def fail_while_reading():
    with read_errors("genomes.fasta"):
        raise OSError(12, "Cannot allocate memory")


def predict_with(varclass, monkeypatch, fault):
    monkeypatch.setattr("varclass.models.store.open_model", lambda _: fault())
    return varclass("predict", EXAMPLE)


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        (lambda: np.empty(TOO_MUCH, np.uint8), "give the job more"),
        (lambda: with_room(np.empty(1, np.uint8), TOO_MUCH), "give the job more"),
        (lambda: pa.allocate_buffer(TOO_MUCH), "give the job more"),
        (lambda: torch.empty(TOO_MUCH, dtype=torch.uint8), "give the job more"),
        (fail_while_reading, "give the job more"),
        (start_a_huge_thread, "fewer --threads"),
        (fill_the_gpu, "--device cpu"),
    ],
    ids=["numpy", "numba", "pyarrow", "torch", "reading", "thread", "cuda"],
)
def test_a_lack_of_memory_is_one_line(varclass, monkeypatch, fault, remedy):
    predict_with(varclass, monkeypatch, fault).refused("out of", "memory", remedy)


def test_other_errors_are_not_blamed_on_memory(varclass, monkeypatch):
    def quote_the_input():
        raise VarclassError("no record named 'std::bad_alloc'")

    predict_with(varclass, monkeypatch, quote_the_input).refused("no record named")
    with pytest.raises(RuntimeError, match="size"):
        predict_with(varclass, monkeypatch, lambda: torch.ones(2) + torch.ones(3))
