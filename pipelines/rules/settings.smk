# The validated config, and what follows from it.

import shlex
import sys
from pathlib import Path

from snakemake.exceptions import WorkflowError
from snakemake.utils import update_config, validate

ROOT = Path(workflow.basedir)

if not config.keys() & {"scheme", "labelled", "model", "text"} and not config.get("run", {}).get("sequences"):
    example = ROOT / "reference_data" / "example"
    given = dict(config)
    config.update(
        name="simulated-example",
        scheme={"reference": str(example.parent / "sars-cov-2.varclass")},
        labelled={
            "sequences": str(example / "simulated-labelled.fasta.xz"),
            "metadata": str(example / "simulated-labelled.tsv"),
        },
        train={"steps": 300},
        run={
            "sequences": str(example / "simulated.fasta.xz"),
            "samples": str(example / "samples.csv"),
            "lab": "Simulated example",
        },
    )
    update_config(config, given)

validate(config, "../config.schema.yaml")

SCHEME, SPLIT, TRAIN, RUN = (config[name] for name in ("scheme", "split", "train", "run"))
LABELLED = config.get("labelled", {})
TRAINS = bool(SCHEME) or (bool(LABELLED) and "model" not in config)
if TRAINS and len(SCHEME.keys() & {"download", "dataset", "reference"}) != 1:
    raise WorkflowError("scheme: give exactly one of download, dataset and reference")
if TRAINS and "model" in config:
    raise WorkflowError("model: uses a finished model, so remove it or remove scheme")

OUT = config["outdir"]
SHARDS = range(1, config["shards"] + 1)
SPLITS = TRAINS and bool(LABELLED) and any(SPLIT.get(name) for name in ("test_share", "after", "hold_out"))
DEVICE_ENV = str(ROOT / "envs" / ("gpu.yaml" if TRAIN["device"] == "cuda" else "cpu.yaml"))
CPU_ENV = str(ROOT / "envs" / "cpu.yaml")

SCHEME_FILES = {name: path for name, path in SCHEME.items() if name != "download"}
if "download" in SCHEME:
    SCHEME_FILES["dataset"] = f"{OUT}/dataset.zip"
REFERENCE_FILES = {name: path for name, path in SCHEME_FILES.items() if name in ("dataset", "reference", "annotation")}
INGESTED = {"sequences": f"{OUT}/ingest/sequences.fasta.zst", "metadata": f"{OUT}/ingest/metadata.tsv"}
TRAINING, TESTING = (
    {"sequences": f"{OUT}/split/{part}.fasta.zst", "metadata": f"{OUT}/split/{part}.tsv"} if SPLITS else INGESTED
    for part in ("train", "test")
)
TOKENS = [f"{OUT}/tokens/{shard}.parquet" for shard in SHARDS] if LABELLED else []
MODEL = f"{OUT}/{config['name']}.varclass" if TRAINS else config.get("model", "sars-cov-2")
MODEL_FILE = [MODEL] if TRAINS or Path(MODEL).is_file() else []
GENOMES = RUN.get("sequences", TESTING["sequences"] if SPLITS else [])

# Jobs run this checkout's code, in snakemake's own Python or in the rule's conda environment.
python = "python" if workflow.deployment_settings.deployment_method else shlex.quote(sys.executable)
shell.prefix(
    f'set -euo pipefail; varclass() {{{{ PYTHONPATH={shlex.quote(str(ROOT))} {python} -m varclass "$@"; }}}}; '
)


def options(settings, *names):
    """Settings as `--name=value` words. A list repeats its option, and what isn't set is left out."""
    return [
        f"--{name.replace('_', '-')}={value}"
        for name in names or settings
        if name in settings
        for value in (settings[name] if isinstance(settings[name], list) else [settings[name]])
    ]


def final_outputs():
    wanted = {
        "model.html": TRAINS,
        "evaluation/summary.json": SPLITS or (LABELLED and not TRAINS),
        "predictions.tsv": GENOMES,
        "report/report.html": GENOMES and RUN["report"],
        "text/predictions.tsv": "text" in config,
    }
    return [f"{OUT}/{name}" for name, is_wanted in wanted.items() if is_wanted]
