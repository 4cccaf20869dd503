"""Measures the bundled model on the validation sets, with default settings, and rewrites the tables of its card."""

from pathlib import Path

import numpy as np
from false_bases import plainly_contaminated, region_figures, share_with
from shared_data import CARD, argument_parser, markdown_table, read_tsv, replace_section
from validation import PAIRS, SETS, Called, ConstantVotes, Row, call_set, exact_and_wrong, outcome, score_calls

from varclass.genome.bases import N
from varclass.genome.events import MISSING, Genomes
from varclass.io.sample_sheet import Sample
from varclass.lineage.explainer import LineageExplainer
from varclass.lineage.model import LineageModel
from varclass.lineage.simulate.damage import overwrite
from varclass.models.store import open_model
from varclass.models.summary import AUDITS
from varclass.report.run import Specimen, find_alerts

FLAGS = ("mixture", "recombinant", "contamination", "backfill", "novel")
NEXTCLADE_COLUMNS = {
    "substitutions": "substitutions",
    "deletions": "deletions",
    "insertions": "insertions",
    "aa_substitutions": "aaSubstitutions",
}
LAST_CLADE = "25C"  # Nextclade's file predates the later ones
MASKED_GENOMES = 200
CONFIDENT = 0.9

Calls = dict[str, list[Called]]  # by set


def calls_table(shared: Path, calls: Calls, model: LineageModel) -> str:
    rows = []
    for name, part in SETS.items():
        trained = score_calls(shared, calls[name])
        constant = score_calls(shared, list(call_set(ConstantVotes(model), shared, part)))
        rows.append(
            (
                name,
                f"{trained['genomes']:,}",
                *(f"{trained['calls'][kind]:.2%}" for kind in ("exact", "coarser", "wrong", "no_call", "newer")),
                f"{trained['calibration_error']:.2%}",
                f"{trained['auroc']:.2f}",
                exact_and_wrong(constant["calls"]),
                exact_and_wrong(trained["baseline"]),
            )
        )
    header = ("Set", "Genomes", "Exact", "Coarser", "Wrong", "No call", "Newer", "Calibration error", "AUROC")
    return markdown_table((*header, "Constant votes", "Baseline"), rows)


def flags_table(shared: Path, calls: Calls) -> str:
    rows = [
        (name, *(f"{share_with(flag, [one.result for one in own]):.1%}" for flag in FLAGS))
        for name, own in calls.items()
    ]
    mixture, recombinant = (score_calls(shared, calls[name]) for name in PAIRS)
    return (
        f"{markdown_table(('Set', *(f'`{flag}`' for flag in FLAGS)), rows)}\n\n"
        f"Of those flagged, the components are right for {mixture['components']:.1%} of mixtures and "
        f"{recombinant['components']:.1%} of recombinants, and the breakpoint for {recombinant['breakpoint']:.1%}."
    )


def doubts_list(shared: Path, calls: Calls, length: int) -> str:
    clean = {one.result.name: one.events for one in calls["clean"]}
    backfill, contamination = (
        ([(clean[one.result.name], one.events) for one in calls[name]], [one.result for one in calls[name]])
        for name in ("backfill", "contamination")
    )
    (reverted, reverted_width), (foreign, foreign_width) = (
        region_figures(*one, length) for one in (backfill, contamination)
    )
    plain = plainly_contaminated(*contamination)
    astray = [
        one.result.confidence >= CONFIDENT
        and {outcome(shared, one, column) for column in ("pango_lineage", "second_lineage")} <= {"wrong", "newer"}
        for one in calls["recombinant"]
    ]
    flagged = [
        (one.result.confidence, kind != "wrong")
        for one in calls["clean"]
        if any(map(one.result.finding, FLAGS)) and (kind := outcome(shared, one)) in ("exact", "coarser", "wrong")
    ]
    stated, true = np.mean(flagged, axis=0)
    return (
        f"- `suspect_regions` hold {reverted:.1%} of the false sites on the backfilled set and {foreign:.1%} on the contaminated one. They cover {reverted_width:.1%} and {foreign_width:.1%} of the genome.\n"
        f"- Of the {len(plain):,} contaminated genomes that differ from their clean twin at four sites or more, one of them a gain, {share_with('contamination', plain):.1%} are flagged `contamination`.\n"
        f"- {np.mean(astray):.1%} of the new recombinants get a lineage that is neither parent nor above one, at a confidence of {CONFIDENT} or more.\n"
        f"- The {len(flagged)} clean genomes that have one of these flags and a call state a confidence of {stated:.1%} on average, and {true:.1%} of those calls are true."
    )


def audit_table(model: LineageModel) -> str:
    audit = model.file.document["audit"]
    rows = [
        (text.capitalize(), len(audit[name]["found"]), f"{audit[name]['checked']:,}") for name, text in AUDITS.items()
    ]
    return markdown_table(("Finding", "Lineages", "Of"), rows)


def agreement_table(clean: list[Called], nextclade: list[Row]) -> str:
    by_name = {one.result.name: one.result._asdict() for one in clean}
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


def other_checks(model: LineageModel, clean: list[Called]) -> str:
    explain, rng = LineageExplainer(model), np.random.default_rng(0)
    specimens = [Specimen(0, one.result, one.events, Sample(one.result.name, one.label["date"]), True) for one in clean]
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
    shared, model = argument_parser(__doc__).parse_args().shared, LineageModel(open_model(None))
    calls = {name: list(call_set(model, shared, part)) for name, part in (SETS | PAIRS).items()}
    nextclade = read_tsv(shared / "data" / "sars-cov-2" / "validation" / "nextclade.tsv.gz")
    sections = {
        "calls": calls_table(shared, calls, model),
        "flags": flags_table(shared, calls),
        "doubts": doubts_list(shared, calls, len(model.scheme.reference)),
        "audit": audit_table(model),
        "nextclade": agreement_table(calls["clean"], nextclade),
        "checks": other_checks(model, calls["clean"]),
    }
    for name, text in sections.items():
        replace_section(CARD, name, text)


if __name__ == "__main__":
    main()
