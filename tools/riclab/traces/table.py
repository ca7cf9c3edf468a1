"""Reads a table as loggers, spreadsheets and people save it, without knowing what its columns mean."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from ric_schemas.errors import InputError

MAX_CHARACTERS = 100_000_000
MAX_LINES = 2_000_000
MAX_VALUES = 30_000_000
"""Lines times the columns that are read."""
MAX_LAYOUTS = 100
"""Changes of the header in one file."""

LINE = "#line"
"""The column of line numbers. No plain name looks like it."""

_SEPARATORS = "\t;,|"
_UNIT_SEPARATOR = "\x1f"
_PADDING = " \t\"'\xa0\ufeff\0"
_ROWS_AT_ONCE = 20_000


@dataclass
class Table:
    """Rows in file order, as text under plain column names. A field that a row does not reach is null."""

    path: Path
    rows: pl.DataFrame
    open_column: str | None = None
    """The column in which the file ends, if its last line may have been cut off there."""
    skipped: list[str] = field(default_factory=list)
    """How many rows were left out, a phrase for each reason."""

    def __contains__(self, name: str) -> bool:
        return plain(name) in self.rows.columns

    def __getitem__(self, name: str) -> pl.Series:
        """A column by any spelling of its name; all null if the table lacks it."""
        if name in self:
            return self.rows[plain(name)].alias(name)
        return pl.repeat(None, self.rows.height, dtype=pl.String, eager=True).alias(name)

    def skip(self, which: pl.Series, reason: str) -> None:
        if which.any():
            self.skipped.append(f"{located(self.rows[LINE].filter(which))} {reason}")
            self.rows = self.rows.filter(~which)

    def skip_short_rows(self, names: Collection[str]) -> None:
        """Leave out the rows that end before, or perhaps inside, one of these columns."""
        columns = [plain(name) for name in names]
        short = pl.any_horizontal(pl.col(columns).is_null())
        if self.open_column in columns:
            short |= pl.col(LINE) == pl.col(LINE).max()
        self.skip(self.rows.select(short).to_series(), "cut short")

    def mistake(self, name: str, where: pl.Series, cause: str) -> InputError:
        """The error for the first value of a column that `where` marks."""
        row = where.arg_true()[0]
        return InputError(f"{self.path}, line {self.rows[LINE][row]}: {name} {self[name][row][:60]!r} {cause}")

    @property
    def summary(self) -> str:
        return f"Rows read: {self.rows.height:,}. Skipped: {'; '.join(self.skipped) or 'none'}."


def plain(name: str) -> str:
    """A column's name without case, spacing, punctuation or a unit in brackets."""
    return re.sub(r"[(\[][^(\[]*[)\]]|[\W_]", "", name.lower())


def located(lines: pl.Series) -> str:
    """How many rows there are, and where to find the first."""
    return f"{len(lines):,} ({'line' if len(lines) == 1 else 'first on line'} {lines[0]})"


def read_table(path: Path, marker: str, wanted: re.Pattern[str]) -> Table:
    """The columns whose plain names match `wanted`. A header is a line that has a column named `marker`.

    Files may be joined: each row is read by the last header above it.
    """
    records, separator, finished = _read_records(path, marker)
    records = _under_headers(records, marker, separator)
    if records["is_header"].all():
        raise InputError(f"{path}: no rows under the header")
    changes = records.filter(pl.col("header").ne_missing(pl.col("header").shift()))
    if changes.height > MAX_LAYOUTS:
        raise InputError(f"{path}: the header changes more than {MAX_LAYOUTS} times; split the file")
    layouts = {
        header: _positions(f"{path}, line {line}", header.split(separator), wanted)
        for line, header in changes.select(LINE, "header").rows()
    }
    if records.height * len(set().union(*layouts.values())) > MAX_VALUES:
        raise InputError(f"{path}: more than {MAX_VALUES:,} values; split the file")

    table = Table(path, records.slice(1))
    table.skip(table.rows["is_header"], "repeating the header")
    table.rows = pl.concat(_split(table.rows, separator, layouts), how="diagonal")

    last = records.row(-1, named=True)
    names, reached = last["header"].split(separator), last["text"].count(separator)
    if not finished and reached < len(names) - 1:
        table.open_column = plain(names[reached])
    return table


