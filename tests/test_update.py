import json
import os
import shutil
import socket
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
from conftest import TOY_TREE, must, read_tsv, toy_changes, write_toy_dataset
from test_full_disk import full_disk

from varclass.lineage.model import scheme_of
from varclass.models.age import staleness
from varclass.models.store import open_model


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A Nextclade server on loopback, and a way to publish the toy virus on it."""
    root = tmp_path / "server"
    root.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setenv("VARCLASS_SERVER", f"http://127.0.0.1:{httpd.server_port}")
        monkeypatch.setenv("VARCLASS_ALIASES_URL", f"http://127.0.0.1:{httpd.server_port}/alias_key.json")
        monkeypatch.setenv("no_proxy", "127.0.0.1")

        def publish(tag, tree):
            shutil.make_archive(
                root / "lab" / "toy" / tag / "dataset", "zip", write_toy_dataset(tmp_path / tag, tree, tag)
            )
            datasets = [{"path": "lab/toy", "shortcuts": ["toy"], "version": {"tag": tag}}]
            (root / "index.json").write_text(json.dumps({"collections": [{"datasets": datasets}]}))

        publish.root = root
        yield publish
        httpd.shutdown()


def test_update_learns_new_lineages_keeps_old_ones_and_survives_being_offline(varclass, server, toy):
    server("2020-01-01", {"A": {"A.1": TOY_TREE["A"]["A.1"]}})
    must("update", "toy", "--steps", 20)
    before = varclass("predict", toy.sequences, "--model", "toy")
    assert "A.2.1" not in {row["lineage"] for row in before.rows}
    assert "warning" not in before.err  # the data are old, but the update has just found nothing newer
    server("2999-01-01", {"A": {"A.2": {"A.2.1": {}}, "A.3": {}}})
    must("update", "toy", "--steps", 20)
    after = varclass("predict", toy.sequences, "--model", "toy")
    assert {row["lineage"] for row in after.rows} == {row["lineage"] for row in read_tsv(toy.metadata)}
    assert "warning" not in after.err
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        varclass("update", "toy", "--server", f"http://127.0.0.1:{closed.getsockname()[1]}").refused(
            "online", "nothing was changed"
        )
    varclass("update", "unheard-of").refused("no such dataset")
    assert open_model("toy").id == after.rows[0]["model"]


def test_fetch_on_a_full_disk_names_its_output(varclass, server, tmp_path):
    server("2020-01-01", TOY_TREE)
    with full_disk():
        ran = varclass("fetch", "toy", "-o", tmp_path / "toy.zip")
    ran.refused(f"{tmp_path / 'toy.zip'}: can't be written", "TMPDIR")


def test_a_pango_models_update_brings_barcodes_withdrawals_dates_and_clades(varclass, server, toy, tmp_path):
    server("2020-01-01", TOY_TREE)
    (server.root / "alias_key.json").write_text('{"A": ""}')
    (server.root / "lineage_notes.txt").write_text("A\tThe root\nA.2\tIn use\n*A.2.1\tWithdrawn\n")
    (server.root / "clade_display_names.yml").write_text("26Z: 26Z (A.1.9)\n")
    (server.root / "lineage_designation_date.csv").write_text("lineage,designation_date\nA.1.9,2026-02-03\n")
    barcodes = {"A.1": toy_changes("A.1"), "A.1.9": toy_changes("A.1") + toy_changes("A.1.9")}
    table = pd.DataFrame({name: dict.fromkeys(changes, 1.0) for name, changes in barcodes.items()}).T.fillna(0)
    table.reset_index().to_feather(server.root / "usher_barcodes.feather")
    must("train", "--from", toy.model, "--aliases", server.root / "alias_key.json", "--steps", 2, "-o", tmp_path / "m")
    must("update", "toy", "--from", tmp_path / "m", "--steps", 20)
    called = {row["lineage"] for row in varclass("predict", toy.sequences, "--model", "toy").rows}
    assert called == {row["lineage"] for row in read_tsv(toy.metadata)} - {"A.2.1"}
    assert "withdrawn" in varclass("lineage", "A.2.1", "--model", "toy").out
    told = varclass("lineage", "A.1.9", "--model", "toy").out
    assert all(word in told for word in ("26Z", "2026-02-03", *toy_changes("A.1.9")))
    assert scheme_of(open_model("toy")).updated == "2026-02-03"

    (server.root / "usher_barcodes.feather").unlink()
    assert "Going on without the barcodes" in varclass("update", "toy", "--steps", 2).err
    address = os.environ["VARCLASS_SERVER"] + "/usher_barcodes.feather"
    varclass("update", "toy", "--barcodes-url", address).refused(address)


@pytest.mark.parametrize(
    ("changes", "options", "remedy"),
    [
        ({}, {}, "`varclass train --from MODEL`"),
        ({"dataset": "rsv_a"}, {}, "`varclass update rsv_a --from MODEL`"),
        ({"name": "rsv_a"}, {"dataset": "rsv_a"}, "`varclass update rsv_a`"),
        ({"name": "our rsv"}, {"dataset": "rsv_a"}, "`varclass update rsv_a --name 'our rsv'`"),
    ],
)
def test_the_age_warning_names_the_command_for_its_virus(toy, changes, options, remedy):
    model = open_model(toy.model)
    provenance = model.document["provenance"] | {"trained": "2020-01-01", "options": options}
    old = {"scheme": model.document["scheme"] | {"updated": "2020-01-01"}, "provenance": provenance}
    assert remedy in staleness(replace(model, document=model.document | old | changes))
