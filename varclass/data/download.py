"""Fetching a Nextclade dataset and Pango's aliases."""

import json
import zipfile
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import urlopen

from varclass.errors import VarclassError
from varclass.io.files import write_scratch

MAX_DOWNLOAD_BYTES = 500_000_000
_TIMEOUT_SECONDS = 30


def download(url: str, path: Path) -> Path:
    if not url.startswith(("https://", "http://")):
        raise VarclassError(f"{url}: is not a web address; start it with https://")
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            contents = response.read(MAX_DOWNLOAD_BYTES + 1)
            if len(contents) > MAX_DOWNLOAD_BYTES:
                raise VarclassError(f"{url}: is over {MAX_DOWNLOAD_BYTES:,} bytes; check the address")
            if response.length:
                raise HTTPException("the download was cut short")
    except HTTPError as error:
        raise VarclassError(
            f"{url}: the server answered {error.code}; nothing was changed, so check the address"
        ) from None
    except (OSError, HTTPException, ValueError) as error:
        reason = getattr(error, "reason", error)
        raise VarclassError(
            f"{url}: can't be reached ({reason}); nothing was changed, so try again when online"
        ) from None
    write_scratch(path, contents)
    return path


def download_dataset(name: str, server: str, folder: Path) -> Path:
    """The current release of a dataset, by its path or a shortcut."""
    index_url = f"{server.rstrip('/')}/index.json"
    try:
        index = json.loads(download(index_url, folder / "index.json").read_bytes())
        datasets = (dataset for collection in index["collections"] for dataset in collection["datasets"])
        found = next((one for one in datasets if name in (one["path"], *one.get("shortcuts", ()))), None)
        location = found and f"{found['path']}/{found['version']['tag']}"
    except (ValueError, KeyError, TypeError, RecursionError):
        raise VarclassError(f"{index_url}: is not an index of Nextclade datasets; check --server") from None
    if not location:
        raise VarclassError(
            f"{name}: no such dataset at {server}; give its path, such as nextstrain/rsv/a/EPI_ISL_412866"
        )
    url = f"{server.rstrip('/')}/{quote(location)}/dataset.zip"
    if not zipfile.is_zipfile(archive := download(url, folder / "dataset.zip")):
        raise VarclassError(f"{url}: is not a whole zip file; nothing was changed, so try again later")
    return archive
