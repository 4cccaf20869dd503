"""Defaults that the command line and the Python API share."""

MIN_CONFIDENCE = 0.65
MAX_AMBIGUITY = 0.3  # as pangolin's
MIN_DEPTH = 10
_GITHUB = "https://raw.githubusercontent.com"
# By the option of `varclass train` that takes each file.
PANGO_SOURCES = {
    "aliases": f"{_GITHUB}/cov-lineages/pango-designation/master/pango_designation/alias_key.json",
    "notes": f"{_GITHUB}/cov-lineages/pango-designation/master/lineage_notes.txt",
    "barcodes": f"{_GITHUB}/andersen-lab/Freyja/main/freyja/data/usher_barcodes.feather",
    "clades": f"{_GITHUB}/nextstrain/ncov/master/defaults/clade_display_names.yml",
    "designations": f"{_GITHUB}/corneliusroemer/pango-designation-dates/main/data/lineage_designation_date.csv",
}
