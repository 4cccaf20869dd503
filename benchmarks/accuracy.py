"""Measures the bundled model on the validation sets, with default settings, and rewrites the tables of its card."""

import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
from shared_data import ROOT, argument_parser, markdown_table, read_tsv, replace_section, score, share_flagged, varclass

from varclass.defaults import MIN_CONFIDENCE
from varclass.genome.bases import N
from varclass.genome.events import MISSING, Genomes
from varclass.io.fasta import read_fasta
from varclass.io.sample_sheet import Sample
from varclass.lineage.classifier import LineageClassifier
from varclass.lineage.explainer import LineageExplainer
from varclass.lineage.model import LineageModel
from varclass.lineage.simulate.damage import overwrite
from varclass.models.store import open_model
from varclass.report.run import Specimen, find_alerts

CARD = ROOT / "reference_data" / "README.md"
SETS = {
    name or "clean": f"validation-{name}".rstrip("-") for name in ("", "dropout", "backfill", "contamination", "spike")
}
PAIRS = {name: f"validation-{name}" for name in ("mixture", "recombinant")}
FLAGS = ("mixture", "recombinant", "backfill", "novel")
NEXTCLADE_COLUMNS = {
    "substitutions": "substitutions",
    "deletions": "deletions",
    "insertions": "insertions",
    "aa_substitutions": "aaSubstitutions",
}
LAST_CLADE = "25C"  # Nextclade's file predates the later ones
MASKED_GENOMES = 200

Rows = list[dict[str, str]]


def calls_table(scores: dict[str, dict]) -> str:
    rows = [
        (
            name,
            f"{one['genomes']:,}",
            *(f"{one['calls'][outcome]:.2%}" for outcome in ("exact", "coarser", "wrong", "no_call", "newer")),
            f"{one['calibration_error']:.2%}",
            f"{one['auroc']:.2f}",
            f"{one['baseline']['exact']:.2%} / {one['baseline']['wrong']:.2%}",
        )
        for name, one in ((name, scores[name]) for name in SETS)
    ]
    header = (
        "Set",
        "Genomes",
        "Exact",
        "Coarser",
        "Wrong",
        "No call",
        "Newer",
        "Calibration error",
        "AUROC",
        "Baseline exact / wrong",
    )
    return markdown_table(header, rows)


def flags_table(results: dict[str, Rows], scores: dict[str, dict]) -> str:
    rows = [(name, *(f"{share_flagged(own, flag):.1%}" for flag in FLAGS)) for name, own in results.items()]
    mixture, recombinant = (scores[name] for name in PAIRS)
    return (
        f"{markdown_table(('Set', *(f'`{flag}`' for flag in FLAGS)), rows)}\n\n"
        f"Of those flagged, the components are right for {mixture['components']:.1%} of mixtures and "
        f"{recombinant['components']:.1%} of recombinants, and the breakpoint for {recombinant['breakpoint']:.1%}."
    )


def agreement_table(results: Rows, nextclade: Rows) -> str:
    by_name = {row["name"]: row for row in results}
    pairs = [(by_name[row["strain"]], row) for row in nextclade]

    def items(cell: str, column: str) -> set[str]:
        return {one for one in cell.split(",") if one and (column != "substitutions" or 100 < int(one[1:-1]) <= 29700)}

    rows = []
    for ours, theirs in NEXTCLADE_COLUMNS.items():
        sets = [(items(own[ours], ours), items(other[theirs], ours)) for own, other in pairs]
        both, found, expected = np.sum([(len(one & other), len(one), len(other)) for one, other in sets], axis=0)
        rows.append((f"`{ours}`", f"{both / found:.2%}", f"{both / expected:.2%}"))
    clades = [own["clade"] == other["clade_nextstrain"] for own, other in pairs if not LAST_CLADE < own["clade"] < "3"]
    return f"{markdown_table(('Column', 'Precision', 'Recall'), rows)}\n\n`clade` agrees for {np.mean(clades):.2%} of {len(clades):,} genomes."


def other_checks(folder: Path) -> str:
    model = LineageModel(open_model(None))
    classifier = LineageClassifier(model, MIN_CONFIDENCE, {})
    explain = LineageExplainer(model)
    rng = np.random.default_rng(0)
    records = read_fasta([folder / "sequences.fasta.xz"])
    dates = {row["strain"]: row["date"] for row in read_tsv(folder / "metadata.tsv")}
    specimens: list[Specimen] = []
    while batch := list(islice(records, 64)):
        specimens += (
            Specimen(0, result, events, Sample(result.name, dates[result.name]), True)
            for result, events in classifier.with_events(batch)
        )
    early = sum(alert.kind == "Early date" for alert in find_alerts(specimens, None, model.scheme))
    names = np.array(model.scheme.hierarchy.names)[model.scheme.haplotypes.lineages]
    length = len(model.scheme.reference)
    wins = []
    for one in specimens:
        why = explain(one.result, one.events)
        margin = why.margins[0] if why.margins else None
        if not margin or not margin.votes or margin.votes[0].total <= 0 or margin.votes[0].name.startswith("del"):
            continue
        top, sites = int(margin.votes[0].name[1:-1]), [int(name[1:-1]) for name in one.result.substitutions.split(",")]
        other = rng.choice([site for site in sites if site != top] or sites)
        blank = np.array([[MISSING, 0, length, N]], np.int32)
        scores = model.score(
            Genomes.of([overwrite(one.events, blank, np.array([site - 1, site]), length) for site in (top, other)])
        ).scores
        without_top, without_other = scores[names == why.explained].max(0) - scores[names == margin.rival].max(0)
        wins.append(without_top < without_other)
        if len(wins) == MASKED_GENOMES:
            break
    held = model.file.document["held_out"]
    return (
        f"- Training: on {held['real_genomes']:,} genomes held out of the training set, damaged, the log loss is "
        f"{held['trained']['log_loss']:.3f}, against {held['untrained']['log_loss']:.3f} untrained.\n"
        f"- Explanations: in {np.mean(wins):.1%} of {len(wins)} clean genomes whose margin rests on a substitution seen, "
        "masking the top-ranked one lowers the margin more than masking a random other.\n"
        f"- Dates: the report's early-date warning falls on {early / len(specimens):.2%} of the clean set."
    )


def main() -> None:
    shared = argument_parser(__doc__).parse_args().shared
    data, results, scores = shared / "data" / "sars-cov-2", {}, {}
    with tempfile.TemporaryDirectory() as work:
        for name, part in (SETS | PAIRS).items():
            path = Path(work) / f"{name}.tsv"
            varclass("predict", data / part / "sequences.fasta.xz", "-o", path)
            results[name], scores[name] = read_tsv(path), score(shared, part, path)
    replace_section(CARD, "calls", calls_table(scores))
    replace_section(CARD, "flags", flags_table(results, scores))
    replace_section(
        CARD, "nextclade", agreement_table(results["clean"], read_tsv(data / "validation" / "nextclade.tsv.gz"))
    )
    replace_section(CARD, "checks", other_checks(data / "validation"))


if __name__ == "__main__":
    main()
