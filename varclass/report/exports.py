"""A run's results for other systems: MultiQC's custom content, and a FHIR R4 bundle."""

import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from markupsafe import escape

from varclass.report.run import Specimen

_LOINC = "http://loinc.org"
_SARS_COV_2_CODES = {"panel": "96894-1", "lineage": "96895-8", "clade": "96896-6", "variant": "96741-4"}
_TITLES = {"panel": "Viral genome sequencing panel", "lineage": "Lineage", "clade": "Clade", "variant": "Variant name"}
_LABORATORY = {
    "coding": [{"system": "http://terminology.hl7.org/CodeSystem/observation-category", "code": "laboratory"}]
}


def multiqc_table(specimens: Sequence[Specimen]) -> dict[str, Any]:
    columns = ("lineage", "confidence", "clade", "coverage", "qc_status", "flags")
    repeats = Counter(one.sample.id for one in specimens)

    def inert(cell: object) -> object:
        return str(escape(cell)) if isinstance(cell, str) else cell  # MultiQC writes cells into its page as they are

    return {
        "id": "varclass",
        "section_name": "varclass",
        "description": "Lineage calls, with the probability that each genome is that lineage or a descendant.",
        "plot_type": "table",
        "pconfig": {"id": "varclass_table", "title": "varclass: lineage calls"},
        "headers": {
            name: {"format": "{:,.3f}", "min": 0, "max": 1} if name in ("confidence", "coverage") else {}
            for name in columns
        },
        "data": {
            inert(one.sample.id + (f" ({one.number})" if repeats[one.sample.id] > 1 else "")): {
                name: inert(getattr(one.result, name)) for name in columns
            }
            for one in specimens
        },
    }


def fhir_bundle(
    specimens: Sequence[Specimen], issued: str, lab: str, notice: str, is_sars_cov_2: bool
) -> dict[str, Any]:
    """A report for each sample that is no control. It names the specimen only: the LIMS owns the patient."""
    codes = _SARS_COV_2_CODES if is_sars_cov_2 else {}
    entries = [
        entry for one in specimens if not one.sample.control for entry in _entries(one, issued, lab, notice, codes)
    ]
    return {"resourceType": "Bundle", "type": "collection", "timestamp": issued} | (
        {"entry": entries} if entries else {}
    )


def _entries(specimen: Specimen, issued: str, lab: str, notice: str, codes: dict[str, str]) -> Iterator[dict[str, Any]]:
    result, sample = specimen.result, specimen.sample

    def url(role: str) -> str:
        return uuid.uuid5(uuid.NAMESPACE_OID, f"{issued} {specimen.number} {result.name} {role}").urn

    def entry(role: str, kind: str, **fields: Any) -> dict[str, Any]:
        # FHIR forbids empty values.
        return {
            "fullUrl": url(role),
            "resource": {"resourceType": kind} | {name: one for name, one in fields.items() if one},
        }

    def code(role: str) -> dict[str, Any]:
        return {"text": _TITLES[role]} | ({"coding": [{"system": _LOINC, "code": codes[role]}]} if codes else {})

    shared = {
        "status": "final",
        "issued": issued,
        "effectiveDateTime": sample.date,
        "performer": [{"display": lab}] if lab else None,
    }
    roles = [role for role in ("lineage", "clade", "variant") if getattr(result, role)]
    yield entry(
        "specimen",
        "Specimen",
        identifier=[{"value": sample.id}],
        collection=sample.date and {"collectedDateTime": sample.date},
    )
    for role in roles:
        note = f"Confidence {result.confidence:g}; QC {result.qc_status}. {result.note}".strip()
        yield entry(
            role,
            "Observation",
            **shared,
            category=[_LABORATORY],
            code=code(role),
            valueString=getattr(result, role),
            specimen={"reference": url("specimen")},
            method={"text": f"varclass, model {result.model}"},
            note=[{"text": note}] if role == "lineage" else None,
        )
    results = [{"reference": url(role)} for role in roles]
    yield entry(
        "panel",
        "DiagnosticReport",
        **shared,
        code=code("panel"),
        specimen=[{"reference": url("specimen")}],
        result=results,
        conclusion=notice,
    )
