"""The ways in which one value is typed or saved: missing values, case, padding and numerals."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Hashable, Iterable
from datetime import timedelta
from decimal import Decimal
from numbers import Real

#: What people and programs write for a missing value, folded.
MISSING_MARKS = {"", "?", "-", "--", ".", r"\n"}
MISSING_MARKS |= {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "none", "null"}
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}
#: Currency signs, and the spaces and apostrophes that group digits.
_DECORATION = re.compile(r"[$€£¥₹]\s*|\s*[$€£¥₹]|(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_NUMERALS = {
    point: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}(\{comma}\d{{3}})+)(\{point}\d*)?|\{point}\d+)(e[+-]?\d+)?"
    )
    for point, comma in (".,", ",.")
}
_INFINITY = re.compile(r"[+-]?inf(inity)?")
#: A duration, as pandas and Python write it.
_DURATION = re.compile(r"(-?\d+) days?(?:,? \+?(\d+):(\d\d):(\d\d(?:\.\d+)?))?")
#: Numbers that are categories are compared to this many digits, which float32 always keeps.
_FLOAT32_DIGITS = 6


def fold(text: str) -> str:
    """Drop what does not change a word: letter case, padding, and Unicode's variant forms."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_missing(cell: Hashable) -> bool:
    return cell is None or (isinstance(cell, str) and fold(cell) in MISSING_MARKS)


def as_number(cell: Hashable, decimal_mark: str = ".") -> float:
    """Return the number that a cell holds or spells, or else NaN. A duration is in seconds."""
    if isinstance(cell, Real | Decimal):
        return float(cell)
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if not isinstance(cell, str):
        return math.nan
    text = _DECORATION.sub("", fold(cell).replace("\N{MINUS SIGN}", "-"))
    numeral = text.removesuffix("%").rstrip()
    if _NUMERALS[decimal_mark].fullmatch(numeral):
        plain = numeral.replace("." if decimal_mark == "," else ",", "").replace(",", ".")
        return float(plain) / (100 if text.endswith("%") else 1)
    if duration := _DURATION.fullmatch(text):
        days, hours, minutes, seconds = map(float, duration.groups("0"))
        return timedelta(days, seconds, minutes=minutes, hours=hours).total_seconds()
    return float(text) if _INFINITY.fullmatch(text) else _TRUTH_VALUES.get(text, math.nan)


def decimal_mark_of(cells: Iterable[Hashable]) -> str | None:
    """Return the mark under which more cells are numerals, if there is one."""
    marked = [cell for cell in cells if isinstance(cell, str) and ("," in cell or "." in cell)]
    by_point, by_comma = (sum(not math.isnan(as_number(c, mark)) for c in marked) for mark in ".,")
    return None if by_point == by_comma else "." if by_point > by_comma else ","


def as_word(cell: Hashable) -> str | None:
    """Return a cell as text without padding, or None if it is blank.

    A whole number reads the same as a float, which a missing value in its column would make it.
    """
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return None if cell is None else str(cell).strip() or None


def meaning(word: str | None) -> str:
    """Return what all spellings of a word share, such as "01" and "1.0", or "NA" and None."""
    text = fold(word or "")
    if text in MISSING_MARKS:
        return ""
    if text.isdecimal():
        return text.lstrip("0") or "0"
    number = _TRUTH_VALUES.get(text) if not _NUMERALS["."].fullmatch(text) else as_number(text)
    if number is None or not math.isfinite(number):
        return text
    return str(int(number)) if number.is_integer() else f"{number:.{_FLOAT32_DIGITS}g}"
