import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import EXAMPLE, needs_shared, read_tsv

ROOT = Path(__file__).parents[1]


def snakemake(folder, *arguments):
    command = [sys.executable, "-m", "snakemake", "--snakefile", ROOT / "Snakefile", "--cores", "2", *arguments]
    return subprocess.run(command, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def planned(folder, *arguments):
    ran = snakemake(folder, "--dry-run", *arguments)
    assert ran.returncode == 0, ran.stdout
    return set(re.findall(r"^(?:local)?rule (\w+):", ran.stdout, re.MULTILINE)) - {"all"}


@pytest.mark.slow
def test_the_example_runs_once_and_a_setting_reruns_only_what_depends_on_it(tmp_path):
    ran = snakemake(tmp_path)
    assert ran.returncode == 0, ran.stdout
    results = tmp_path / "results"
    pairs = list(zip(read_tsv(results / "predictions.tsv"), read_tsv(EXAMPLE.with_name("simulated.tsv")), strict=True))
    assert all(row["name"] == truth["strain"] for row, truth in pairs)
    assert all(row["lineage"] == truth["lineage"] for row, truth in pairs if truth["damage"] == "none")
    assert json.loads((results / "evaluation" / "summary.json").read_text())["exact"] > 0.95
    page = (results / "report" / "report.html").read_text()
    assert all(text in page for text in ("<td>Mixture</td>", "<td>Recombinant</td>", "Where each head attends"))
    assert "Growth" in (results / "model.html").read_text()
    assert planned(tmp_path) == set()
    assert planned(tmp_path, "--config", "run={lab: Another}") == {"lab_report"}
    assert planned(tmp_path, "--config", "train={growth: paper}") == {
        "train",
        "evaluate",
        "model_report",
        "predict",
        "gather",
        "lab_report",
    }


def test_a_bad_key_is_named_before_any_job(tmp_path):
    ran = snakemake(tmp_path, "--config", "train={stepz: 5}")
    assert ran.returncode != 0 and "stepz" in ran.stdout and not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("routine-run", {"predict", "gather", "lab_report"}),
        ("rsv-a", {"fetch", "train", "model_report"}),
        pytest.param("sst2", {"text_train", "text_predict"}, marks=needs_shared),
        pytest.param("bundled-model", {"ingest", "tokenize", "train", "model_report"}, marks=needs_shared),
    ],
)
def test_each_config_plans_its_own_rules(tmp_path, name, rules):
    checkout = tmp_path / "checkout"
    checkout.mkdir()
    (checkout / "reference_data").symlink_to(ROOT / "reference_data")
    (tmp_path / "shared").symlink_to(ROOT.parent / "shared")
    assert planned(checkout, "--configfile", ROOT / "pipelines" / "config" / f"{name}.yaml") == rules
