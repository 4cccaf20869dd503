"""Files that define lineages beyond a dataset's tree: aliases, designation dates, withdrawals and clades."""

import json
import re
from pathlib import Path

from varclass.errors import VarclassError
from varclass.io.dates import clean_dates
from varclass.io.files import ending, read_whole
from varclass.io.tables import read_table

_NAME = r"[A-Z]+(?:\.\d+)*"
# "previously part of", "was part of" and "reassigned from" look backwards, and name no successor.
_SUCCESSOR = re.compile(
    r"(?i:redesignated|reassigned|renamed|merged|now)(?: (?:as|to|into|with|in|part of|considered as))* "
    r"(X[A-Z]+(?:\.\d+)*|[A-Z]+(?:\.\d+)+|[AB])\b"
)
_DISPLAY_NAME = re.compile(r"""^["']?(\w+)["']?: *["']?\w+(?: \(([^),]+)[^)]*\))?["']?\s*$""", re.MULTILINE)


def read_aliases(path: Path) -> dict[str, str | list[str]]:
    try:
        aliases = json.loads(read_whole(path))
    except (ValueError, RecursionError):
        aliases = None
    if not isinstance(aliases, dict) or not all(isinstance(value, str | list) for value in aliases.values()):
        raise VarclassError(f"{path}: is not a Pango alias key; give pango-designation's alias_key.json")
    return aliases


def read_designations(path: Path) -> dict[str, str]:
    columns = {"lineage": ["lineage"], "day": ["designated", "designation_date", "date"]}
    days = {row.cells["lineage"]: row.cells["day"] for row in read_table(path, columns) if row.cells["day"]}
    cleaned = clean_dates(days.values(), str(path))
    return {lineage: cleaned[day] for lineage, day in days.items()}


def read_withdrawals(path: Path) -> dict[str, str]:
    """From Pango's lineage_notes.txt: each withdrawn name, with the name that took its place if the note gives one."""
    rows = re.findall(rf"^(\*?)({_NAME})(?![\w.])(.*)$", _text(path), re.MULTILINE)
    live = {name for star, name, _ in rows if not star}
    if not live:
        raise VarclassError(f"{path}: lists no lineage; give pango-designation's lineage_notes.txt")
    # A few names stand twice, as they were withdrawn and later used again.
    notes = {name: note for star, name, note in rows if star and name not in live}
    return {
        name: next((one for one in _SUCCESSOR.findall(note) if one != name and (one in live or one in notes)), "")
        for name, note in notes.items()
    }


def read_clades(path: Path) -> dict[str, str]:
    """Each clade's root lineage or WHO name: from a table, or from Nextstrain's lines such as `24A: 24A (JN.1)`."""
    if ending(path) not in (".yml", ".yaml"):
        rows = read_table(path, {"clade": ["clade"], "name": ["name", "lineage"]})
        return {row.cells["clade"]: row.cells["name"] for row in rows}
    if not (names := _DISPLAY_NAME.findall(_text(path))):
        raise VarclassError(f"{path}: lists no clade; give Nextstrain's clade_display_names.yml")
    return {clade: name for clade, name in names if name}


def _text(path: Path) -> str:
    return read_whole(path).decode("utf-8-sig", "replace")
