import json
from pathlib import Path
from typing import Annotated, Any

import typer

_LISTED_FINDINGS = 10


def info(
    model: Annotated[str | None, typer.Argument(help="A model file. [default: the bundled model]")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    report: Annotated[Path | None, typer.Option(help="Also write an HTML report on its growth and its heads.")] = None,
    newick: Annotated[Path | None, typer.Option(help="Also write its lineages as a Newick tree.")] = None,
) -> None:
    """Describe a model: its size, how it grew, and what it was trained on."""
    from varclass.core.history import STOPPING_CAUSES
    from varclass.io.files import refuse_overwrite
    from varclass.models.store import model_path, open_model
    from varclass.models.summary import AUDITS, summarise

    opened = open_model(model)
    for output in (report, newick):
        refuse_overwrite(output, [model_path(model)])
    if newick:
        from varclass.lineage.model import scheme_of
        from varclass.report.newick import write_lineage_tree

        write_lineage_tree(newick, scheme_of(opened))
    if report:
        from varclass.report.model_report import write_model_report

        write_model_report(report, opened)
    summary = summarise(opened)
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    provenance = summary["provenance"]
    summary["stopped_by"] += f": {STOPPING_CAUSES[summary['stopped_by']]}"
    for name, value in (summary | {"trained": provenance["trained"]}).items():
        if not isinstance(value, dict | list) and value not in (None, ""):
            print(f"{name.replace('_', ' '):<18}{_show(value)}")
    sections = {
        "growth": [f"step {one['step']:<6}{one['event']:<10}heads: {one['heads']}" for one in summary["growth"]],
        "trained on": [f"{role:<16}{one['file']}" for role, one in provenance["inputs"].items()],
        "qc thresholds (0 is off)": [f"{name:<20}{value:g}" for name, value in summary.get("qc", {}).items()],
    }
    for check, findings in (summary.get("audit") or {}).items():
        if findings["checked"]:
            sections[f"audit: {AUDITS[check]}"] = _audit_lines(findings["found"], findings["checked"])
    for title, lines in sections.items():
        if lines:
            print(f"\n{title}", *lines, sep="\n  ")


def _audit_lines(found: dict[str, str], checked: int) -> list[str]:
    more = f"; --json or --report lists more than these {_LISTED_FINDINGS}" if len(found) > _LISTED_FINDINGS else ""
    listed = [f"{lineage:<16}{finding}" for lineage, finding in list(found.items())[:_LISTED_FINDINGS]]
    return [f"{len(found):,} of {checked:,}{more}", *listed]


def _show(value: Any) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.2f}" if isinstance(value, float) else str(value)
