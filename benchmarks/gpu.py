"""Every check of the GPU path, in under ten minutes, on genomes simulated from the bundled model.

Rewrites the table of docs/gpu.md, and fails if a check does. With --pretend it runs the GPU's code briefly on the CPU,
which tests this script and measures nothing: no page is written.
"""

import argparse
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from shared_data import ROOT, markdown_table, read_tsv, replace_section

from varclass.cli import main as varclass
from varclass.core.device import gpu_code_on_cpu, mixed_precision, move
from varclass.core.feeding import feed
from varclass.core.network import Network
from varclass.core.settings import CPU_BATCH_SIZE, GPU_BATCH_SIZE, DeviceName, TrainingSettings
from varclass.core.task import Batch
from varclass.core.trainer import Trainer
from varclass.lineage.model import LineageModel
from varclass.lineage.train.examples import Examples
from varclass.lineage.train.task import LineageTask
from varclass.models.job import snapshot_of
from varclass.models.store import BUNDLED_MODEL, open_model


class Row(NamedTuple):
    check: str
    measured: str
    passed: bool | None = None  # None for a figure with no limit


@dataclass(frozen=True)
class Side:
    """The CPU, the GPU, or the CPU in the GPU's place."""

    name: str
    device: DeviceName
    code: Callable[[], AbstractContextManager] = nullcontext

    def finish(self) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()

    def run(self, *arguments: object) -> None:
        with self.code():
            command(*arguments, "--device", self.device)


class Sizes(NamedTuple):
    gpu_batch: int
    timed_steps: int
    training_steps: int
    genomes: int


CPU = Side("CPU", "cpu")
REAL, BRIEF = Sizes(GPU_BATCH_SIZE, 150, 700, 2000), Sizes(8, 2, 2, 40)


def command(*arguments: object) -> None:
    if varclass(list(map(str, arguments))):
        raise SystemExit(f"failed: {arguments}")


def agreement(model: LineageModel, task: LineageTask, gpu: Side, sizes: Sizes) -> Iterator[Row]:
    batch = task.batch(0, sizes.gpu_batch, np.random.default_rng(0))

    def step(side: Side, rounded: bool) -> tuple[float, torch.Tensor]:
        network = Network.restore(snapshot_of(model.file)).to(side.device)
        with side.code():
            moved: Batch = move(batch, network.device)
            embedded = network.embed(moved.tokens)
            with mixed_precision(network.device) if rounded else nullcontext():
                states, competitive = network.quick(moved.tokens, embedded)
            loss = task.score(network, states, moved).loss + competitive
            gradients = torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)
        return loss.item(), torch.cat([one.flatten() for one in gradients]).cpu()

    loss, gradient = step(CPU, rounded=False)
    for precision, rounded, limit in (("float32", False, 0.01), ("bfloat16", True, 0.3)):
        other_loss, other = step(gpu, rounded)
        gaps = abs(other_loss / loss - 1), float((other - gradient).norm() / gradient.norm())
        measured = f"the loss differs by {gaps[0]:.1e} of itself, and the gradient by {gaps[1]:.1e}"
        yield Row(f"A step in {precision}, against the CPU's", measured, gaps[0] < limit / 10 and gaps[1] < limit)


