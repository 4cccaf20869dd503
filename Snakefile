# From downloads to a trained model and reports. With no config, it runs on a simulated example.

from snakemake.utils import min_version

min_version("9.0")


include: "pipelines/rules/settings.smk"
include: "pipelines/rules/prepare.smk"
include: "pipelines/rules/train.smk"
include: "pipelines/rules/predict.smk"
include: "pipelines/rules/text.smk"


rule all:
    default_target: True
    input:
        final_outputs(),
