"""Writes the report's tables for a paper: as LaTeX that needs no package, and as CSV."""

import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ric_schemas.errors import os_errors_as_input
from ric_schemas.kpis import Kpi
from riclab.outputs import output_file
from riclab.recordings.flat_tables import as_text
from riclab.report.answer import Answer, answer
from riclab.report.markup import MAX_TABLE_ROWS
from riclab.report.metrics import metric_set, slice_kpis, slice_rows, with_values
from riclab.report.ranking import breaches
from riclab.report.wording import number, precise_for, short, short_names
from riclab.results import Comparison, EntryResult, Estimate, describe, estimate_of

# At \footnotesize in a 10 pt document, so many digits fit into 8 cm and into 16.5 cm.
_COLUMN_LETTERS = 53
_PAGE_LETTERS = 110
_NAME_LETTERS = 24
_HEADING_LETTERS = 13
_KPI_LETTERS = 21
_GAP_LETTERS = 2
_FILES = [f"{table}{ending}" for table in ("kpis", "gaps", "slices") for ending in (".csv", ".tex", "-wide.tex")]

_COMMANDS = {sign: f"\\{sign}" for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\N{MINUS SIGN}": "$-$",
    "\N{EN DASH}": "--",
    "\N{PLUS-MINUS SIGN}": r"$\pm$",
    "\N{DAGGER}": r"$^\dagger$",
    "\N{HORIZONTAL ELLIPSIS}": r"\ldots{}",
    "\N{MICRO SIGN}": r"$\mu$",
    "\N{GREEK SMALL LETTER MU}": r"$\mu$",
    "\N{DEGREE SIGN}": r"$^\circ$",
    "\N{SUPERSCRIPT TWO}": "$^2$",
}
_RULED_OUT = "\N{DAGGER}"
_NO_BREAK = "\N{NO-BREAK SPACE}"


class _Row(NamedTuple):
    group: str
    """A line above the rows that share it, such as their point of a sweep."""
    name: str
    """It may have several lines."""
    cells: Sequence[str]


class _Table(NamedTuple):
    corner: str
    headings: Sequence[tuple[str, str]]
    """Each column's title and unit."""
    rows: Sequence[_Row]
    note: str


def write_tables(comparison: Comparison, folder: Path) -> None:
    """Write `kpis`, and `gaps` and `slices` if the study has those. Each is a CSV file and two LaTeX files."""
    with os_errors_as_input(folder):
        folder.mkdir(exist_ok=True)
    for name in _FILES:
        (folder / name).unlink(missing_ok=True)
    found = answer(comparison)
    tables = {"kpis": _kpis(comparison)}
    if found.method:
        tables["gaps"] = _gaps(found)
    if slice_kpis(comparison.apps):
        tables["slices"] = _slices(comparison)
    for name, (table, frame) in tables.items():
        with output_file(folder / f"{name}.csv") as draft, draft.open("wb") as file:
            as_text(frame.lazy()).sink_csv(file)
        for ending, letters in (".tex", _COLUMN_LETTERS), ("-wide.tex", _PAGE_LETTERS):
            with output_file(folder / f"{name}{ending}") as draft:
                draft.write_text("\n".join(_latex(table, letters, comparison.title)), encoding="ascii")


def escape(text: str) -> str:
    """Text as LaTeX prints it. Accents are dropped, and a sign that pdflatex may lack becomes a question mark."""

    def command(letter: str) -> str:
        if letter in _COMMANDS:
            return _COMMANDS[letter]
        plain = unicodedata.normalize("NFD", letter)[0]
        return plain if plain.isascii() and (plain.isalpha() or plain == letter) and plain.isprintable() else "?"

    return "".join(map(command, text))


def _kpis(comparison: Comparison) -> tuple[_Table, pl.DataFrame]:
    compared = comparison.compared_rows()
    kpis = with_values(metric_set(comparison).shown, compared)
    names = short_names((row.name for row in compared), _NAME_LETTERS)
    rows = []
    records: list[dict[str, object]] = []
    for row in compared:
        ruled_out = row.ranked and bool(breaches(comparison, row))
        rows.append(_Row(describe(row.point), names[row.name] + _RULED_OUT * ruled_out, _cells(row, kpis)))
        records.append({"app": row.name, "setting": describe(row.point) or None, "ruled_out": ruled_out})
        records[-1] |= _means(row, kpis)
    return _table_of_means(comparison, kpis, rows), pl.DataFrame(records, infer_schema_length=None)


def _slices(comparison: Comparison) -> tuple[_Table, pl.DataFrame]:
    compared = comparison.compared_rows()
    kpis = slice_kpis(compared)
    names = short_names((row.name for row in compared), _NAME_LETTERS)
    rows = []
    records = []
    for name, of_slice in slice_rows(compared).items():
        for row in of_slice:
            setting = describe(row.point)
            rows.append(_Row(f"{name}, {setting}" if setting else name, names[row.name], _cells(row, kpis)))
            records.append({"slice": name, "app": row.name, "setting": setting or None} | _means(row, kpis))
    return _table_of_means(comparison, kpis, rows), pl.DataFrame(records, infer_schema_length=None)


def _table_of_means(comparison: Comparison, kpis: Sequence[Kpi], rows: Sequence[_Row]) -> _Table:
    note = "Means with 95% intervals." if len(comparison.runs) > 1 else ""
    return _Table("App", [(kpi.title, kpi.unit) for kpi in kpis], rows, note)


def _cells(row: EntryResult, kpis: Sequence[Kpi]) -> list[str]:
    return [_cell(estimate_of(kpi, row.kpis), kpi) for kpi in kpis]


