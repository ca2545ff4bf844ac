"""The ways in which one value is typed or saved: missing values, case, padding and numerals."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Hashable
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import NamedTuple

#: What people and programs write for a missing value, folded.
MISSING_MARKS = {"", "?", "-", "--", ".", r"\n"}
MISSING_MARKS |= {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "none", "null"}
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}
#: The spaces and apostrophes that group digits.
_GROUPING = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
#: Only these may come before a number. After any other word, as in "Room 12", it is a label.
_CURRENCY = (
    r"[a-z]{0,2}\$|[€£¥₹₩₽₺₪฿]|rs\.?|kr\.?|zł|usd|eur|gbp|jpy|cny|rmb|inr|chf|cad|aud|nzd|sek|nok|"
    r"dkk|pln|czk|huf|ron|rub|try|brl|mxn|ars|clp|cop|zar|ngn|kes|egp|aed|sar|ils|krw|hkd|sgd|twd|"
    r"thb|myr|idr|php|vnd|pkr"
)
#: The currencies that have a sign of their own, or as good as.
_SIGNS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "inr": "₹"}
#: Only these may follow a number without a space. Other letters, as in "12A", make it a code.
_JOINED_UNITS = r"%|°[cf]?|[mck]?m[23]?|[mk]?g|ml|lbs?|oz|ft|mph|km/h|kwh?|[kmgt]b|ms|min|hrs?|k|bn"
_FACTORS = {"k": 1e3, "thousand": 1e3, "million": 1e6, "mn": 1e6, "billion": 1e9, "bn": 1e9}
#: Words that make a number part of a date, a time or a range, and so are no units.
_NOT_UNITS = r"jan|feb|mar|apr|may|june?|july?|aug|sept?|oct|nov|dec|[ap]\.?m|plus"
_AMOUNT = re.compile(
    rf"""(?P<sign>[+-])?((?P<currency>{_CURRENCY})\ ?)?
    (?P<numeral>[+-]?[\d.,]*\d\.?(e[+-]?\d+)?)
    ((?P<last_sign>-)|(?P<joined>{_JOINED_UNITS}|{_CURRENCY})
    |\ (?!({_NOT_UNITS})\.?$)(?P<spaced>%|{_CURRENCY}|°?[^\W\d_]+[23]?(/\w+|\ ft)?\.?))?""",
    re.VERBOSE,
)
_IN_BRACKETS = re.compile(r"\D*\([^-]*\d.*\)\D*")
_PLURAL = re.compile(r"[a-z]{2,}s")
_NUMERALS = {
    point: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}(\{comma}\d{{3}})+)(\{point}\d*)?|\{point}\d+)(e[+-]?\d+)?"
    )
    for point, comma in (".,", ",.")
}
_INFINITY = re.compile(r"[+-]?inf(inity)?")
#: A duration, as pandas, Python, spreadsheets and stopwatches write it.
_DURATION = re.compile(
    r"""((?P<days>-?\d+)\ days?(,?\ \+?(?=\d+:\d\d:)|$))?
    ((?P<sign>-)?((?P<hours>\d+):(?=[0-5]\d:))?(?P<minutes>\d+):(?P<seconds>[0-5]\d([.,]\d+)?))?""",
    re.VERBOSE,
)
#: A raised or a lowered digit is no further digit of the number before it.
_BEFORE_EXPONENT = re.compile(r"(?<=\d)(?=[\xb2\xb3\xb9\u2070-\u2089\u2460-\u249b])")
#: These units are used with both milli and mega, which only the letter case tells apart.
_MILLI_OR_MEGA = re.compile(r"m(w|wh|v|j|pa|hz|n|ω|ohm|ev|bq)")
#: Numbers that are categories are compared to this many digits, which float32 always keeps.
_FLOAT32_DIGITS = 6


def fold(text: str) -> str:
    """Drop what does not change a word: letter case, padding, and Unicode's variant forms."""
    if not text.isascii():
        text = _BEFORE_EXPONENT.sub("^", text)
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_missing(cell: Hashable) -> bool:
    return cell is None or (isinstance(cell, str) and fold(cell) in MISSING_MARKS)