def _read_records(path: Path, marker: str) -> tuple[pl.DataFrame, str, bool]:
    """The numbered records, their separator, and whether the last one has its line end."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(text) > MAX_CHARACTERS or text.count("\n") > MAX_LINES:
        raise InputError(f"{path}: more than {MAX_CHARACTERS / 1e6:g} MB or {MAX_LINES:,} lines; split the file")

    records = pl.DataFrame({"text": text.split("\n")}).with_row_index(LINE, offset=1)
    headers = records.filter(_is_header(marker))
    if headers.is_empty():
        cause = "not UTF-8 text; save it as CSV in UTF-8" if "\0" in text[:1000] else f"no header with {marker} in it"
        raise InputError(f"{path}: {cause}")
    line, header = headers.row(0)
    separator = max(_SEPARATORS, key=header.count)
    finished = text.endswith("\n")
    if '"' in text and _quotes_matter(text, separator):
        records = pl.DataFrame(_unquoted(path, text, separator, line), schema=records.schema, orient="row")
        separator = _UNIT_SEPARATOR
    return records, separator, finished


def _is_header(marker: str) -> pl.Expr:
    edge = f"[{_SEPARATORS}{_UNIT_SEPARATOR}]"
    name = "[ _]?".join(plain(marker))
    padded = f"[#{_PADDING}]*{name}[{_PADDING}]*"
    return pl.col("text").str.contains(f"(?i)^{padded}{edge}|{edge}{padded}({edge}|$)")


def _under_headers(records: pl.DataFrame, marker: str, separator: str) -> pl.DataFrame:
    """The records that hold anything, from the first header on, each with the header that applies to it."""
    text = pl.col("text")
    records = records.filter(text.str.contains(f"[^\\s{_PADDING}{separator}]"))
    records = records.with_columns(header=pl.when(_is_header(marker)).then(text))
    # Where a cut-off file was joined to the next, that one's header is the end of a line.
    first = records["header"].drop_nulls().first()
    header = pl.when(text.str.ends_with(pl.lit(first, pl.String))).then(pl.lit(first)).otherwise("header")
    return records.with_columns(header=header.forward_fill(), is_header=header.is_not_null()).drop_nulls("header")


def _quotes_matter(text: str, separator: str) -> bool:
    """Whether a quoted field holds a separator or a line end. Loggers quote nothing, and let stray marks through."""
    edge, inside = f"[{separator}\\n]", '([^"]|"")*'
    return bool(pl.Series([text]).str.contains(f'{edge} *"{inside}{edge}{inside}"({edge}|$)').item())


def _unquoted(path: Path, text: str, separator: str, header_line: int) -> Iterator[tuple[int, str]]:
    """From the header on, each record with its first line, and with a separator that no field holds."""
    lines = io.StringIO(text.split("\n", header_line - 1)[-1])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line
    try:
        for fields in reader:
            yield line, _UNIT_SEPARATOR.join(fields)
            line = header_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quotation mark is unpaired ({error})") from None


def _positions(place: str, names: list[str], wanted: re.Pattern[str]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        if wanted.fullmatch(plain(name)) and positions.setdefault(plain(name), position) != position:
            raise InputError(f"{place}: two columns are named {name[:60]!r}; remove one")
    return positions


def _split(records: pl.DataFrame, separator: str, layouts: dict[str, dict[str, int]]) -> Iterator[pl.DataFrame]:
    records = records.with_columns(section=pl.col("header").rle_id())
    for section in records.partition_by("section"):
        columns = {
            name: pl.col("text").list.get(position, null_on_oob=True).str.strip_chars(_PADDING)
            for name, position in layouts[section["header"][0]].items()
        }
        for part in section.iter_slices(_ROWS_AT_ONCE):
            yield part.with_columns(pl.col("text").str.split(separator)).select(LINE, **columns)
