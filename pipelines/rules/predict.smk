# Calls for a run's genomes, and its report.


rule predict:
    input:
        sequences=GENOMES,
        model=MODEL_FILE,
    output:
        f"{OUT}/shards/{{shard}}.tsv",
    log:
        f"{OUT}/logs/predict-{{shard}}.log",
    benchmark:
        f"{OUT}/logs/predict-{{shard}}.benchmark.tsv"
    conda:
        CPU_ENV
    threads: 1
    resources:
        mem_mb=1000,
        runtime=120,
    params:
        shards=config["shards"],
        options=options({"model": MODEL}) + options(RUN, "min_confidence"),
    shell:
        "varclass predict {input.sequences:q} {params.options:q} "
        "--shard {wildcards.shard}/{params.shards} --threads {threads} -o {output:q} >{log:q} 2>&1"


rule gather:
    input:
        [f"{OUT}/shards/{shard}.tsv" for shard in SHARDS],
    output:
        f"{OUT}/predictions.tsv",
    log:
        f"{OUT}/logs/gather.log",
    conda:
        CPU_ENV
    resources:
        mem_mb=500,
        runtime=30,
    shell:
        "varclass gather {input:q} -o {output:q} >{log:q} 2>&1"


rule lab_report:
    input:
        sequences=GENOMES,
        samples=RUN.get("samples", []),
        model=MODEL_FILE,
    output:
        page=report(f"{OUT}/report/report.html", category="Run"),
    log:
        f"{OUT}/logs/lab_report.log",
    conda:
        CPU_ENV
    threads: 2
    resources:
        mem_mb=4000,
        runtime=60,
    params:
        folder=subpath(output.page, parent=True),
        options=options({"model": MODEL}) + options(RUN, "samples", "lab", "notice", "min_confidence"),
    shell:
        "varclass report {input.sequences:q} {params.options:q} --threads {threads} -o {params.folder:q} >{log:q} 2>&1"
