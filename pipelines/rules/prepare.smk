# From downloads to token shards. Each mem_mb covers 17 million rows of metadata: see docs/workflow.md.


rule fetch:
    output:
        f"{OUT}/dataset.zip",
    log:
        f"{OUT}/logs/fetch.log",
    conda:
        CPU_ENV
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        name=SCHEME.get("download", ""),
    shell:
        "varclass fetch {params.name:q} -o {output:q} >{log:q} 2>&1"


rule ingest:
    input:
        sequences=LABELLED.get("sequences", []),
        metadata=LABELLED.get("metadata", []),
    output:
        **INGESTED,
        account=f"{OUT}/ingest/records.tsv",
    log:
        f"{OUT}/logs/ingest.log",
    benchmark:
        f"{OUT}/logs/ingest.benchmark.tsv"
    conda:
        CPU_ENV
    resources:
        mem_mb=4000,
        runtime=240,
    params:
        folder=subpath(output.account, parent=True),
        options=options(LABELLED, "metadata") + options(config, "label"),
    shell:
        "varclass ingest {input.sequences:q} {params.options:q} -o {params.folder:q} >{log:q} 2>&1"


rule split:
    input:
        **INGESTED,
        aliases=SCHEME.get("aliases", []),
    output:
        test=f"{OUT}/split/test.tsv",
        others=[f"{OUT}/split/{name}" for name in ("test.fasta.zst", "train.fasta.zst", "train.tsv")],
    log:
        f"{OUT}/logs/split.log",
    conda:
        CPU_ENV
    resources:
        mem_mb=4000,
        runtime=120,
    params:
        folder=subpath(output.test, parent=True),
        options=options(SPLIT) + options(SCHEME, "aliases"),
    shell:
        "varclass split {input.sequences:q} --metadata {input.metadata:q} {params.options:q} -o {params.folder:q} >{log:q} 2>&1"


rule tokenize:
    input:
        **TRAINING,
        **REFERENCE_FILES,
    output:
        f"{OUT}/tokens/{{shard}}.parquet",
    log:
        f"{OUT}/logs/tokenize-{{shard}}.log",
    conda:
        CPU_ENV
    threads: 1
    resources:
        mem_mb=3000,
        runtime=120,
    params:
        shards=config["shards"],
        options=options(REFERENCE_FILES),
    shell:
        "varclass tokenize {input.sequences:q} --metadata {input.metadata:q} {params.options:q} "
        "--shard {wildcards.shard}/{params.shards} --threads {threads} -o {output:q} >{log:q} 2>&1"
