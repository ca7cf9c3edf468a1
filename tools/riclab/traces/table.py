"""Reads a table as loggers, spreadsheets and people save it, without knowing what its columns mean."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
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
_TOP_LINES, _TOP_CHARACTERS = 200, 200_000


class NoRows(InputError):
    """A table is only a header."""


@dataclass
class Table:
    """Rows in file order, as text under plain column names. A field that a row does not reach is null."""

    path: Path
    rows: pl.DataFrame
    open_column: str | None = None
    """The column in which the file ends, if its last line may have been cut off there."""
    skipped: list[str] = field(default_factory=list)
    """How many rows were left out, a phrase for each reason."""
    headings: dict[str, str] = field(default_factory=dict)
    """Every column of the file as its header spells it, and the name in `rows` of those that were read."""
    separator: str = ","

    def __contains__(self, name: str) -> bool:
        return self.key(name) in self.rows.columns

    @cached_property
    def spellings(self) -> dict[str, str]:
        """The headings of the columns that were read, by their plain and their squeezed names."""
        read = [heading for heading, key in reversed(self.headings.items()) if key]
        return {spell(heading): heading for spell in (plain, squeezed) for heading in read}

    def key(self, name: str) -> str:
        """A column's name in `rows`."""
        return squeezed(name) if squeezed(name) in self.rows.columns else plain(name)

    def __getitem__(self, name: str) -> pl.Series:
        """A column by any spelling of its name; all null if the table lacks it."""
        if name in self:
            return self.rows[self.key(name)].alias(name)
        return pl.repeat(None, self.rows.height, dtype=pl.String, eager=True).alias(name)

    def skip(self, which: pl.Series, reason: str) -> None:
        if which.any():
            self.skipped.append(f"{located(self.rows[LINE].filter(which))} {reason}")
            self.rows = self.rows.filter(~which)

    def skip_short_rows(self, names: Collection[str]) -> None:
        """Leave out the rows that end before, or perhaps inside, one of these columns."""
        columns = [self.key(name) for name in names]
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


def squeezed(name: str) -> str:
    """The same, but with what is in brackets, which may be all that tells two columns apart."""
    return re.sub(r"[\W_]", "", name.lower())


def located(lines: pl.Series) -> str:
    """How many rows there are, and where to find the first."""
    return f"{len(lines):,} ({'line' if len(lines) == 1 else 'first on line'} {lines[0]})"


def read_table(path: Path, marker: str, wanted: re.Pattern[str]) -> Table:
    """The columns whose squeezed or plain names match `wanted`. A header is a line that has a column named `marker`.

    Files may be joined: each row is read by the last header above it.
    """
    records, separator, saved_with, finished = _read_records(path, marker)
    records = _under_headers(records, marker, separator)
    if records["is_header"].all():
        raise NoRows(f"{path}: no rows under the header")
    changes = records.filter(pl.col("header").ne_missing(pl.col("header").shift()))
    if changes.height > MAX_LAYOUTS:
        raise InputError(f"{path}: the header changes more than {MAX_LAYOUTS} times; split the file")
    layouts = {
        header: _positions(f"{path}, line {line}", header.split(separator), wanted)
        for line, header in changes.select(LINE, "header").rows()
    }
    if records.height * len(set().union(*layouts.values())) > MAX_VALUES:
        raise InputError(f"{path}: more than {MAX_VALUES:,} values; split the file")

    headings = {
        name.strip(_PADDING): _key(name, wanted) or "" for header in layouts for name in header.split(separator)
    }
    table = Table(path, records.slice(1), headings=headings, separator=saved_with)
    table.skip(table.rows["is_header"], "repeating the header")
    columns = {LINE: records[LINE].dtype} | {key: pl.String() for layout in layouts.values() for key in layout}
    table.rows = pl.concat([pl.DataFrame(schema=columns), *_split(table.rows, separator, layouts)], how="diagonal")

    last = records.row(-1, named=True)
    names, reached = last["header"].split(separator), last["text"].count(separator)
    if not finished and reached < len(names) - 1:
        table.open_column = _key(names[reached], wanted)
    return table


def first_lines(path: Path) -> list[set[str]]:
    """For each line near the top, the squeezed and the plain names that it would have as a header."""
    text = _text(path, _TOP_CHARACTERS)
    fields = (re.split(f"[{_SEPARATORS}]", line) for line in text.split("\n", _TOP_LINES)[:_TOP_LINES])
    return [{spell(name) for name in names for spell in (squeezed, plain)} for names in fields]


def _text(path: Path, characters: int) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(characters)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if "\0" in text[:100]:
        raise InputError(f"{path}: not UTF-8 text; unpack it, or save it as CSV in UTF-8")
    return text


def _read_records(path: Path, marker: str) -> tuple[pl.DataFrame, str, str, bool]:
    """The numbered records, their separator, the file's own, and whether the last one has its line end."""
    text = _text(path, MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS or text.count("\n") > MAX_LINES:
        raise InputError(f"{path}: more than {MAX_CHARACTERS / 1e6:g} MB or {MAX_LINES:,} lines; split the file")

    records = pl.DataFrame({"text": text.split("\n")}).with_row_index(LINE, offset=1)
    headers = records.filter(_is_header(marker))
    if headers.is_empty():
        raise InputError(f"{path}: no header with {marker} in it")
    line, header = headers.row(0)
    separator = saved_with = max(_SEPARATORS, key=header.count)
    finished = text.endswith("\n")
    if '"' in text and _quotes_matter(text, separator):
        records = pl.DataFrame(_unquoted(path, text, separator, line), schema=records.schema, orient="row")
        separator = _UNIT_SEPARATOR
    return records, separator, saved_with, finished


def _is_header(marker: str) -> pl.Expr:
    edge = f"[{_SEPARATORS}{_UNIT_SEPARATOR}]"
    name = "[ _.-]?".join(plain(marker)) + r"(?: *[(\[][^()\[\]]*[)\]])?"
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


def _key(name: str, wanted: re.Pattern[str]) -> str | None:
    return next(filter(wanted.fullmatch, (squeezed(name), plain(name))), None)


def _positions(place: str, names: list[str], wanted: re.Pattern[str]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        if (key := _key(name, wanted)) and positions.setdefault(key, position) != position:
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
