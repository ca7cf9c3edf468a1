"""Reads a table's numbers and times, however they are spelled, and refuses those that could mean two things."""

import re
from collections.abc import Callable
from functools import partial

import polars as pl

from ric_schemas.errors import InputError
from riclab.traces.lines import PADDING
from riclab.traces.table import Table

UNIT_MS = {"s": 1e3, "ms": 1, "us": 1e-3, "ns": 1e-6}
MAX_NAMES = 100_000
"""Of cells, and of UEs."""

_MISSING = {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "#n/a", "nan", "null", "none"}
_UNAVAILABLE = 2**31 - 1
"""What Android reports for a value that it does not have."""
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'\u2019\s])\d{3}(\1\d{3})*")
_GROUP_MARKS = r"'\u2019\s"
_NUMERIC = rf"^-?\d[\d,.{_GROUP_MARKS}]*([eE]\+\d+)?$"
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
_USUAL_TIMES = {"_": "%Y.%m.%d_%H.%M.%S", "T": "%Y-%m-%dT%H:%M:%S%.f", " ": "%Y-%m-%d %H:%M:%S%.f"}
"""By what follows the date. These are parsed in a fifth of the time."""
_DATE_ORDERS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y")


def numbers(table: Table, name: str, unit: str = "") -> pl.Series:
    """Levels or angles, with or without their unit. They stay below 1,000, so a comma is a decimal one."""

    def respelled(text: pl.Series) -> pl.Series:
        text = text.str.strip_suffix(unit.lower()).str.strip_chars()
        return text.str.replace(rf"^[1-9]\d{{0,2}}(?:[,.{_GROUP_MARKS}]\d{{3}}){{2}}.*", "nan").str.replace(",", ".")

    return _floats(table, name, table.padded(name).cast(pl.Float64, strict=False), respelled)


def quantities(table: Table, name: str) -> pl.Series:
    """Numbers of any size. The column as a whole shows whether `1,250` is more than a thousand."""
    values = table.padded(name).cast(pl.Float64, strict=False)
    mark = table.settled.get(name)
    if table.separator != ";" and mark != "," and not _has_odd_numbers(table.padded(name), values):
        if not mark and (values.floor() < values).any():
            table.settled[name] = "."
        return _floats(table, name, values, lambda text: text)

    column = table[name]
    comma, point = (mark == own or column.str.contains(_decimal_mark(own, other)).any() for own, other in (",.", ".,"))
    if not (comma or point) and (doubtful := column.str.contains(r"\d[.,]\d")).any():
        raise table.mistake(name, doubtful, "could have decimals or a thousands separator; save it without the latter")
    if comma and point:
        odd = column.str.contains(_decimal_mark(*(".," if mark == "," else ",.")))
        raise table.mistake(name, odd, "has one decimal mark, and other rows have the other")
    if comma or point:
        table.settled[name] = "," if comma else "."
    groups = f"[{'.' if comma else ','}{_GROUP_MARKS}]"
    return _floats(
        table, name, values.clear(len(values)), lambda text: text.str.replace_all(groups, "").str.replace(",", ".")
    )


def identifiers(table: Table, name: str, highest: int) -> pl.Series:
    """A column of whole numbers. Those outside 0 to `highest` are a logger's way to say unknown, and become null."""
    column = table.padded(name)
    values = column.cast(pl.Int64, strict=False)
    if values.null_count() > column.null_count():
        gaps = values.is_null().arg_true()
        values.scatter(gaps, _parsed(table, name, column.gather(gaps), partial(_identifier, highest=highest)))
    return values.set((values < 0) | (values > highest) | (values == _UNAVAILABLE), None)


def labels(table: Table, name: str, meaning: Callable[[str], int | None]) -> pl.Series:
    """A column of words, as the numbers that `meaning` gives for them."""
    return _parsed(table, name, table.padded(name), meaning)


