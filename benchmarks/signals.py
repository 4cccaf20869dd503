"""Signal predict, report and train at seeded random moments of their lives, and count the clean ends. Needs Linux.

A clean end is status 130, promptly, with no complaint, no partial or temporary file, and any checkpoint whole.
Two kinds of trial are shown but not counted: the signal came before Python had run varclass's first lines, or after
the work was done. /proc tells which, and these too must leave nothing behind.
"""

import argparse
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from varclass.errors import VarclassError
from varclass.models.model_file import read_model
from varclass.models.store import REFERENCE_DATA

GENOMES = REFERENCE_DATA / "example" / "simulated.fasta.xz"
MOST_SECONDS = 5
CHECKPOINT = "model.checkpoint"
PROGRESS = re.compile(r"Wrote |Resuming |Training: |varclass: warning: |.* aligned$")
TOO_EARLY, TOO_LATE, CLEAN = "before the handler", "after the work", "clean"


def commands(inputs: Path) -> dict[str, list[object]]:
    """Training is on a tiny random virus of two lineages, to keep its trials short."""
    reference = "".join(random.Random(0).choices("ACGT", k=600))
    variant = reference[:300] + ("C" if reference[300] == "A" else "A") + reference[301:]
    genomes = [
        (f"{label}{copy}", label, text) for label, text in (("A", reference), ("B", variant)) for copy in range(9)
    ]
    files = {
        "--reference": (inputs / "reference.fasta", f">virus\n{reference}\n"),
        "--sequences": (inputs / "genomes.fasta", "".join(f">{name}\n{text}\n" for name, _, text in genomes)),
        "--metadata": (inputs / "labels.csv", "strain,lineage\n" + "".join(f"{a},{b}\n" for a, b, _ in genomes)),
    }
    for path, text in files.values():
        path.write_text(text)
    sources = [f"{option}={path}" for option, (path, _) in files.items()]
    return {
        "predict": ["predict", *[GENOMES] * 40, "--threads", 1, "-o", "calls.tsv"],
        "report": ["report", GENOMES, "--threads", 2, "-o", "report"],
        "train": ["train", *sources, "--steps", 280, "--heads", 1, "--threads", 1, "-o", "model"],
    }


def start(command: list[object], place: Path) -> subprocess.Popen[str]:
    """In a fresh folder, which is also its temp folder. A training gets the checkpoint that lies beside it."""
    shutil.rmtree(place, ignore_errors=True)
    place.mkdir()
    if command[0] == "train" and place.with_name(CHECKPOINT).exists():
        shutil.copy(place.with_name(CHECKPOINT), place)
    return subprocess.Popen(
        [sys.executable, "-m", "varclass", *map(str, command)],
        cwd=place,
        env=os.environ | {"TMPDIR": str(place)},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
    )


def keep_a_checkpoint(command: list[object], place: Path, stop: int) -> None:
    """Stop a training at its first checkpoint. The trials resume from there, so each has one to lose."""
    process = start(command, place)
    while not (place / CHECKPOINT).exists() and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(stop)
    errors = process.communicate()[1]
    if process.returncode != 130:
        raise SystemExit(f"the training did not stop at a checkpoint: {errors}")
    shutil.copy(place / CHECKPOINT, place.parent)


def files(place: Path) -> set[str]:
    return {str(path.relative_to(place)) for path in place.rglob("*")} - {CHECKPOINT}


def sigterm_is(state: str, process: subprocess.Popen[str]) -> bool:
    """`state` is Cgt for caught, or Ign for ignored."""
    mask = Path(f"/proc/{process.pid}/status").read_text().partition(f"Sig{state}:")[2].split()[0]
    return bool(int(mask, 16) >> (signal.SIGTERM - 1) & 1)


def trial(command: list[object], place: Path, moment: float, stop: int, whole: set[str]) -> tuple[str, float]:
    """How it ended, and how many seconds after the signal."""
    process = start(command, place)
    time.sleep(moment)
    had_handler = sigterm_is("Cgt", process) or sigterm_is("Ign", process)
    os.kill(process.pid, stop)
    sent, was_done = time.perf_counter(), sigterm_is("Ign", process)
    try:
        lines = process.communicate(timeout=MOST_SECONDS)[1].splitlines()
    except subprocess.TimeoutExpired:
        process.kill()
        process.communicate()
        return "hung", MOST_SECONDS
    seconds = time.perf_counter() - sent
    if files(place) not in (set(), whole):
        return f"left {sorted(files(place))}", seconds
    if not had_handler and process.returncode != 130:
        return TOO_EARLY, seconds
    if complaints := [line for line in lines if not PROGRESS.match(line)]:
        return f"said {complaints[-1]!r}", seconds
    if was_done and process.returncode == 0 and files(place) == whole:
        return TOO_LATE, seconds
    if command[0] == "train" and files(place) != whole:
        try:
            read_model(place / CHECKPOINT)
        except VarclassError:
            return "lost its checkpoint", seconds
    return CLEAN if process.returncode == 130 else f"status {process.returncode}", seconds


def measure(name: str, command: list[object], place: Path, trials: int, stop: int, seed: int) -> bool:
    if name == "train":
        keep_a_checkpoint(command, place, stop)
    for _ in range(2):  # the first may compile
        started = time.perf_counter()
        process = start(command, place)
        errors = process.communicate()[1]
        if process.returncode or (name == "train" and "Resuming" not in errors):
            raise SystemExit(errors)
    life, whole = time.perf_counter() - started, files(place)
    moments, outcomes, slowest, last_early = random.Random(seed), Counter[str](), 0.0, 0.0
    while outcomes.total() - outcomes[TOO_EARLY] - outcomes[TOO_LATE] < trials:
        moment = moments.uniform(0, life)
        outcome, seconds = trial(command, place, moment, stop, whole)
        outcomes[outcome] += 1
        slowest = max(slowest, seconds if outcome == CLEAN else 0)
        last_early = max(last_early, moment if outcome == TOO_EARLY else 0)
    print(f"{name}: {outcomes[CLEAN]} of {trials} clean over a life of {life:.1f} s; slowest end {slowest:.2f} s")
    print(f"  {dict(outcomes)}; last signal before the handler at {last_early:.3f} s", flush=True)
    return outcomes[CLEAN] == trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["predict", "report", "train"])
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--signal", choices=["SIGTERM", "SIGINT"], default="SIGTERM")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        known, stop = commands(Path(work)), signal.Signals[given.signal]
        passed = [measure(name, known[name], Path(work, "run"), given.trials, stop, given.seed) for name in given.names]
    raise SystemExit(not all(passed))


if __name__ == "__main__":
    main()
