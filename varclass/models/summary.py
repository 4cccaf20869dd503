"""What a model file says of itself."""

from typing import Any

from varclass.core.history import stopping_cause
from varclass.models.model_file import ModelFile

# What training checks of a lineage model, and lists under `audit`.
AUDITS = {
    "founders": "lineages whose founder isn't called as itself, with no flag",
    "barcodes": "barcodes that aren't called as their lineage",
    "reverted": "lineages with a site reverted in most of their labelled genomes",
    "renamed": "lineages whose labelled genomes mostly get another name",
}


def summarise(model: ModelFile) -> dict[str, Any]:
    document, core = model.document, model.document["core"]
    ranks, growth = core["network"]["ranks"], core["growth"]
    summary = {
        "model": model.id,
        "kind": model.kind,
        "format": model.format,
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
            "audit": document.get("audit"),
            "qc": {name: value for name, value in scheme["qc"].items() if isinstance(value, int | float)},
        }
    return summary