class Identities:
    """The UEs or the cells of a log: names, or whole numbers in any spelling."""

    def __init__(self) -> None:
        self.codes: dict[str, int] = {}
        """They count from 0, in the order first seen."""
        self._by_text: dict[str, int | None] = {}
        self._has_names = False

    def read(self, table: Table, name: str) -> pl.Series:
        """The code of each row."""
        column = table.padded(name)
        texts = column.unique(maintain_order=True).drop_nulls()
        known = texts.str.strip_chars(PADDING)
        self._has_names |= not (_is_missing(known) | known.str.contains(_NUMERIC)).all()
        codes = _parsed(table, name, column, self._code, texts)
        if len(self._by_text) > MAX_NAMES:
            raise InputError(f"{table.path}: more than {MAX_NAMES:,} different values of {name}; is that the column?")
        return codes

    def _code(self, text: str) -> int | None:
        if text not in self._by_text:
            is_name = self._has_names and not re.fullmatch(rf"-\d+|{_UNAVAILABLE}", text)
            identity = text if is_name else _identifier(text, 2**53)
            self._by_text[text] = None if identity is None else self.codes.setdefault(str(identity), len(self.codes))
        return self._by_text[text]


class Clock:
    """Times of day, with or without dates. Day and month may be in any order that the rows so far have settled."""

    def __init__(self) -> None:
        self._first_ms: dict[str, int] = {}
        """The first row's time, by each order of the date that fits all rows."""
        self._undated: tuple[int, int] | None = None
        """The last row's time of day, and its result."""

    def elapsed_ms(self, table: Table, name: str) -> pl.Series:
        """Since the first row of the first table."""
        orders = self._first_ms or _DATE_ORDERS
        if not self._undated and (usual := _usual_times_ms(table.padded(name))) is not None:
            return self._dated(table, name, dict.fromkeys(orders, usual))
        parts = table[name].str.extract_groups(_TIME).struct.unnest()
        clock_ms = parts.select(_clock_ms()).to_series()
        dates = parts["date"].unique().drop_nulls()
        if self._undated or (dates.is_empty() and not self._first_ms):
            return self._of_day(table, name, clock_ms)
        days = partial(parts["date"].replace_strict, dates, default=None, return_dtype=pl.Int64)
        return self._dated(table, name, {order: days(_days(dates, order)) * _DAY_MS + clock_ms for order in orders})

    def _of_day(self, table: Table, name: str, clock_ms: pl.Series) -> pl.Series:
        """Each step is taken the short way round the clock, which may be past midnight."""
        if clock_ms.has_nulls():
            raise table.mistake(name, clock_ms.is_null(), "is not a time with hours and seconds, such as 15:08:30")
        last_ms, so_far_ms = self._undated or (clock_ms[0], 0)
        step_ms = (clock_ms - clock_ms.shift(fill_value=last_ms) + _DAY_MS // 2) % _DAY_MS - _DAY_MS // 2
        elapsed_ms: pl.Series = step_ms.cum_sum() + so_far_ms
        self._undated = clock_ms[-1], elapsed_ms[-1]
        return elapsed_ms

    def _dated(self, table: Table, name: str, readings: dict[str, pl.Series]) -> pl.Series:
        if (best := min(readings.values(), key=pl.Series.null_count)).has_nulls():
            raise table.mistake(
                name, best.is_null(), "is not a date and a time with seconds, such as 2024-01-31 15:08:30"
            )
        self._first_ms = {
            order: self._first_ms.get(order, ms[0]) for order, ms in readings.items() if not ms.has_nulls()
        }
        elapsed_ms, *others = (readings[order] - first_ms for order, first_ms in self._first_ms.items())
        for other in others:
            if (differs := other != elapsed_ms).any():
                raise table.mistake(name, differs, "could have its day or its month first; write dates as 2024-01-31")
        return elapsed_ms


def times_ms(table: Table, name: str) -> pl.Series:
    """For a table that is read whole."""
    return Clock().elapsed_ms(table, name)


def counted_ms(table: Table, name: str, unit_ms: float) -> pl.Series:
    """Times that are numbers, such as Unix milliseconds."""
    if (rounded := table[name].str.contains(r"^\d([.,]\d{1,8})?[eE]\+?(09|[1-9]\d|9)$")).any():
        raise table.mistake(name, rounded, "has lost digits; format the column as a number, and save it again")
    counts = quantities(table, name)
    for unit, (low, high) in () if f"{name}#unit" in table.settled else _UNIX_TIMES.items():
        if unit_ms >= 1 and unit_ms != UNIT_MS[unit] and (unix := counts.is_between(low, high)).all():
            cause = f'looks like Unix time in {unit}; read it by a map with time_unit = "{unit}"'
            raise table.mistake(name, unix, cause)
    table.settled[f"{name}#unit"] = "as expected"
    time_ms = counts * unit_ms
    if (unusable := (time_ms.abs() > _MAX_TIME_MS).fill_null(True)).any():
        raise table.mistake(name, unusable, "is not a time in the unit that is expected")
    return time_ms.round().cast(pl.Int64)


def _has_odd_numbers(column: pl.Series, values: pl.Series) -> bool:
    if values.null_count() == column.null_count():
        return False
    texts = column.filter(values.is_null()).unique().str.strip_chars(PADDING)
    return bool(texts.filter(texts.cast(pl.Float64, strict=False).is_null()).str.contains(r"\d").any())


def _floats(table: Table, name: str, values: pl.Series, respelled: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`values`, with the gaps filled from the column's text in its new spelling."""
    column = table.padded(name)
    if values.null_count() > column.null_count():
        gaps = (values.is_null() & ~column.is_in(["", "-"])).arg_true()
        if len(gaps):
            text = column.gather(gaps).str.strip_chars(PADDING)
            found = respelled(text.str.to_lowercase().str.replace_all(_DASHES, "-")).cast(pl.Float64, strict=False)
            if (bad := text.filter(found.is_null() & ~_is_missing(text))).len():
                raise table.mistake(name, table[name] == bad[0], "is not a number")
            values.scatter(gaps, found)
    if values.abs().sum() < _UNAVAILABLE:
        return values
    return values.set(~values.is_finite() | (values == _UNAVAILABLE), None)


def _is_missing(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().is_in(list(_MISSING))


def _decimal_mark(mark: str, other: str) -> str:
    """A pattern for the numbers in which `mark` can only be the decimal one."""
    mark, other = f"[{mark}]", f"[{other}]"
    odd_decimals = rf"{mark}(\d{{1,2}}|\d{{4,}})(\D|$)|{mark}\d+[eE]"
    return rf"{odd_decimals}|(^\D?0|\d{{4}}){mark}|\d{other}\d{{3}}[.,]\d|\d[{_GROUP_MARKS}]\d{{3}}{mark}"


def _parsed(
    table: Table, name: str, column: pl.Series, parse: Callable[[str], int | None], texts: pl.Series | None = None
) -> pl.Series:
    """Parse once each of the distinct `texts` in `column`, which is all or part of that named: a log has few."""
    texts = column.unique(maintain_order=True).drop_nulls() if texts is None else texts
    values = []
    for padded in texts:
        try:
            text = padded.strip(PADDING)
            values.append(None if text.lower() in _MISSING else parse(text))
        except ValueError as error:
            raise table.mistake(name, table.padded(name) == padded, str(error)) from None
    return pl.Series(values, dtype=pl.Int64).gather(column.cast(pl.Enum(texts)).to_physical())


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
    if "e" in text.lower():
        raise ValueError("may have lost digits; write it in full")
    if not value.is_integer():
        raise ValueError("is not a whole number")
    return int(value)


def _usual_times_ms(column: pl.Series) -> pl.Series | None:
    if (start := re.match(r"\d{4}.\d\d.\d\d(.)", column[0] or "")) and (form := _USUAL_TIMES.get(start[1])):
        times = column.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        return None if times.has_nulls() else (times.to_physical() + 500) // 1000
    return None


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
