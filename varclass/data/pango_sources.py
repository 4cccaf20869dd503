"""Where SARS-CoV-2's definitions beyond its dataset are published, and fetching them all."""

from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from urllib.parse import urljoin, urlsplit

from varclass.data.download import download
from varclass.defaults import PANGO_SOURCES
from varclass.errors import VarclassError

# Dates only refine how old labels are read, and come from a volunteer's repository.
_OPTIONAL = ("designations",)


def download_sources(given: Mapping[str, str | None], folder: Path, warn: Callable[[str], None]) -> dict[str, Path]:
    """`given` has an address for each of `PANGO_SOURCES`: None for the usual one, or empty to go without.

    A lab that mirrors the aliases may not reach the internet at all. So the other files are then sought beside the
    aliases, and it is only warned of those that its mirror lacks.
    """
    mirror, paths = given["aliases"], {}
    for role, usual in PANGO_SOURCES.items():
        is_guess = given[role] is None and bool(mirror)
        url = urljoin(str(mirror), _file_name(usual)) if is_guess else usual if given[role] is None else given[role]
        if not url:
            continue
        # A file's ending tells its format.
        name = _file_name(url) if "." in _file_name(url).strip(".") else _file_name(usual)
        (folder / role).mkdir()
        try:
            paths[role] = download(url, folder / role / name)
        except VarclassError:
            if not (is_guess or (role in _OPTIONAL and given[role] is None)):
                raise
            warn(f"Going on without the {role}: {url} gave none, and --{role}-url can name another address")
    return paths


def _file_name(url: str) -> str:
    return PurePosixPath(urlsplit(url).path).name
