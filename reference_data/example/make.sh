#!/usr/bin/env bash
# Rewrites the simulated example from the bundled model: a small run, with one of each kind of trouble.
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

simulate() { # the seed, then options
    varclass simulate --seed "$1" "${@:2}" -o "$work/$1.fasta" --metadata "$work/$1.tsv"
}
simulate 1 -n 18 --lineage XFG.3 --lineage NB.1.8.1 --lineage XFG.1.1 --lineage LP.8.1.1 --lineage XEC --lineage BA.3.2
simulate 2 -n 2 --lineage XFG.3 --lineage PQ.2 --damage dropout --share 0.2
simulate 3 -n 1 --lineage LP.8.1.1 --damage backfill
simulate 4 -n 1 --lineage XEC --lineage NB.1.8.1 --damage mixture
simulate 5 -n 1 --lineage BA.3.2 --lineage XFG.3 --damage recombinant
simulate 6 -n 1 --lineage XFG.3 --damage dropout --share 1
cat "$work"/*.fasta | xz -9 >simulated.fasta.xz
awk 'NR == 1 || FNR > 1' "$work"/*.tsv >simulated.tsv
# The genome with nothing read stands as the run's negative control.
awk -F '\t' -v OFS=, 'NR == 1 { print "sample,date,control"; next }
    { blank = $1 ~ /^simulated-6/; print $1, blank ? "" : $3, blank ? "negative" : "" }' simulated.tsv >samples.csv

# What the workflow's example trains on.
varclass simulate --seed 7 -n 280 --metadata simulated-labelled.tsv --lineage PQ.2 --lineage XFG.3 --lineage NB.1.8.1 \
    --lineage XFG.1.1 --lineage LP.8.1.1 --lineage XEC --lineage BA.3.2 | xz -9 >simulated-labelled.fasta.xz
