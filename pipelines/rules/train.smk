# Training a model, and measuring it.


rule train:
    """A killed job leaves a checkpoint beside its output, and the next one resumes from it."""
    input:
        **SCHEME_FILES,
        tokens=TOKENS,
    output:
        f"{OUT}/{config['name']}.varclass",
    log:
        f"{OUT}/logs/train.log",
    benchmark:
        f"{OUT}/logs/train.benchmark.tsv"
    conda:
        DEVICE_ENV
    threads: 4
    resources:
        mem_mb=4000,
        runtime=120,
        gpu=int(TRAIN["device"] == "cuda"),
    params:
        files=options(SCHEME_FILES | {"tokens": TOKENS}),
        options=options(TRAIN) + options(config, "label"),
        # A lineage that is held out must not come back in by way of the tree.
        excluded=options(
            {"exclude_lineage": SPLIT.get("hold_out", []) if SCHEME_FILES.keys() & {"dataset", "barcodes"} else []}
        ),
    shell:
        "varclass train {params.files:q} {params.options:q} {params.excluded:q} --threads {threads} -o {output:q} >{log:q} 2>&1"


rule evaluate:
    input:
        **TESTING,
        model=MODEL_FILE,
    output:
        summary=f"{OUT}/evaluation/summary.json",
        plot=report(f"{OUT}/evaluation/reliability.png", category="Model"),
    log:
        f"{OUT}/logs/evaluate.log",
    conda:
        CPU_ENV
    threads: 2
    resources:
        mem_mb=4000,
        runtime=60,
    params:
        folder=subpath(output.summary, parent=True),
        options=options({"model": MODEL}) + options(RUN, "min_confidence"),
    shell:
        "varclass evaluate {input.sequences:q} --metadata {input.metadata:q} {params.options:q} "
        "--threads {threads} -o {params.folder:q} >{log:q} 2>&1"


rule model_report:
    input:
        MODEL_FILE,
    output:
        page=report(f"{OUT}/model.html", category="Model"),
        tree=f"{OUT}/lineages.nwk",
    log:
        f"{OUT}/logs/model_report.log",
    conda:
        CPU_ENV
    resources:
        mem_mb=2000,
        runtime=10,
    shell:
        "varclass info {input:q} --report {output.page:q} --newick {output.tree:q} >{log:q} 2>&1"
