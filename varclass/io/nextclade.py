"""Nextclade datasets, as a folder or a zip."""

import json
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from varclass.errors import VarclassError
from varclass.genome.lineages import NO_PARENT
from varclass.io.archives import open_zipped

MAX_MEMBER_BYTES = 1_000_000_000
_MANIFEST = "pathogen.json"
_MUTATION = re.compile(r"[A-Z-](\d+)([A-Z-])")


class Node(NamedTuple):
    name: str
    parent: int  # NO_PARENT for the root; a parent comes before its children
    mutations: list[tuple[int, str]]  # from the parent: the 0-based site and the new base, or "-"
    attributes: dict[str, Any]
    is_tip: bool


@dataclass(frozen=True)
class Dataset:
    source: str
    pathogen: dict[str, Any]
    reference: str  # FASTA
    annotation: str  # GFF3, or empty
    nodes: list[Node]  # empty without a tree
    masked: list[tuple[int, int]]
    updated: str  # YYYY-MM-DD, or empty


def read_dataset(path: Path) -> Dataset:
    if not path.exists():
        raise VarclassError(f"{path}: no such dataset; give a Nextclade dataset's folder or zip")
    try:
        if path.is_dir():
            return _parse(str(path), lambda name: (path / name).read_bytes())
        with zipfile.ZipFile(path) as archive:
            return _parse(str(path), lambda name: _read_member(archive, name, path))
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise VarclassError(f"{path}: is not a whole zip file; download the dataset again") from None
    except FileNotFoundError as error:
        raise VarclassError(f"{path}: has no {Path(error.filename).name}; give a whole Nextclade v3 dataset") from None
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise VarclassError(f"{path}: is not a valid Nextclade v3 dataset ({error!r}); download it again") from None


def _read_member(archive: zipfile.ZipFile, name: str, path: Path) -> bytes:
    # A folder that was zipped by hand holds its files one level down.
    member = next((one for one in archive.infolist() if PurePosixPath(one.filename).name == name), None)
    if member is None:
        raise FileNotFoundError(2, "", name)
    if member.file_size > MAX_MEMBER_BYTES:
        raise VarclassError(f"{path}: {name} unpacks to over {MAX_MEMBER_BYTES:,} bytes; check that it is a dataset")
    with open_zipped(archive, member, str(path)) as contents:
        return contents.read(member.file_size)


def _parse(source: str, read: Callable[[str], bytes]) -> Dataset:
    pathogen = json.loads(read(_MANIFEST))

    def text(role: str) -> str:
        name = pathogen["files"].get(role)
        return read(Path(name).name).decode("utf-8-sig") if name else ""

    tree = json.loads(text("treeJson") or "{}")
    meta = tree.get("meta", {})
    masks = meta.get("extensions", {}).get("nextclade", {}).get("placement_mask_ranges", [])
    updated = meta.get("updated") or pathogen.get("version", {}).get("updatedAt", "")
    nodes = _flatten(tree["tree"]) if tree else []
    masked = [(mask["begin"], mask["end"]) for mask in masks]
    return Dataset(source, pathogen, text("reference"), text("genomeAnnotation"), nodes, masked, updated[:10])


def _flatten(root: dict[str, Any]) -> list[Node]:
    nodes: list[Node] = []
    pending = [(root, NO_PARENT)]
    while pending:
        node, parent = pending.pop()
        mutations = []
        for mutation in node.get("branch_attrs", {}).get("mutations", {}).get("nuc", []):
            if not (match := _MUTATION.fullmatch(mutation)):
                raise ValueError(f"mutation {mutation}")
            mutations.append((int(match[1]) - 1, match[2]))
        attributes = {
            name: value["value"]
            for name, value in node.get("node_attrs", {}).items()
            if isinstance(value, dict) and "value" in value
        }
        children = node.get("children", [])
        pending += [(child, len(nodes)) for child in reversed(children)]
        nodes.append(Node(node.get("name", ""), parent, mutations, attributes, not children))
    return nodes
