"""Reads a table's numbers and times, however they are spelled, and refuses those that could mean two things."""

import re
from collections.abc import Callable
from functools import partial

import polars as pl

from riclab.traces.table import Table

_MISSING = {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "#n/a", "nan", "null", "none"}
_UNAVAILABLE = 2**31 - 1
"""What Android reports for a value that it does not have."""
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'\u2019\s])\d{3}(\1\d{3})*")
_SIGNS = str.maketrans({",": ".", "\N{MINUS SIGN}": "-", "\N{EN DASH}": "-"})

_TIME = (
    r"(?i)^(?<date>.+?)[_T\s,]+(?<hour>\d\d?)[.:](?<minute>[0-5]\d)[.:](?<second>[0-5]\d(?:[.,]\d+)?)"
    r"\s*(?<half>[AP]M)?\s*(?:Z|UTC|(?<zone_hour>[+-]\d\d):?(?<zone_minute>\d\d)?)?$"
)
_CLEAR_DATES = ("%d-%B-%Y", "%B-%d-%Y", "%A-%B-%d-%Y", "%A-%d-%B-%Y")
_DATE_ORDERS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y")


def numbers(table: Table, name: str, unit: str) -> pl.Series:
    """A column of measurements, with a decimal point or comma, and with or without their unit."""
    return _parsed(table, name, lambda text: _number(text.removesuffix(unit.lower())), pl.Float64)


def identifiers(table: Table, name: str, highest: int) -> pl.Series:
    """A column of whole numbers. Those outside 0 to `highest` are a logger's way to say unknown, and become null."""
    return _parsed(table, name, partial(_identifier, highest=highest), pl.Int64)


def labels(table: Table, name: str, meaning: Callable[[str], int | None]) -> pl.Series:
    """A column of words, as the numbers that `meaning` gives for them in lower case."""
    return _parsed(table, name, meaning, pl.Int64)


def times_ms(table: Table, name: str) -> pl.Series:
    """Dates with times of day, counted from the first row's. Day and month may be in any order that the rows settle."""
    parts = table[name].str.extract_groups(_TIME).struct.unnest()
    clock_ms = parts.select(_clock_ms()).to_series()
    dates = parts["date"].unique().drop_nulls()
    readings = [
        parts["date"].replace_strict(dates, _days(dates, order), default=None, return_dtype=pl.Int64) * 86_400_000
        + clock_ms
        for order in _DATE_ORDERS
    ]
    best = min(readings, key=pl.Series.null_count)
    if best.has_nulls():
        raise table.mistake(name, best.is_null(), "is not a date and a time with seconds, such as 2024-01-31 15:08:30")

    elapsed_ms: pl.Series = best - best[0]
    for other in readings:
        if not other.has_nulls() and (differs := other - other[0] != elapsed_ms).any():
            raise table.mistake(name, differs, "could have its day or its month first; write dates as 2024-01-31")
    return elapsed_ms


def _parsed(table: Table, name: str, parse: Callable[[str], float | None], dtype: type[pl.DataType]) -> pl.Series:
    """Parse each distinct text once: a log has few."""
    column = table[name]
    texts = column.unique(maintain_order=True).drop_nulls()
    values = []
    for text in texts:
        try:
            values.append(None if text.lower() in _MISSING else parse(text.lower()))
        except ValueError as error:
            raise table.mistake(name, column == text, str(error)) from None
    return column.replace_strict(texts, pl.Series(values, dtype=dtype), default=None, return_dtype=dtype).cast(dtype)


def _number(text: str) -> float:
    try:
        return float(re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else text.translate(_SIGNS))
    except ValueError:
        raise ValueError("is not a number") from None


def _identifier(text: str, highest: int) -> int | None:
    if re.fullmatch(r"[1-9]\d{0,2}[.,]000", text) and int(text[:-4]) * 1000 <= highest:
        raise ValueError("could have decimals or a thousands separator; write it with digits only")
    value = _number(re.sub(r"^(\d+)[.,]0+$|(?<=\d{3})[.,]0{1,2}$", r"\1", text))
    if not 0 <= value <= highest or value == _UNAVAILABLE:
        return None
    if "e" in text:
        raise ValueError("may have lost digits; write it in full")
    if not value.is_integer():
        raise ValueError("is not a whole number")
    return int(value)


def _clock_ms() -> pl.Expr:
    hour, minute, zone_hour, zone_minute = (
        pl.col(name).cast(pl.Int64, strict=False) for name in ("hour", "minute", "zone_hour", "zone_minute")
    )
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_not_null()).then(hour % 12 + 12 * (half == "pm")).when(hour < 24).then(hour)
    zone_sign = pl.when(pl.col("zone_hour").str.starts_with("-")).then(-1).otherwise(1)
    zone_min = 60 * zone_hour.fill_null(0) + zone_sign * zone_minute.fill_null(0)
    second = pl.col("second").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return 60_000 * (60 * hour + minute - zone_min) + (1000 * second).round().cast(pl.Int64)


def _days(dates: pl.Series, order: str) -> pl.Series:
    """Days since 1970, taking `order` for the dates that do not show their own."""
    date = pl.first().str.replace_all(r"\W+", "-")
    year_first = date.str.extract(r"^(\d{4}-.*)").str.to_date(_DATE_ORDERS[0], strict=False)
    others = (date.str.to_date(form, strict=False) for form in (*_CLEAR_DATES, order))
    return dates.to_frame().select(pl.coalesce(year_first, *others).cast(pl.Int64)).to_series()
