"""Speed and memory, beside minimap2 in the same run. Needs minimap2 and an idle machine. Rewrites docs/speed.md."""

import filecmp
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from shared_data import ROOT, argument_parser, markdown_table, replace_section
from xopen import xopen

from varclass.io.fasta import Record, parse_fasta, read_fasta, write_fasta

VARCLASS = (sys.executable, "-m", "varclass")
MINIMAP2 = ("minimap2", "-a", "-x", "asm20", "--secondary=no", "--score-N=0", "-t", "2")
COPIES, ROUNDS = 10, 5


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost(*command: object, repeats: int = 1) -> Cost:
    """The quickest of some runs of a whole process."""
    costs = []
    for _ in range(repeats):
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"failed: {command}")
        costs.append(Cost(time.perf_counter() - started, usage.ru_maxrss / 1024))
    return min(costs)


def every_nth(source: Path, target: Path, step: int) -> int:
    """Copy every nth record of a FASTA file with one line a sequence. Returns how many."""
    with source.open("rb") as lines, target.open("wb") as out:
        return sum(bool(out.write(b"".join(pair))) for pair in islice(zip(lines, lines, strict=True), 0, None, step))


def whole_processes(data: Path, work: Path, peer_step: int) -> Iterator[tuple[str, str]]:
    fasta, out = work / "all.fasta", ("-o", work / "out.tsv")
    with xopen(data / "train" / "sequences.fasta.xz", "rb") as packed, fasta.open("wb") as plain:
        shutil.copyfileobj(packed, plain)
    count, peers = every_nth(fasta, Path(os.devnull), 1), every_nth(fasta, work / "peer.fasta", peer_step)
    every_nth(fasta, work / "one.fasta", count)
    one = cost(*VARCLASS, "predict", work / "one.fasta", repeats=4)
    with fasta.open("rb") as plain, (work / "wrapped.fasta").open("w") as wrapped:
        write_fasta(wrapped, (Record(name, text.strip()) for name, text, _ in parse_fasta(plain, "all")))
    # They take turns, so that a machine whose speed drifts favours none.
    runs = (
        (fasta, "-t", 1, "-o", work / "single.tsv"),
        (work / "wrapped.fasta", "-t", 2, *out),
        (fasta, "-t", 2, *out),
    )
    rounds = [[cost(*VARCLASS, "predict", *run) for run in runs] for _ in range(ROUNDS)]
    single, lines, double = map(min, zip(*rounds, strict=True))
    if not filecmp.cmp(work / "single.tsv", work / "out.tsv", shallow=False):
        raise SystemExit("one thread and two gave different results")
    peer = cost(*MINIMAP2, data / "nextclade-dataset" / "reference.fasta", work / "peer.fasta").seconds / peers
    yield f"`predict`, {count:,} genomes, two threads", f"{double.seconds:.1f} s, {double.megabytes:.0f} MB"
    yield f"minimap2 on {peers:,} of them, two threads", f"{1000 * peer:.2f} ms a genome"
    yield "`predict` against minimap2, per genome", f"**{peer * count / double.seconds:.1f} times as fast**"
    yield (
        "Two threads against one, steady rate",
        f"{(single.seconds - one.seconds) / (double.seconds - one.seconds):.2f} times",
    )
    yield "The same genomes in lines of 80 bases", f"{lines.seconds / double.seconds:.2f} times as long"
    torch = cost(sys.executable, "-c", "import torch", repeats=3)
    yield "One genome", f"{one.seconds:.2f} s, {one.seconds / torch.seconds:.2f} times `import torch`"
    yield "`varclass --help`", f"{cost(*VARCLASS, '--help', repeats=3).seconds:.2f} s"
    many = cost(*VARCLASS, "predict", *[fasta] * COPIES, "-t", 2, *out)
    yield f"{COPIES * count:,} genomes", f"{many.seconds / double.seconds:.1f} times as long, {many.megabytes:.0f} MB"
    every_nth(fasta, work / "tenth.fasta", 10)
    small, large = (
        cost(*VARCLASS, "ingest", path, "--metadata", data / "train" / "metadata.tsv", "-o", work / "in")
        for path in (work / "tenth.fasta", fasta)
    )
    yield (
        "`ingest`, ten times the records",
        f"{large.seconds / small.seconds:.1f} times as long; {small.megabytes:.0f} MB, then {large.megabytes:.0f} MB",
    )
    for step in (count // 95, 5):
        size = every_nth(fasta, work / "run.fasta", step)
        report = cost(*VARCLASS, "report", work / "run.fasta", "-o", work / "report")
        yield (
            f"`report`, {size:,} genomes",
            f"{report.seconds:.0f} s, a page of {(work / 'report' / 'report.html').stat().st_size / 1e6:.1f} MB",
        )


def stages(fasta: Path) -> Iterator[tuple[str, str]]:
    """Microseconds a genome, on one thread."""
    from threadpoolctl import threadpool_limits

    from varclass.defaults import MIN_CONFIDENCE
    from varclass.io.results import tsv_line
    from varclass.lineage.classifier import LineageClassifier
    from varclass.lineage.model import LineageModel
    from varclass.models.store import open_model
    from varclass.parallel import batches

    threadpool_limits(1)
    classifier = LineageClassifier(LineageModel(open_model(None)), MIN_CONFIDENCE, {})
    chunks, model = list(batches(read_fasta([fasta]))), classifier.model
    count = sum(map(len, chunks))

    def timed(work: Callable, items: list) -> tuple[list, float]:
        seconds = min(timeit.repeat(lambda: deque(map(work, items), 0), number=1, repeat=ROUNDS))
        return list(map(work, items)), 1e6 * seconds / count

    _, raw = timed(Path.read_bytes, [fasta])
    _, parsing = timed(lambda path: sum(1 for _ in read_fasta([path])), [fasta])
    alignments, aligning = timed(lambda chunk: classifier.aligner([record.sequence for record in chunk]), chunks)
    encoded, scoring = timed(lambda one: model.score(one.genomes).encoded, alignments)
    _, voting = timed(model._vote, encoded)
    _, translating = timed(lambda one: classifier.translator(one.genomes), alignments)
    results, classifying = timed(lambda one: classifier.classify([""] * len(one.genomes), one), alignments)
    _, writing = timed(lambda rows: list(map(tsv_line, rows)), results)
    parts = {
        "Merely reading the file": raw,
        "Reading it as FASTA": parsing,
        "Alignment": aligning,
        "Tokens and the haplotype readout": scoring - voting,
        "The network": voting,
        "Amino acids": translating,
        "Calls, flags, QC and notation": classifying - scoring - translating,
        "Formatting the row": writing,
    }
    return ((name, f"{micros:.0f}") for name, micros in parts.items())


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--peer-step", type=int, default=1, help="give minimap2 every nth genome")
    arguments, page = parser.parse_args(), ROOT / "docs" / "speed.md"
    with tempfile.TemporaryDirectory() as work:
        rows = whole_processes(arguments.shared / "data" / "sars-cov-2", Path(work), arguments.peer_step)
        replace_section(page, "processes", markdown_table(("Whole process", "Measured"), rows))
        replace_section(page, "stages", markdown_table(("Stage", "µs a genome"), stages(Path(work) / "tenth.fasta")))


if __name__ == "__main__":
    main()
