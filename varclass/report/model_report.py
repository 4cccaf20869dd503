"""The model's own report: how it grew, and what each head does."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from varclass.core.history import STOPPING_CAUSES, stopping_cause
from varclass.genome.events import Genomes
from varclass.lineage.model import KIND, LineageModel
from varclass.lineage.simulate.damage import damaged_at_random
from varclass.lineage.simulate.genomes import Simulator
from varclass.models.model_file import ModelFile
from varclass.models.summary import AUDITS, summarise
from varclass.report.pages import write_page

SURVEYED_GENOMES = 200
_TOP = 4


def write_model_report(path: Path, file: ModelFile) -> None:
    core = file.document["core"]
    records = [(layer, head) for layer, one in enumerate(core["growth"]["layers"]) for head in one["heads"]]
    latest = {head["id"]: head for row in core["trace"] for head in row["heads"]}
    born = {event["head"]: event["step"] for event in core["growth"]["events"] if event["event"] in ("birth", "layer")}
    heads = [
        {
            "temperature": None,
            "usage": None,
            **latest.get(head["id"], {}),
            **head,
            "layer": layer,
            "born": born.get(head["id"], 0),
        }
        for layer, head in records
    ]
    model = LineageModel(file) if file.kind == KIND else None
    if model:
        held_out = file.document["held_out"]
        for head, habits, without in zip(heads, _survey(model), held_out["without_head"], strict=True):
            head |= habits | {
                f"added_{name}": without[name] - held_out["trained"][name] for name in ("error", "log_loss")
            }
    reference = model.scheme.reference if model else None
    write_page(
        path,
        "model.html",
        reference,
        model=summarise(file),
        stopping_cause=STOPPING_CAUSES[stopping_cause(core)],
        plots=_plots(core["trace"]),
        heads=heads,
        audits=AUDITS,
        surveyed=SURVEYED_GENOMES,
    )


def _plots(trace: list[dict[str, Any]]) -> dict[str, list[list[tuple[int, float]]]]:
    temperatures: dict[int, list[tuple[int, float]]] = {}
    for row in trace:
        for head in row["heads"]:
            if "temperature" in head:
                temperatures.setdefault(head["id"], []).append((row["step"], head["temperature"]))
    plots = {
        "Heads": [[(row["step"], len(row["heads"])) for row in trace]],
        "Residual signal (blue) against the threshold for a birth (red)": [
            [(row["step"], row[name]) for row in trace] for name in ("signal", "threshold")
        ],
        "Temperature of each head": list(temperatures.values()),
        "Free energy": [[(row["step"], row["free_energy"]) for row in trace]],
    }
    return {title: lines for title, lines in plots.items() if lines and lines[0]}


def _survey(model: LineageModel) -> list[dict[str, Any]]:
    """Each head's mean attention and prototype use, on simulated genomes with training's mix of damage."""
    scheme, rng = model.scheme, np.random.default_rng(0)
    simulator = Simulator(scheme)
    clean = [simulator.genome(simulator.haplotype(rng), rng) for _ in range(SURVEYED_GENOMES)]
    genomes, _ = damaged_at_random(Genomes.of(clean), rng.permutation(len(clean)), scheme.reference, rng)
    encoded = model.score(genomes).encoded
    trace, mask = model.network(*encoded.network_inputs), encoded.mask
    queries = (mask / mask.sum(1, keepdims=True) / len(mask))[:, None, :, None]
    received = (trace.attention @ queries)[..., 0].swapaxes(0, 1)[:, mask]  # (H, tokens)
    usage = (trace.assignments @ queries)[..., 0].sum(0)  # (H, K)
    sites = encoded.positions[mask] * len(scheme.reference) / scheme.tiles
    habits = []
    for attention, prototypes, reach in zip(received, usage, model.network.reaches, strict=True):
        genes = Counter(
            {
                gene.name: attention[(gene.span[0] <= sites) & (sites < gene.span[1])].sum()
                for gene in scheme.reference.genes
            }
        )
        habits.append(
            {
                "track": np.bincount(encoded.positions[mask].astype(int), attention).tolist(),
                "genes": genes.most_common(_TOP),
                "prototypes": Counter(dict(enumerate(prototypes.tolist()))).most_common(_TOP),
                "reach": reach * len(scheme.reference) / scheme.tiles,
            }
        )
    return habits
