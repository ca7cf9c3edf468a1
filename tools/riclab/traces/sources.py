"""Opens any source of messages, whatever its format."""

from pathlib import Path

from pydantic import Field, model_validator

from ric_schemas.model import Model
from riclab.traces.format import Trace


class TraceFile(Model):
    """A file, or an ns-O-RAN folder, and how to read it. A path alone will do wherever one of these is taken."""

    path: Path
    columns: Path | None = None
    """A column map, for a table that no preset knows."""
    altitude_m: float | None = Field(default=None, ge=-500, le=100_000)
    """The UEs' height above the ground."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_path(cls, value: object) -> object:
        return {"path": value} if isinstance(value, str | Path) else value


def partial_path(path: Path) -> Path:
    """Where a recording is until it is whole."""
    return path.with_name(f"{path.name}.partial")


def open_trace(source: str | Path | TraceFile) -> Trace:
    from riclab.traces.mcap_reader import read_mcap

    return read_mcap(TraceFile.model_validate(source).path)