def speed(model: LineageModel, task: LineageTask, gpu: Side, sizes: Sizes) -> Iterator[Row]:
    rates = []
    for side, size in ((CPU, CPU_BATCH_SIZE), (gpu, CPU_BATCH_SIZE), (gpu, sizes.gpu_batch)):
        with side.code():
            settings = TrainingSettings(10**6, batch_size=size, device=side.device)
            trainer = Trainer(Network.restore(snapshot_of(model.file)), settings)
            with closing(feed(task, size, 0, 0, trainer.device)) as batches:

                def steps(count: int, trainer: Trainer = trainer, side: Side = side) -> float:
                    started = time.perf_counter()
                    for batch in islice(batches, count):
                        trainer.learn(task, batch)
                    side.finish()
                    return time.perf_counter() - started

                steps(sizes.timed_steps // 4 + 1)  # until the batches made ahead are used up
                seconds = steps(sizes.timed_steps) / sizes.timed_steps
                rates.append(size / seconds)
                measured = f"{1 / seconds:.1f} steps a second; {rates[-1] / rates[0]:.1f} times the CPU's genomes"
                yield Row(f"{side.name}, batches of {size}", measured)
                if side.device == "cuda" and size == sizes.gpu_batch:
                    yield from how_busy(steps, seconds, lambda trainer=trainer: trainer.learn(task, next(batches)))


def how_busy(steps: Callable[[int], float], seconds: float, one_step: Callable[[], object]) -> Iterator[Row]:
    count = 30
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        steps(count)
    working = sum(event.self_device_time_total for event in profile.key_averages()) / 1e6 / count
    yield Row("The card is busy", f"{working / seconds:.0%} of a step's {1000 * seconds:.1f} ms")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        one_step()
        torch.cuda.set_sync_debug_mode("default")
    waits = sum("called a synchronizing" in str(one.message) for one in caught)
    yield Row("Waits for the card in a step", str(waits), waits == 0)


def moved_each_way(work: Path, gpu: Side, sizes: Sizes) -> Iterator[Row]:
    genomes, labels, damaged = work / "genomes.fasta", work / "labels.tsv", work / "damaged.fasta"
    lineages = [f"--lineage={name}" for name in ("BA.1", "BA.2", "BA.5.2", "XBB.1.5", "JN.1", "KP.3", "XEC", "XFG")]
    command("simulate", *lineages, "-n", sizes.genomes, "-o", genomes, "--metadata", labels)
    command("simulate", *lineages, "-n", sizes.genomes // 4, "--damage", "backfill", "--seed", 1, "-o", damaged)
    data = ("--sequences", genomes, "--metadata", labels, "--label", "lineage", "--steps", sizes.training_steps)
    for side, other in ((gpu, CPU), (CPU, gpu)):
        path, size = work / "model", sizes.gpu_batch if side is gpu else CPU_BATCH_SIZE
        side.run("train", "--reference", BUNDLED_MODEL, *data, "--from-scratch", "--batch-size", size, "-o", path)
        core = open_model(path).document["core"]
        calls = []
        for one in (side, other):
            one.run("predict", damaged, "--model", path, "-o", work / "calls.tsv")
            calls.append(read_tsv(work / "calls.tsv"))
        same = np.mean([one["lineage"] == two["lineage"] for one, two in zip(*calls, strict=True)])
        other.run("train", "--from", path, "--steps", 2, "--batch-size", 8, "-o", work / "carried")
        events = ", ".join(event["event"] for event in core["growth"]["events"]) or "no growth"
        measured = f"{events}; {same:.1%} of calls are the same on the {other.name}, and it trains on there"
        yield Row(f"Trained on the {side.name}", measured, same >= 0.995)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pretend", action="store_true", help="run the GPU's code on the CPU")
    is_pretence, started = parser.parse_args().pretend, time.perf_counter()
    if not (is_pretence or torch.cuda.is_available()):
        raise SystemExit("torch finds no GPU here; --pretend tests this script without one")
    gpu, sizes = (Side("GPU's code", "cpu", gpu_code_on_cpu), BRIEF) if is_pretence else (Side("GPU", "cuda"), REAL)
    model, rows = LineageModel(open_model(None)), []
    task = LineageTask(model.tokeniser, Examples(model.scheme, [], []))
    with tempfile.TemporaryDirectory() as work:
        checks = agreement(model, task, gpu, sizes), speed(model, task, gpu, sizes)
        for row in (row for check in (*checks, moved_each_way(Path(work), gpu, sizes)) for row in check):
            print(*row, sep=" | ", flush=True)
            rows.append(row)
    if not is_pretence:
        verdicts = {True: "passed", False: "**failed**", None: ""}
        table = markdown_table(("Check", "Measured", ""), [(*row[:2], verdicts[row.passed]) for row in rows])
        machine = f"{torch.cuda.get_device_name()}, {os.cpu_count()} CPU cores and torch {torch.__version__}"
        replace_section(
            ROOT / "docs" / "gpu.md", "gpu", f"On {machine}, in {time.perf_counter() - started:.0f} s:\n\n{table}"
        )
    if failed := [row.check for row in rows if row.passed is not None and not row.passed]:
        raise SystemExit(f"failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
