"""`riclab trace` and `riclab replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from ric_schemas.errors import InputError

if TYPE_CHECKING:
    from riclab.traces import TraceFile

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Describe, import and export recordings.")


def replay(file: Annotated[Path, Argument()]) -> None:
    """Give apps the recorded indications, and compare their controls with the recorded ones."""


def trace_file(path: Path | None, columns: Path | None, altitude_m: float | None) -> "TraceFile | None":
    from riclab.traces import TraceFile

    if path is None and (columns or altitude_m is not None):
        raise InputError("--columns and --altitude apply only with --trace")
    values = {"path": path, "columns": columns, "altitude_m": altitude_m}
    return TraceFile.from_user(values, "--altitude") if path else None
