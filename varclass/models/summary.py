"""What a model file says of itself."""

from datetime import date, timedelta
from typing import Any

from varclass.core.history import stopping_cause
from varclass.models.model_file import FORMAT_VERSION, ModelFile

_SIX_MONTHS = timedelta(days=183)


def summarise(model: ModelFile) -> dict[str, Any]:
    document, core = model.document, model.document["core"]
    ranks, growth = core["network"]["ranks"], core["growth"]
    summary = {
        "model": model.id,
        "kind": model.kind,
        "format": FORMAT_VERSION,
        "lineages": len(document["labels"]),
        "parameters": core["parameters"],
        "heads": sum(map(len, ranks)),
        "layers": len(ranks),
        "stopped_by": stopping_cause(core),
        "task_complexity": growth["complexity"],
        "predicted_heads": growth["predicted_heads"],
        "steps": core["step"],
        "growth": growth["events"],
        "provenance": document["provenance"],
    }
    if scheme := document.get("scheme"):
        summary |= {
            "reference": scheme["reference"]["name"],
            "lineage_data": scheme["updated"],
            "haplotypes": len(model.arrays["haplotypes.parents"]),
            "changes": len(model.arrays["haplotypes.keys"]),
            "real_genomes": document["real_genomes"],
            "temperature": document["temperature"],
            "held_out": document["held_out"],
            "network_from": document.get("network_from"),
            "qc": {name: value for name, value in scheme["qc"].items() if isinstance(value, int | float)},
        }
    return summary


def staleness(model: ModelFile) -> str:
    """A warning if the model's newest lineage data is over six months old."""
    updated = model.document.get("scheme", {}).get("updated", "")
    if not updated or updated >= str(date.today() - _SIX_MONTHS):
        return ""
    return f"The model's newest lineage data is from {updated}; `varclass update` adds the lineages named since."
