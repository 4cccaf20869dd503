$schema: "https://json-schema.org/draft/2020-12/schema"
description: The workflow's settings. Paths are relative to the folder in which snakemake runs.
type: object
additionalProperties: false
properties:
  outdir: {type: string, minLength: 1, default: results}
  name: {type: string, pattern: "^[A-Za-z0-9._-]+$", default: model, description: Names the trained model.}
  shards: {type: integer, minimum: 1, default: 2, description: Jobs that share the tokenising and the prediction.}
  model: {type: string, description: "Use this model and train none: a file, or a name such as sars-cov-2."}
  label: {type: string, description: The metadata column or tree attribute that holds the lineage.}
  scheme:
    type: object
    default: {}
    additionalProperties: false
    description: The files of the `varclass train` options with these names.
    properties:
      download: {type: string, description: "A public Nextclade dataset's name, in place of `dataset`."}
      dataset: {type: string}
      reference: {type: string}
      annotation: {type: string}
      barcodes: {type: string}
      aliases: {type: string}
      designations: {type: string}
      clades: {type: string}
      notes: {type: string}
  labelled:
    type: object
    additionalProperties: false
    required: [sequences]
    properties:
      sequences: &files {type: [string, array], items: {type: string}, minItems: 1}
      metadata: *files
  split:
    type: object
    default: {}
    additionalProperties: false
    properties:
      test_share: {type: number, minimum: 0, maximum: 0.9, default: 0.2}
      rare: {type: integer, minimum: 2}
      after: {description: "A date: test on the genomes collected after it."}
      hold_out: &names {type: array, items: {type: string}}
      seed: &seed {type: integer, minimum: 0}
  train:
    type: object
    default: {}
    additionalProperties: false
    properties:
      steps: {type: integer, minimum: 1}
      heads: {type: integer, minimum: 1, maximum: 64}
      growth: {enum: [task, paper]}
      batch_size: {type: integer, minimum: 1, maximum: 8192}
      device: {enum: [auto, cpu, cuda], default: auto}
      seed: *seed
  run:
    type: object
    default: {}
    additionalProperties: false
    properties:
      sequences: *files
      samples: {type: string}
      lab: {type: string}
      notice: {type: string}
      min_confidence: {type: number, minimum: 0, maximum: 1}
      report: {type: boolean, default: true, description: "Turn off for over 10,000 genomes."}
  text:
    type: object
    additionalProperties: false
    required: [train, predict]
    properties:
      train: {type: string}
      predict: {type: string}
