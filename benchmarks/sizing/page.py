"""The tables and plots of docs/self-sizing.md, from the finished runs."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import spearmanr
from shared_data import markdown_table, replace_section

from sizing.runs import DAMAGE, EPOCH_STEPS, SHIFT_STEP, VIRUSES, Measured

GROWN = {
    "4 classes": "ladder/4",
    "64 classes": "ladder/64",
    "512 classes": "ladder/512",
    "4 simulated variants": "variants/simulated",
    "8 real variants": "variants/real",
    "SST-2": "sst2/dev",
    "Lineages": "lineages/grown",
} | {virus: f"{virus}/grown" for virus in VIRUSES}
ABLATIONS = ("grown", "static, grown size", "one head", "uniform attention", "MLP for DDCL")
SWITCHES = ("--growth paper", "--grow-rank", "--grow-depth")


def spread(values: Iterable[float], form: str) -> str:
    """The mean, then the range."""
    values = list(values)
    mean, low, high = (format(value, form) for value in (np.mean(values), min(values), max(values)))
    return mean if low == high else f"{mean} ({low} to {high})"


def heads(run: Measured) -> int:
    return sum(map(len, run["core"]["network"]["ranks"]))


def counts(runs: Sequence[Measured], measure: Callable[[Measured], object] = heads) -> str:
    return ", ".join(str(measure(run)) for run in runs)


def events(run: Measured, kind: str) -> list[Measured]:
    return [event for event in run["core"]["growth"]["events"] if event["event"] == kind]


def accuracy(runs: Sequence[Measured]) -> str:
    return spread((run["accuracy"] for run in runs), ".2%")


def write_page(done: dict[str, Measured], docs: Path) -> None:
    def seeds(prefix: str) -> list[Measured]:
        return [run for name, run in done.items() if name.rpartition("/")[0] == prefix]

    tables = {
        "size": _size,
        "stability": _stability,
        "recall": _recall,
        "shift": _shift,
        "ablations": _ablations,
        "switches": _switches,
        "claims": _claims,
    }
    for section, table in tables.items():
        replace_section(docs / "self-sizing.md", section, table(seeds))
    _plot(
        {
            "512 classes, shifted": seeds("shift/pruning")[0],
            "SST-2": seeds("sst2/dev")[0],
            "Lineages": seeds("lineages/grown")[0],
        },
        docs / "self-sizing.png",
    )


Seeds = Callable[[str], list[Measured]]


def _size(seeds: Seeds) -> str:
    rows = [
        (
            task,
            counts(runs),
            counts(runs, lambda run: len(events(run, "birth"))),
            spread((run["core"]["growth"]["predicted_heads"] for run in runs), ".0f"),
            ", ".join(sorted({run["core"]["stopped_by"] for run in runs})),
            f"{max(run['core']['parameters'] for run in runs):,}",
            accuracy(runs) if "accuracy" in runs[0] else "",
        )
        for task, runs in ((task, seeds(prefix)) for task, prefix in GROWN.items())
    ]
    seconds = spread((run["seconds"] for run in seeds("sst2/dev")), ".0f")
    header = ("Task", "Heads", "Births", "Predicted K*", "Stopped by", "Parameters, at most", "Accuracy")
    return f"{markdown_table(header, rows)}\n\nSST-2 trained in {seconds} seconds on one core."


def _stability(seeds: Seeds) -> str:
    rows = []
    for task, prefix in ({"Lineages": "lineages", "SST-2": "text"} | {virus: virus for virus in VIRUSES}).items():
        runs, (longer,) = seeds(f"{prefix}/grown"), seeds(f"{prefix}/long")
        losses = [run["loss"] for run in runs]
        rows.append(
            (
                task,
                f"{runs[0]['core']['step']:,}",
                counts(runs),
                heads(longer),
                ", ".join(sorted({run["core"]["stopped_by"] for run in (*runs, longer)})),
                ", ".join(sorted({str(row["threshold"]) for run in (*runs, longer) for row in run["core"]["trace"]})),
                f"{np.mean(losses):.3f}",
                f"{np.ptp(losses):.3f}",
                f"{min(min(run['silenced']) - run['loss'] for run in (*runs, longer)):.3f}",
            )
        )
    header = ("Task", "Steps", "Heads", "Three times as long", "Stopped by", "Threshold", "Held-out loss")
    return markdown_table((*header, "Seeds' spread", "Least rise from silencing a head"), rows)


def _recall(seeds: Seeds) -> str:
    runs = seeds("variants/real")
    rows = [
        (name, f"{total:,}", spread((run["recall"][name][0] / total for run in runs), ".2%"))
        for name, (_, total) in sorted(runs[0]["recall"].items())
    ]
    return markdown_table(("Variant", "Validation genomes", "Recall"), rows)


def _shift(seeds: Seeds) -> str:
    def after(kind: str) -> Callable[[Measured], int]:
        return lambda run: sum(event["step"] > SHIFT_STEP for event in events(run, kind))

    def epochs(run: Measured) -> float:
        regained = (row["step"] for row in run["core"]["trace"] if row["step"] > SHIFT_STEP and row["error"] <= 0.01)
        return (next(regained, math.inf) - SHIFT_STEP) / EPOCH_STEPS

    rows = [
        (
            name,
            counts(runs, after("prune")),
            counts(runs, after("birth")),
            counts(runs),
            spread(map(epochs, runs), ".1f"),
            accuracy(runs),
        )
        for name, runs in ((name, seeds(f"shift/{name}")) for name in ("pruning", "no pruning"))
    ]
    return markdown_table(
        ("", "Pruned after it", "Born after it", "Final heads", "Epochs to 99%", "Final accuracy"), rows
    )


def _ablations(seeds: Seeds) -> str:
    def losses(runs: Sequence[Measured]) -> list[str]:
        return [spread((run[kind] for run in runs), ".3f") for kind in DAMAGE]

    lineages = [("untrained", "1", *losses(seeds("lineages/untrained")))]
    lineages += [(name, counts(seeds(f"lineages/{name}")), *losses(seeds(f"lineages/{name}"))) for name in ABLATIONS]
    text = [(name, counts(seeds(f"text/{name}")), accuracy(seeds(f"text/{name}"))) for name in ABLATIONS]
    return "\n\n".join(
        [
            markdown_table(("Lineages: log loss", "Heads", "clean", *list(DAMAGE)[1:]), lineages),
            markdown_table(("SST-2", "Heads", "Held-out accuracy"), text),
        ]
    )


def _switches(seeds: Seeds) -> str:
    def cells(runs: Sequence[Measured]) -> tuple[str, str]:
        def size(run: Measured) -> str:
            layers = "+".join(str(len(layer)) for layer in run["core"]["network"]["ranks"])
            return layers + ("*" if run["core"]["stopped_by"] == "limit" else "")

        return counts(runs, size), accuracy(runs)

    rows = [("default", *cells(seeds("ladder/512")), *cells(seeds("text/grown")))]
    rows += [(f"`{name}`", *cells(seeds(f"ladder/{name}")), *cells(seeds(f"text/{name}"))) for name in SWITCHES]
    return markdown_table(("", "512 classes: heads", "accuracy", "SST-2: heads", "held-out accuracy"), rows)


def _claims(seeds: Seeds) -> str:
    runs = [run for prefix in GROWN.values() for run in seeds(prefix)]
    several = [run for run in runs if heads(run) >= 3]
    births = [event for run in runs for event in events(run, "birth")]
    prunings = [event for run in runs for event in events(run, "prune")]

    def around(kind: str, measure: str) -> list[float]:
        """After each event, each surviving head's measure one check later, over its value just before."""
        ratios = []
        for run in runs:
            steps = {event["step"] for event in events(run, kind)}
            for before, after in pairwise(run["core"]["trace"]):
                later = {head["id"]: head[measure] for head in after["heads"]}
                if before["step"] in steps:
                    ratios += [later[head["id"]] / head[measure] for head in before["heads"] if head["id"] in later]
        return ratios

    def by_age(measure: str) -> str:
        final = ([head[measure] for head in run["core"]["trace"][-1]["heads"]] for run in several)
        return spread((spearmanr(values, range(len(values))).statistic for values in final), ".2f")

    def share(truths: Iterable[bool]) -> str:
        truths = list(truths)
        return f"{sum(truths)} of {len(truths):,}"

    def jumps(changes: Sequence[Measured]) -> str:
        return spread((event["free_energy_after"] - event["free_energy_before"] for event in changes), ".4f")

    temperatures = [head["temperature"] for run in several for head in run["core"]["trace"][-1]["heads"]]
    usage = [head["usage"] for run in runs for head in run["core"]["trace"][-1]["heads"]]
    falls = share(b["strength"] < a["strength"] for run in runs for a, b in pairwise(events(run, "birth")))
    descents = share(b["free_energy"] <= a["free_energy"] for run in runs for a, b in pairwise(run["core"]["trace"]))
    lost = [
        spread((run["directional_loss"] for run in seeds(f"text/{name}")), ".0%")
        for name in ("static, grown size", "MLP for DDCL")
    ]
    rows = [
        ("Head-count law", f"Observed over predicted heads: {spread((heads(run) / run['core']['growth']['predicted_heads'] for run in runs), '.2f')}"),
        ("Growth follows the NTK gap", f"A birth aimed at u⁺ adds more rᵀKr than {spread((run['percentile'] for run in seeds('ntk/512')), '.0%')} of random ones; chance is 50%"),
        ("Spectral order", f"λ_max was lower than at the birth before in {falls} births"),
        ("Temperature split", f"Final temperatures {spread(temperatures, '.2f')}; rank correlation with birth order {by_age('temperature')}"),
        ("Separation force falls along the order", f"Rank correlation with birth order {by_age('force')}"),
        ("Separation force rises at a birth", f"It rose in {share(ratio > 1 for ratio in around('birth', 'force'))} older heads"),
        ("Prototypes don't collapse", f"Of 16, a head ends using {spread(usage, '.1f')}"),
        ("Pruning is safe", f"Survivors' separation changed by a factor of {spread(around('prune', 'separation'), '.2f')}; their force didn't fall in {share(ratio >= 1 for ratio in around('prune', 'force'))}"),
        ("Free energy never rises", f"It didn't rise between {descents} pairs of checks. Its change at a birth: {jumps(births)}; at a pruning: {jumps(prunings)}"),
        ("The same structure for every seed", f"All three seeds ended with the same count in {share(len(set(map(heads, seeds(prefix)))) == 1 for prefix in GROWN.values())} tasks"),
        ("Less directional loss than an MLP", f"On SST-2, DDCL loses {lost[0]} of the signal, and the MLP {lost[1]}"),
    ]  # fmt: skip
    return markdown_table(("Claim", "Measured"), rows)


def _plot(runs: dict[str, Measured], path: Path) -> None:
    figure = Figure(figsize=(10, 6), layout="constrained")
    grid = figure.subplots(3, len(runs), sharex="col")
    for (title, run), (size, residual, temperature) in zip(runs.items(), grid.T, strict=True):
        trace = run["core"]["trace"]
        steps = [row["step"] for row in trace]
        size.step(steps, [len(row["heads"]) for row in trace], where="pre")
        size.set(title=title, ylim=0)
        size.yaxis.get_major_locator().set_params(integer=True)
        residual.plot(steps, [row["signal"] for row in trace], label="residual signal")
        residual.step(steps, [row["threshold"] for row in trace], "--", label="threshold")
        for head in sorted({head["id"] for row in trace for head in row["heads"]}):
            points = [(row["step"], one["temperature"]) for row in trace for one in row["heads"] if one["id"] == head]
            temperature.plot(*zip(*points, strict=True))
        temperature.set(xlabel="Step")
    for axes, label in zip(grid[:, 0], ("Heads", "Residual", "Temperature of each head"), strict=True):
        axes.set(ylabel=label)
    grid[1, 0].legend()
    figure.savefig(path, dpi=80)
