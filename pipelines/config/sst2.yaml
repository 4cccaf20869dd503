# The text adapter on GLUE's SST-2.
outdir: results/sst2
name: sst2
text:
  train: ../shared/data/sst2/train.tsv
  predict: ../shared/data/sst2/dev.tsv
