"""What the training commands share: the progress bar, the checkpoint and the saved model."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from varclass.core.settings import TrainingSettings

if TYPE_CHECKING:
    from varclass.models.job import Job
    from varclass.models.model_file import ModelFile


def train_and_save(
    train: Callable[["Job"], "ModelFile"],
    settings: TrainingSettings,
    output: Path,
    inputs: Mapping[str, Path | None],
    options: Mapping[str, Any],
    threads: int | None,
) -> None:
    import torch
    from rich.console import Console
    from rich.progress import Progress

    from varclass.core.device import choose_device
    from varclass.io.files import output_path, refuse_overwrite
    from varclass.models.job import Job
    from varclass.models.model_file import write_model

    refuse_overwrite(output, inputs.values())
    choose_device(settings.device)
    if threads:
        torch.set_num_threads(threads)
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    checkpoint = output.with_name(output.name + ".checkpoint")
    # Opening the output first refuses a bad path before the training, not after it.
    with output_path(output) as partial, Progress(console=console, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Preparing", total=None)

        def show(check: dict[str, Any]) -> None:
            status = f"Training: {len(check['heads'])} heads, loss {check['loss']:.3f}"
            progress.update(bar, description=status, completed=check["step"], total=check["steps"])
            if not console.is_terminal and check["step"] % 1000 == 0:
                console.print(f"{status}, step {check['step']} of {check['steps']}")

        given = {role: path for role, path in inputs.items() if path}
        model = train(Job(settings, output.stem, given, options, checkpoint, show, console.print))
        write_model(partial, model)
    checkpoint.unlink(missing_ok=True)
    core = model.document["core"]
    heads = sum(map(len, core["network"]["ranks"]))
    console.print(f"Wrote {output}: {len(model.document['labels']):,} labels, {heads} heads ({core['stopped_by']})")
