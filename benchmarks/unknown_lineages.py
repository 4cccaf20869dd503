"""What models do with lineages left out of their training, and what an update restores. Rewrites docs/training.md."""

import json
import os
import shutil
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from shared_data import ROOT, argument_parser, read_tsv, replace_section, scheme_files, score, share_flagged, varclass

from varclass.lineage.model import scheme_of
from varclass.models.store import open_model

STEPS = 500  # what is tested here rests on the haplotypes, not on long training
SUBLINEAGES, GENOMES = 20, range(5, 41)


@contextmanager
def dataset_server(shared: Path, root: Path) -> Iterator[list[str]]:
    """Serves the April 2025 dataset on loopback. Yields the options that point `update` at it."""
    files = scheme_files(shared)
    shutil.make_archive(str(root / "sars-cov-2" / "april" / "dataset"), "zip", files.dataset)
    shutil.copyfile(files.aliases, root / "alias_key.json")
    index = {"collections": [{"datasets": [{"path": "sars-cov-2", "version": {"tag": "april"}}]}]}
    (root / "index.json").write_text(json.dumps(index))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield ["--server", url, "--aliases-url", f"{url}/alias_key.json"]
        server.shutdown()


def measure(shared: Path, work: Path) -> Iterator[str]:
    data, bundled = shared / "data" / "sars-cov-2", scheme_of(open_model(None))
    hierarchy = bundled.hierarchy
    labels = [row["pango_lineage"] for row in read_tsv(data / "validation" / "metadata.tsv")]
    sources = [f"--{name}={path}" for name, path in asdict(scheme_files(shared)).items() if path]
    sources += ["--sequences", data / "train" / "sequences.fasta.xz", "--metadata", data / "train" / "metadata.tsv"]

    def train(name: str, *excluded: str) -> Path:
        varclass("train", *sources, *excluded, "--steps", STEPS, "--threads", 1, "-o", work / name)
        return work / name

    def calls(model: object) -> list[tuple[str, dict[str, str]]]:
        varclass("predict", data / "validation" / "sequences.fasta.xz", "--model", model, "-o", work / "calls.tsv")
        return list(zip(labels, read_tsv(work / "calls.tsv"), strict=True))

    model = train("no-ba.2.86", "--exclude-lineage=BA.2.86", "--exclude-recombinants")
    known = set(open_model(model).document["labels"])
    rows = [row for label, row in calls(model) if label not in known]
    yield f"- Without BA.2.86 and its recombinants, {share_flagged(rows, 'novel'):.2%} of their {len(rows):,} genomes are flagged `novel`."

    sizes = Counter(
        name for label in labels for name in hierarchy.ancestry(label)[:-1] if not hierarchy.descends(label, ["XFG"])
    )
    chosen = np.random.default_rng(0).choice(
        sorted(name for name in sizes if sizes[name] in GENOMES), SUBLINEAGES, replace=False
    )
    model = train("no-xfg", *(f"--exclude-lineage={name}" for name in (*chosen, "XFG")))
    before = calls(model)
    parents = {
        name
        for root in hierarchy.names
        for one in hierarchy.pango.recombinant_parents(root)
        for name in hierarchy.ancestry(one)
    }
    childless = [name for name in chosen if name not in parents]
    every, ordinary = (
        [row["lineage"] in hierarchy.ancestry(label) for label, row in before if hierarchy.descends(label, names)]
        for names in (chosen, childless)
    )
    yield (
        f"- Without {SUBLINEAGES} sublineages, drawn at random from those with {GENOMES[0]} to {GENOMES[-1]} genomes, "
        f"{np.mean(every):.1%} of their {len(every)} genomes get the parent or another ancestor. For the {len(childless)} "
        f"of them that gave rise to no recombinant, it is {np.mean(ordinary):.1%} of {len(ordinary)}."
    )

    with dataset_server(shared, work / "server") as server:
        varclass("update", "--from", model, "--name", "learnt", "--threads", 1, *server)
        varclass("update", "--threads", 1, *server)
    xfg = [
        np.mean(
            [hierarchy.descends(row["lineage"], ["XFG"]) for label, row in run if hierarchy.descends(label, ["XFG"])]
        )
        for run in (before, calls("learnt"))
    ]
    yield f"- A model without XFG calls {xfg[0]:.0%} of XFG's genomes XFG, and {xfg[1]:.1%} after an update from the April 2025 dataset."
    calls("sars-cov-2")
    updated, kept = score(shared, "validation", work / "calls.tsv")["calls"], scheme_of(open_model("sars-cov-2"))
    before_update, after_update = (
        {one.hierarchy.names[lineage] for lineage in one.haplotypes.lineages} for one in (bundled, kept)
    )
    yield (
        f"- After that update the bundled model can still call {len(before_update & after_update):,} of its {len(before_update):,} "
        f"callable lineages, with {updated['exact']:.2%} exact and {updated['wrong']:.2%} wrong."
    )


def main() -> None:
    shared, lines = argument_parser(__doc__).parse_args().shared, []
    with tempfile.TemporaryDirectory() as work:
        os.environ |= {"VARCLASS_DATA": work, "no_proxy": "127.0.0.1"}
        for line in measure(shared, Path(work)):
            print(line, flush=True)
            lines.append(line)
    replace_section(ROOT / "docs" / "training.md", "unknown", "\n".join(lines))


if __name__ == "__main__":
    main()
