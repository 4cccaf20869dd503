"""Runs the workflow on the training set repacked as a GISAID tar, and checks its labels against the plain files'."""

import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from shared_data import ROOT, argument_parser, read_tsv, scheme_files, varclass
from xopen import xopen

from varclass.io.fasta import read_fasta


def main() -> None:
    shared = argument_parser(__doc__).parse_args().shared.resolve()
    train, files = shared / "data" / "sars-cov-2" / "train", scheme_files(shared)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        with xopen(work / "1.sequences.fasta.xz", "wb", compresslevel=0) as handle:
            for record in read_fasta([train / "sequences.fasta.xz"]):
                handle.write(b">hCoV-19/%b%b" % (record.name.encode(), record.sequence))
        rows = (
            f"hCoV-19/{row['strain']}\t{row['date']}\t?\t{row['pango_lineage']}\n"
            for row in read_tsv(train / "metadata.tsv")
        )
        (work / "1.metadata.tsv").write_text("strain\tdate\tage\tpangolin_lineage\n" + "".join(rows))
        with tarfile.open(work / "gisaid.tar", "w") as archive:
            for path in sorted(work.glob("1.*")):
                archive.add(path, path.name)
        settings = {
            "scheme": {"dataset": str(files.dataset), "aliases": str(files.aliases)},
            "labelled": {"sequences": "gisaid.tar"},
            "split": {"test_share": 0.03, "rare": 30},
            "train": {"steps": 200},
        }
        (work / "config.json").write_text(json.dumps(settings))
        command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "-c2", "--configfile", "config.json"]
        subprocess.run(command, cwd=work, check=True)
        varclass("ingest", train / "sequences.fasta.xz", "--metadata", train / "metadata.tsv", "-o", work / "plain")
        packed, plain = (
            [
                (row["strain"].removeprefix("hCoV-19/"), row["lineage"], row["date"])
                for row in read_tsv(path / "metadata.tsv")
            ]
            for path in (work / "results" / "ingest", work / "plain")
        )
        print((work / "results" / "evaluation" / "summary.json").read_text())
    if packed != plain:
        raise SystemExit("The labels differ.")
    print(f"All {len(plain):,} labels and dates agree.")


if __name__ == "__main__":
    main()