def has_digits(cell: Hashable) -> bool:
    return any(map(str.isdigit, str(cell)))


class Amount(NamedTuple):
    """A number that a cell holds or spells. It is NaN if there is none.

    Attributes
    ----------
    by_point, by_comma : float
        The number, if that is the decimal mark.
    unit : str
        Such as "kg", "$" or "%", or else empty. A percentage is divided by 100 already.
    """

    by_point: float = math.nan
    by_comma: float = math.nan
    unit: str = ""

    @property
    def is_number(self) -> bool:
        return not (math.isnan(self.by_point) and math.isnan(self.by_comma))

    @property
    def is_ambiguous(self) -> bool:
        return abs(self.by_point - self.by_comma) > 0


def as_amount(cell: Hashable) -> Amount:
    """A duration is in seconds, and brackets make an amount negative."""
    if isinstance(cell, Real | Decimal | timedelta):
        number = cell.total_seconds() if isinstance(cell, timedelta) else float(cell)
        return Amount(number, number)
    if not isinstance(cell, str):
        return Amount()
    text = _GROUPING.sub("", fold(cell).replace("\N{MINUS SIGN}", "-"))
    if text and (duration := _DURATION.fullmatch(text)):
        return _as_duration(duration)
    if text in _TRUTH_VALUES or _INFINITY.fullmatch(text):
        return as_amount(float(_TRUTH_VALUES.get(text, text)))
    is_bracketed = text.count("(") == text.count(")") == 1 and bool(_IN_BRACKETS.fullmatch(text))
    found = _AMOUNT.fullmatch(re.sub("[()]", "", text).strip() if is_bracketed else text)
    if found is None:
        return Amount()
    suffix = found["spaced"] or found["joined"] or ""
    factor = 1e6 if suffix == "m" and cell.rstrip(" )").endswith("M") else _FACTORS.get(suffix, 1)
    unit = found["currency"] or ("" if factor > 1 else suffix)
    factor *= -1 if is_bracketed or "-" in (found["sign"], found["last_sign"]) else 1
    numeral = found["numeral"]
    by_point, by_comma = (
        factor
        * float(numeral.replace(comma, "").replace(point, "."))
        / (100 if suffix == "%" else 1)
        if _NUMERALS[point].fullmatch(numeral)
        else math.nan
        for point, comma in (".,", ",.")
    )
    unit = unit.rstrip(".")
    if _MILLI_OR_MEGA.fullmatch(unit):
        unit = ("M" if "M" in cell else "m") + unit[1:].upper()
    return Amount(
        by_point, by_comma, _SIGNS.get(unit) or (unit[:-1] if _PLURAL.fullmatch(unit) else unit)
    )


def _as_duration(found: re.Match[str]) -> Amount:
    """ "41:07" is read as a stopwatch shows it. It could be hours and minutes, so it has a unit."""
    days, hours, minutes, seconds = (
        float((found[name] or "0").replace(",", "."))
        for name in ("days", "hours", "minutes", "seconds")
    )
    on_clock = hours * 3600 + minutes * 60 + seconds
    total = days * 86_400 + (-on_clock if found["sign"] else on_clock)
    is_ambiguous = found["hours"] is None and (found["seconds"] or "").isdecimal()
    return Amount(total, total, "mm:ss" * is_ambiguous)


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit))


def as_number(cell: Hashable) -> float:
    """Return the number that a cell holds or spells with a decimal point, or else NaN."""
    return as_amount(cell).by_point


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
        return text.rstrip(".\0") or text  # as a sentence ends, or a field of fixed width
    return str(int(number)) if number.is_integer() else f"{number:.{_FLOAT32_DIGITS}g}"