def _means(row: EntryResult, kpis: Sequence[Kpi]) -> dict[str, float | None]:
    """The columns of a CSV file, with each KPI's mean and interval."""
    columns: dict[str, float | None] = {}
    for kpi in kpis:
        estimate = estimate_of(kpi, row.kpis)
        columns |= {kpi.name: estimate.mean, f"{kpi.name}_ci95": estimate.ci95}
    return columns


def _gaps(found: Answer) -> tuple[_Table, pl.DataFrame]:
    kpis = found.table_kpis
    names = short_names(found.names, _NAME_LETTERS)
    rows = []
    records = []
    for point in found.ranking.points:
        for rival, all_gaps in point.rivals.items():
            gaps = [gap for gap in all_gaps if gap.kpi in kpis]
            cells = [_cell(gap.difference, gap.kpi, signed=True) + "*" * gap.significant for gap in gaps]
            leader = names[point.leader] + _RULED_OUT * point.all_ruled_out
            group = f"{point.point}: {leader} minus" if point.point else f"{leader} minus"
            rows.append(_Row(group, names[rival] + _RULED_OUT * (rival in point.ruled_out), cells))
            pair = {"setting": point.point or None, "leader": point.leader, "rival": rival}
            for gap in all_gaps:
                values = {"difference": gap.difference.mean, "ci95": gap.difference.ci95, "p": gap.p}
                records.append({**pair, "kpi": gap.kpi.name, **values})
    note = "Paired differences with 95% intervals. * p < 0.05 after Holm's correction." if found.ranking.tests else ""
    table = _Table("", [(kpi.title, kpi.difference_unit) for kpi in kpis], rows, note)
    return table, pl.DataFrame(records, infer_schema_length=None)


def _cell(estimate: Estimate, kpi: Kpi, signed: bool = False) -> str:
    if signed:
        kpi = precise_for(kpi, estimate)
    text = number(estimate.mean, kpi, signed)
    return text if estimate.ci95 is None else f"{text} \N{PLUS-MINUS SIGN} {number(estimate.ci95, kpi)}"


def _latex(table: _Table, letters: int, title: str) -> Iterator[str]:
    """The lines of a table that is as wide as the text around it. Columns that do not fit go into further blocks."""
    any_ruled_out = any(_RULED_OUT in row.name + row.group for row in table.rows[:MAX_TABLE_ROWS])
    if len({row.group for row in table.rows}) == 1:
        in_one_block = (each for each in (table, _transposed(table)) if len(_blocks(each, letters)) == 1)
        table = next(in_one_block, table)
    rows = table.rows[:MAX_TABLE_ROWS]
    yield f"% {escape(short(title, 1000))}"
    yield r"{\footnotesize\setlength{\tabcolsep}{3pt}\setlength{\parindent}{0pt}\renewcommand{\arraystretch}{1.15}%"
    for columns in _blocks(table, letters):
        headings = [r"\\".join(f"{{{escape(line)}}}" for line in _heading(*table.headings[each])) for each in columns]
        yield rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}l{'r' * len(columns)}@{{}}}}"
        yield r"\hline\noalign{\smallskip}"
        yield (
            " & ".join([f"{{{escape(table.corner)}}}", *(rf"\shortstack[r]{{{each}}}" for each in headings)])
            + r" \\ \hline"
        )
        for index, row in enumerate(rows):
            if row.group and (index == 0 or row.group != rows[index - 1].group):
                group = escape(short(row.group, letters))
                yield rf"\multicolumn{{{len(columns) + 1}}}{{@{{}}l}}{{\textit{{{group}}}}} \\"
            name, *more_lines = map(escape, row.name.split("\n"))
            yield " & ".join([f"{{{name}}}", *(escape(row.cells[each]) for each in columns)]) + r" \\"
            yield from (rf"\quad {line} \\" for line in more_lines)
        yield r"\hline"
        yield r"\end{tabular*}\par\smallskip"
    notes = [table.note]
    if any_ruled_out:
        notes.append(f"{_RULED_OUT}Breaks a limit.")
    if len(rows) < len(table.rows):
        notes.append(f"The first {len(rows)} of {len(table.rows)} rows.")
    yield rf"\raggedright {escape(' '.join(notes))}\par}}"
    yield ""


def _transposed(table: _Table) -> _Table:
    """A row for each KPI and a column for each app, which is the smaller table if there are few apps."""
    rows = []
    for index, (title, unit) in enumerate(table.headings):
        short_unit = "%" if unit.startswith("%") else unit.replace("percentage", "pct.")
        unbroken_unit = short(short_unit, _KPI_LETTERS - 2).replace(" ", _NO_BREAK)
        name = short(title, 40) + (f" ({unbroken_unit})" if unit else "")
        lines = textwrap.fill(name, _KPI_LETTERS).replace(_NO_BREAK, " ")
        rows.append(_Row("", lines, [row.cells[index] for row in table.rows]))
    corner = short(table.rows[0].group, _KPI_LETTERS)
    return _Table(corner, [(row.name, "") for row in table.rows], rows, table.note)


def _heading(title: str, unit: str) -> list[str]:
    lines = textwrap.wrap(short(title, 40), _HEADING_LETTERS, break_on_hyphens=True, break_long_words=False)
    return lines + textwrap.wrap(f"({short(unit, 30)})" if unit else "", _HEADING_LETTERS + 3)


def _blocks(table: _Table, letters: int) -> list[list[int]]:
    """The indices of the columns in each block."""
    room = letters - max(len(line) for row in table.rows for line in row.name.split("\n")) - 1
    blocks: list[list[int]] = []
    used = 0
    for index, heading in enumerate(table.headings):
        width = _GAP_LETTERS + max(map(len, [*_heading(*heading), *(row.cells[index] for row in table.rows)]))
        if not blocks or used + width > room:
            blocks.append([])
            used = 0
        blocks[-1].append(index)
        used += width
    return blocks
