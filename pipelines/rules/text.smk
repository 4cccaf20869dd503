# The text adapter.


rule text_train:
    input:
        config.get("text", {}).get("train", []),
    output:
        f"{OUT}/text/{config['name']}.varclass",
    log:
        f"{OUT}/logs/text_train.log",
    benchmark:
        f"{OUT}/logs/text_train.benchmark.tsv"
    conda:
        DEVICE_ENV
    threads: 4
    resources:
        mem_mb=4000,
        runtime=60,
        gpu=int(TRAIN["device"] == "cuda"),
    params:
        options=options(TRAIN),
    shell:
        "varclass text train {input:q} {params.options:q} --threads {threads} -o {output:q} >{log:q} 2>&1"


rule text_predict:
    input:
        table=config.get("text", {}).get("predict", []),
        model=rules.text_train.output,
    output:
        f"{OUT}/text/predictions.tsv",
    log:
        f"{OUT}/logs/text_predict.log",
    conda:
        CPU_ENV
    resources:
        mem_mb=2000,
        runtime=30,
    shell:
        "varclass text predict {input.table:q} --model {input.model:q} -o {output:q} >{log:q} 2>&1"
