# A lab's own classifier, from a GISAID download and the public tree. A tar for Augur holds its own metadata.
outdir: results/gisaid
name: our-sars-cov-2
scheme:
  download: sars-cov-2
  aliases: data/alias_key.json
labelled:
  sequences: data/gisaid_auspice_input.tar
