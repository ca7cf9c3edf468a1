"""Reads a table's numbers and times, however they are spelled, and refuses those that could mean two things."""

import re
from collections.abc import Callable
from functools import partial

import polars as pl

from riclab.traces.table import Table

UNIT_MS = {"s": 1e3, "ms": 1, "us": 1e-3, "ns": 1e-6}

_MISSING = {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "#n/a", "nan", "null", "none"}
_UNAVAILABLE = 2**31 - 1
"""What Android reports for a value that it does not have."""
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'\u2019\s])\d{3}(\1\d{3})*")
_GROUP_MARKS = r"'\u2019\s"
_DASHES = "[\N{MINUS SIGN}\N{EN DASH}]"
_UNIX_TIMES = {"s": (1.2e9, 2.2e9), "ms": (1.2e12, 2.2e12)}
"""From 2008 to 2039."""
_MAX_TIME_MS = 2**52
_DAY_MS = 86_400_000
_SIGNS = str.maketrans({",": ".", "\N{MINUS SIGN}": "-", "\N{EN DASH}": "-"})

_TIME = (
    r"(?i)^(?:(?<date>.+?)[_T\s,]+)?(?<hour>\d\d?)[.:](?<minute>[0-5]\d)[.:](?<second>[0-5]\d(?:[.,]\d+)?)"
    r"\s*(?<half>[AP]M)?\s*(?:Z|UTC|(?<zone_hour>[+-]\d\d):?(?<zone_minute>\d\d)?)?$"
)
_CLEAR_DATES = ("%d-%B-%Y", "%B-%d-%Y", "%A-%B-%d-%Y", "%A-%d-%B-%Y")
_DATE_ORDERS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y")


def numbers(table: Table, name: str, unit: str = "") -> pl.Series:
    """Levels or angles, with or without their unit. They stay below 1,000, so a comma is a decimal one."""

    def respelled(text: pl.Series) -> pl.Series:
        text = text.str.strip_suffix(unit.lower()).str.strip_chars()
        return text.str.replace(rf"^[1-9]\d{{0,2}}(?:[,.{_GROUP_MARKS}]\d{{3}}){{2}}.*", "nan").str.replace(",", ".")

    return _floats(table, name, table[name].cast(pl.Float64, strict=False), respelled)


def quantities(table: Table, name: str) -> pl.Series:
    """Numbers of any size. The column as a whole shows whether `1,250` is more than a thousand."""
    column = table[name]
    values = column.cast(pl.Float64, strict=False)
    if table.separator != ";" and not column.filter(values.is_null()).str.contains(r"\d").any():
        return _floats(table, name, values, lambda text: text)
    comma, point = (column.str.contains(_decimal_mark(*marks)).any() for marks in ((",", "."), (".", ",")))
    if not (comma or point) and (doubtful := column.str.contains(r"\d[.,]\d")).any():
        raise table.mistake(name, doubtful, "could have decimals or a thousands separator; save it without the latter")
    if comma and point:
        raise table.mistake(name, column.str.contains(","), "has a comma, and other rows have a decimal point")
    groups = f"[{'.' if comma else ','}{_GROUP_MARKS}]"
    return _floats(
        table, name, values.clear(len(values)), lambda t: t.str.replace_all(groups, "").str.replace(",", ".")
    )


def identities(table: Table, name: str) -> pl.Series:
    """Names, or whole numbers in one spelling."""
    column = table[name]
    texts = column.unique().drop_nulls()
    missing = texts.filter(_is_missing(texts))
    if texts.filter(~_is_missing(texts)).str.contains(rf"^-?\d[\d,.{_GROUP_MARKS}]*([eE]\+\d+)?$").all():
        return identifiers(table, name, 2**53).cast(pl.String)
    return column.set(column.is_in(missing.implode()), None)


def identifiers(table: Table, name: str, highest: int) -> pl.Series:
    """A column of whole numbers. Those outside 0 to `highest` are a logger's way to say unknown, and become null."""
    return _parsed(table, name, partial(_identifier, highest=highest), pl.Int64)


def labels(table: Table, name: str, meaning: Callable[[str], int | None]) -> pl.Series:
    """A column of words, as the numbers that `meaning` gives for them in lower case."""
    return _parsed(table, name, meaning, pl.Int64)


def times_ms(table: Table, name: str) -> pl.Series:
    """Times of day, with or without dates, from the first row's. Day and month may be in any order that rows settle."""
    parts = table[name].str.extract_groups(_TIME).struct.unnest()
    clock_ms = parts.select(_clock_ms()).to_series()
    dates = parts["date"].unique().drop_nulls()
    if dates.is_empty():
        if clock_ms.has_nulls():
            raise table.mistake(name, clock_ms.is_null(), "is not a time with hours and seconds, such as 15:08:30")
        # Each step is taken the short way round the clock, which may be past midnight.
        return ((clock_ms.diff().fill_null(0) + _DAY_MS // 2) % _DAY_MS - _DAY_MS // 2).cum_sum()
    readings = [
        parts["date"].replace_strict(dates, _days(dates, order), default=None, return_dtype=pl.Int64) * _DAY_MS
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


def counted_ms(table: Table, name: str, unit_ms: float) -> pl.Series:
    """Times that are numbers, such as Unix milliseconds."""
    if (rounded := table[name].str.contains(r"^\d([.,]\d{1,8})?[eE]\+?(09|[1-9]\d|9)$")).any():
        raise table.mistake(name, rounded, "has lost digits; format the column as a number, and save it again")
    counts = quantities(table, name)
    for unit, (low, high) in _UNIX_TIMES.items():
        if unit_ms >= 1 and unit_ms != UNIT_MS[unit] and (unix := counts.is_between(low, high)).all():
            raise table.mistake(
                name, unix, f'looks like Unix time in {unit}; read it by a map with time_unit = "{unit}"'
            )
    time_ms = counts * unit_ms
    if (unusable := (time_ms.abs() > _MAX_TIME_MS).fill_null(True)).any():
        raise table.mistake(name, unusable, "is not a time in the unit that is expected")
    return time_ms.round().cast(pl.Int64)


def _floats(table: Table, name: str, values: pl.Series, respelled: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`values`, with the gaps filled from the column's text in its new spelling."""
    if values.null_count() > table[name].null_count():
        gaps = values.is_null().arg_true()
        text = table[name].gather(gaps)
        found = respelled(text.str.to_lowercase().str.replace_all(_DASHES, "-")).cast(pl.Float64, strict=False)
        if (bad := text.filter(found.is_null() & ~_is_missing(text))).len():
            raise table.mistake(name, table[name] == bad[0], "is not a number")
        values = values.scatter(gaps, found)
    return values.set(~values.is_finite() | (values == _UNAVAILABLE), None)


def _is_missing(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().is_in(list(_MISSING))


def _decimal_mark(mark: str, other: str) -> str:
    """A pattern for the numbers in which `mark` can only be the decimal one."""
    mark, other = f"[{mark}]", f"[{other}]"
    odd_decimals = rf"{mark}(\d{{1,2}}|\d{{4,}})(\D|$)|{mark}\d+[eE]"
    return rf"{odd_decimals}|(^\D?0|\d{{4}}){mark}|\d{other}\d{{3}}[.,]\d|\d[{_GROUP_MARKS}]\d{{3}}{mark}"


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
