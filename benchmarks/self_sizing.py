"""Does the task set the model's size, and do the papers' claims hold? Three seeds of each experiment.

Each run uses one core, and is kept in the work folder, so the script can be stopped and started again, or run twice
side by side. It then rewrites the tables of docs/self-sizing.md, and its plots.
"""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from shared_data import ROOT, argument_parser
from sizing import runs
from sizing.runs import Measured, job_for

SEEDS, LONGER = (0, 1, 2), 3
ABLATIONS = {
    "uniform attention": (None, {"attention": "uniform"}),
    "static, grown size": (None, {}),
    "one head": ({"fixed_heads": 1}, {}),
    "MLP for DDCL": (None, {"mixer": "mlp"}),
}
SWITCHES = {
    "--growth paper": {"signal": "paper"},
    "--grow-rank": {"grow_rank": True},
    "--grow-depth": {"grow_depth": True},
}


def experiments(shared: Path, work: Path, done: dict[str, Measured]) -> Iterator[tuple[str, Callable[[], Measured]]]:
    tasks = {
        "lineages": (partial(runs.lineages, shared, work), runs.LINEAGE_STEPS),
        "text": (partial(runs.sst2, shared, on_dev=False), runs.TEXT_STEPS),
    }
    yield "lineages/untrained/0", partial(runs.lineages, shared, work, None)
    for seed in SEEDS:
        for classes in (4, 64, 512):
            yield f"ladder/{classes}/{seed}", partial(runs.ladder, classes, job_for(seed, runs.LADDER_STEPS, {}, {}))
        steps = runs.SHIFT_STEP + 3 * runs.EPOCH_STEPS
        yield f"shift/pruning/{seed}", partial(runs.ladder, 512, job_for(seed, steps, {}, {}), shift=True)
        yield (
            f"shift/no pruning/{seed}",
            partial(runs.ladder, 512, job_for(seed, steps, {"prune": False}, {}), shift=True),
        )
        yield f"ntk/512/{seed}", partial(runs.ntk, job_for(seed, 150, {}, {}))
        yield f"variants/simulated/{seed}", partial(runs.simulated_variants, job_for(seed, 0, {}, {}))
        yield f"variants/real/{seed}", partial(runs.real_variants, shared, job_for(seed, 0, {}, {}))
        yield f"sst2/dev/{seed}", partial(runs.sst2, shared, job_for(seed, 0, {}, {}), on_dev=True)
    trees = {virus: (partial(runs.from_tree, shared, virus), runs.TREE_STEPS) for virus in runs.VIRUSES}
    for task, (run, steps) in (tasks | trees).items():
        yield from ((f"{task}/grown/{seed}", partial(run, job_for(seed, steps, {}, {}))) for seed in SEEDS)
        yield f"{task}/long/0", partial(run, job_for(0, LONGER * steps, {}, {}))
    for name, (growth, architecture) in ABLATIONS.items():
        for task, (run, steps) in tasks.items():
            for seed in SEEDS[: 1 if task == "lineages" else None]:  # those are slow
                rules = growth
                if rules is None:  # static, and sized by the grown run of this seed
                    if not (grown := done.get(f"{task}/grown/{seed}")):
                        continue
                    rules = {"fixed_heads": len(grown["core"]["network"]["ranks"][0])}
                yield f"{task}/{name}/{seed}", partial(run, job_for(seed, steps, rules, architecture))
    for name, growth in SWITCHES.items():
        for seed in SEEDS:
            yield f"ladder/{name}/{seed}", partial(runs.ladder, 512, job_for(seed, runs.LADDER_STEPS, growth, {}))
            yield f"text/{name}/{seed}", partial(tasks["text"][0], job_for(seed, runs.TEXT_STEPS, growth, {}))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--work", type=Path, default=ROOT / "results" / "self-sizing")
    parser.add_argument("--only", nargs="*", default=[""], help="run just the experiments whose names start so")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    done: dict[str, Measured] = {}
    missing = 0
    for name, run in experiments(arguments.shared, arguments.work, done):
        path = arguments.work / (name.replace("/", "_").replace(" ", "-") + ".json")
        if not path.exists() and name.startswith(tuple(arguments.only)):
            print(name, file=sys.stderr, flush=True)
            path.write_text(json.dumps(run()))
        if path.exists():
            done[name] = json.loads(path.read_text())
        else:
            missing += 1
    if missing:
        print(f"{missing} experiments are still to run", file=sys.stderr)
        return
    from sizing.page import write_page

    write_page(done, ROOT / "docs")


if __name__ == "__main__":
    main()
