# Rebuilds reference_data/sars-cov-2.varclass. Its card says where each source comes from.
outdir: results/bundled
name: sars-cov-2
shards: 1
scheme:
  dataset: ../shared/data/sars-cov-2/nextclade-dataset
  barcodes: ../shared/data/sars-cov-2/usher_barcodes.csv.gz
  aliases: ../shared/data/sars-cov-2/pango/alias_key.json
  designations: ../shared/data/sars-cov-2/pango/designation_dates.tsv
  notes: ../shared/data/sars-cov-2/pango/lineage_notes.txt
  clades: ../shared/data/sars-cov-2/pango/clades.tsv
labelled:
  sequences: ../shared/data/sars-cov-2/train/sequences.fasta.xz
  metadata: ../shared/data/sars-cov-2/train/metadata.tsv
split:
  test_share: 0
