"""The tables of a sharded prediction."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import zip_longest
from pathlib import Path

from varclass.errors import VarclassError
from varclass.io.files import open_input
from varclass.io.tables import read_lines


def interleave_shards(paths: Sequence[Path]) -> Iterator[str]:
    """The lines of the whole table. Shards took the records in turn, so their rows are taken in turn too."""
    if repeated := next((path for path, times in Counter(map(Path.resolve, paths)).items() if times > 1), None):
        raise VarclassError(f"{repeated}: is given twice; give each shard once, from first to last")
    with ExitStack() as stack:
        shards = [read_lines(stack.enter_context(open_input(path)), str(path)) for path in paths]
        headers = [next(lines, "") for lines in shards]
        for path, header in zip(paths, headers, strict=True):
            if header != headers[0] or not header.startswith("name\tlineage\t"):
                raise VarclassError(f"{path}: is not a TSV from the same `varclass predict --shard`; give just those")
        yield headers[0]
        ended = None
        for lines in zip_longest(*shards):
            for path, line in zip(paths, lines, strict=True):
                if line is None:
                    ended = ended or path
                elif ended or not line.endswith("\n"):
                    raise VarclassError(
                        f"{ended or path}: has too few rows; give every shard whole, from first to last"
                    )
                else:
                    yield line
