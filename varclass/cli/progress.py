"""Progress on a terminal, and silence anywhere else."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def counted(items: Iterable[Item], noun: str, shown: bool = True) -> Iterator[Item]:
    """A stream's length isn't known ahead, so the bar shows the count and the time."""
    if not (shown and sys.stderr.isatty()):
        yield from items
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = (f"{{task.completed:,.0f}} {noun}", BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield from progress.track(items, total=None)


def tell(message: str) -> None:
    print(message, file=sys.stderr)
