"""Dates as people write them. A partial date stays partial: no day is ever invented."""

import calendar
import re
from collections.abc import Iterable
from datetime import date, timedelta

from varclass.errors import VarclassError

_NO_DATE = {"", "?", "-", "xxxx-xx-xx", "na", "n/a", "#n/a", "nan", "none"}
_NO_DATE |= {"unknown", "missing", "notcollected", "notprovided"}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME = re.compile(r"[t ]\s*\d{1,2}:\d{2}.*$")
_SPREADSHEET_EPOCH = date(1899, 12, 30)


def clean_dates(cells: Iterable[str], source: str) -> dict[str, str]:
    """Map each cell of a column to YYYY-MM-DD, YYYY-MM, YYYY or "".

    Whether 01/02/2024 has its day first is settled by the rest of the column, or refused.
    """
    readings = {cell: (_read(cell, day_first=True), _read(cell, day_first=False)) for cell in cells}
    for cell, both in readings.items():
        if both == (None, None):
            raise VarclassError(f"{source}: can't read the date {cell[:40]!r}; write it as YYYY-MM-DD")
    orders = [order for order in (0, 1) if all(both[order] is not None for both in readings.values())]
    if len(orders) != 1:
        unclear = next((cell for cell, both in readings.items() if both[0] != both[1]), None)
        if unclear:
            raise VarclassError(
                f"{source}: can't tell the day from the month in {unclear!r}; write dates as YYYY-MM-DD"
            )
    return {cell: both[orders[0]] or "" for cell, both in readings.items()}


def last_day(partial: str) -> date:
    """The latest day that a cleaned date may mean."""
    year, month, day = (*map(int, partial.split("-")), 0, 0)[:3]
    return date(year, month or 12, day or calendar.monthrange(year, month or 12)[1])


def _read(cell: str, day_first: bool) -> str | None:
    text = _TIME.sub("", cell.strip().lower())
    if text.replace(" ", "") in _NO_DATE:
        return ""
    if re.fullmatch(r"[345]\d{4}(\.\d+)?", text):
        return str(_SPREADSHEET_EPOCH + timedelta(days=int(text[:5])))
    if re.fullmatch(r"\d{8}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    parts = re.findall(r"\d+|[a-z]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b|([-/](xx|00))+$", "", text))
    named = [part for part in parts if part.isalpha()]
    numbers = [part for part in parts if part.isdigit()]
    if len(named) > 1 or not numbers or len(parts) > 3 or (named and named[0][:3] not in _MONTHS):
        return None
    year_first = len(numbers[0]) == 4
    year = numbers.pop(0 if year_first else -1)
    if len(year) != 4 and (len(year) != 2 or len(parts) < 3):
        return None
    rest = [int(number[:9]) for number in numbers]
    if named:
        rest.insert(0, _MONTHS.index(named[0][:3]) + 1)
    elif not year_first and (day_first or "." in text):
        rest.reverse()
    try:
        whole = date(int(year) + (2000 if len(year) == 2 else 0), *(*rest, 1, 1)[:2])
    except ValueError:
        return None
    return whole.isoformat()[: 4 + 3 * len(rest)]
