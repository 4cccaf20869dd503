# A lab's routine run: no training, just calls and the report. Point it at your own genomes and sheet.
outdir: results/routine
model: sars-cov-2 # the model of that name from `varclass update`, or else the bundled one
run:
  sequences: reference_data/example/simulated.fasta.xz
  samples: reference_data/example/samples.csv
  lab: Simulated example
