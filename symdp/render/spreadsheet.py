"""CSV that is safe to open: a spreadsheet takes no user's text in it for a formula."""

import csv
import io
import re
from collections.abc import Iterable

Cell = str | float | None

# Some spreadsheets also start a cell after a semicolon, a tab or a line end, whatever the quotes say.
_START = r"(?<![^;\t\r\n])"
_FORMULA = r"(?=(?:[^\S\t\r\n]|[\"'])*[-=+@\uff0b\uff0d\uff1d\uff20])"
_RISK, _GUARD = re.compile(_START + _FORMULA), re.compile(f"{_START}'{_FORMULA}")
_NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def guarded(text: str) -> str:
    """The text with an apostrophe before whatever could start a formula. A plain number needs none."""
    return text if _NEGATIVE.fullmatch(text) else _RISK.sub("'", text)


def unguarded(cell: str) -> str:
    """The inverse of `guarded`, so that symdp reads what it writes."""
    return _GUARD.sub("", cell) if "'" in cell else cell


def to_csv(rows: Iterable[Iterable[Cell]]) -> str:
    """Rows as CSV. None is an empty cell, and numbers keep all their digits."""
    text = io.StringIO()
    csv.writer(text).writerows([guarded(c) if isinstance(c, str) else c for c in row] for row in rows)
    return text.getvalue()
