# One machine with one GPU. Set `train: {device: cuda}` in the config too.
cores: all
resources:
  gpu: 1
rerun-incomplete: true
