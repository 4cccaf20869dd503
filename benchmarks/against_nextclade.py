"""Trains a model from the tree that Nextclade ran with, and rewrites the card's table of both, beside the bundled model."""

from collections.abc import Callable
from pathlib import Path

from shared_data import CARD, ROOT, argument_parser, markdown_table, read_tsv, replace_section, scheme_files, varclass
from validation import SETS, Row, call_set, exact_and_wrong, labels_of, score_calls, score_rows

from varclass.lineage.model import LineageModel
from varclass.models.store import open_model

HEADER = ("Set", "Genomes", "Nextclade", "varclass, from that tree alone", "Its calibration error", "varclass, bundled")


def compare(shared: Path, part: str, models: list[LineageModel], keep: Callable[[Row], bool]) -> tuple[str, ...]:
    table = read_tsv(shared / "nextclade" / "sars-cov-2" / f"{part}.tsv.xz")
    calls = [{"name": row["seqName"], "lineage": row["Nextclade_pango"]} for row in table]
    theirs = score_rows(shared, calls, list(filter(keep, labels_of(shared, part))))
    from_tree, bundled = (score_calls(shared, list(call_set(model, shared, part)), keep) for model in models)
    return (
        f"{theirs['genomes']:,}",
        exact_and_wrong(theirs["calls"]),
        exact_and_wrong(from_tree["calls"]),
        f"{from_tree['calibration_error']:.1%}",
        exact_and_wrong(bundled["calls"]),
    )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--work", type=Path, default=ROOT / "results" / "versus", help="keeps the trained model")
    arguments = parser.parse_args()
    shared, files = arguments.shared, scheme_files(arguments.shared)
    arguments.work.mkdir(parents=True, exist_ok=True)
    if not (path := arguments.work / "tree.varclass").exists():
        varclass("train", "--dataset", files.dataset, "--aliases", files.aliases, "--threads", 1, "-o", path)
    models = [LineageModel(open_model(one)) for one in (path, None)]
    in_tree = set(models[0].scheme.hierarchy.names)

    def is_known(label: Row) -> bool:
        return label["pango_lineage"] in in_tree

    def is_pangolins(label: Row) -> bool:
        return is_known(label) and label["labelled_by"] == "pangolin"

    rows = [(name, *compare(shared, part, models, is_known)) for name, part in SETS.items()]
    rows.append(("clean, labelled by pangolin", *compare(shared, SETS["clean"], models, is_pangolins)))
    print(table := markdown_table(HEADER, rows))
    replace_section(CARD, "versus", table)


if __name__ == "__main__":
    main()
