# Another virus, from its public Nextclade dataset. Add `run: {sequences: FILE}` for calls and a report.
outdir: results/rsv-a
name: rsv-a
scheme:
  download: nextstrain/rsv/a/EPI_ISL_412866
label: clade_membership
