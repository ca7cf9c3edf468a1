"""The five frames of a run, and their way from the run to the user.

The simulator and each app's host, which may be processes of their own, write parts of the frames into one folder as the
run goes. So memory does not grow with the run. When it has ended, the parts are read, or joined into Parquet files.
Parts that this process both makes and is going to read stay in memory instead.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ric_schemas.errors import RunError, os_errors_as_input
from riclab.dependencies import unobserved
from riclab.outputs import check_output

if TYPE_CHECKING:
    import polars as pl

ROWS_PER_PART = 40_000
UNCOMPRESSED_PARTS = 10
"""Compressing costs a short run a sixth more time, and spares a long one most of the room on the disk."""

_held: dict[Path, dict[str, "pl.DataFrame"]] = {}
"""The parts that stay in memory, by the folder and the name that their files would have."""


@dataclass(frozen=True, eq=False)
class Frames:
    """The ground truth of a run's scored time, as polars data frames. Each is in the order of its `time_ms`."""

    ues: "pl.DataFrame"
    """A row for each UE and tick."""
    cells: "pl.DataFrame"
    """A row for each cell and tick."""
    events: "pl.DataFrame"
    """A row for each handover, failure and re-establishment."""
    controls: "pl.DataFrame"
    """A row for each target of each control that an app sent."""
    metrics: "pl.DataFrame"
    """A row for each call of `self.record` in an app."""


NAMES = tuple(field.name for field in fields(Frames))


def app_schemas() -> dict[str, "pl.Schema"]:
    """The columns of the frames that apps fill. They are needed even if no app has a row."""
    import polars as pl

    text = pl.String()
    integer = pl.Int64()
    controls = {"time_ms": integer, "app": text, "kind": text, "ue_id": integer, "cell": integer}
    controls |= {"target_cell": integer, "slice": text}
    controls |= {"request": text, "outcome": text, "cause": text, "detail": text}
    metrics = {"time_ms": integer, "app": text, "name": text, "value": pl.Float64()}
    return {"controls": pl.Schema(controls), "metrics": pl.Schema(metrics)}


class PartWriter:
    """Writes one component's rows of one frame, a part at a time."""

    def __init__(self, folder: Path, frame: str, component: int = 0) -> None:
        self._folder = folder
        self._stem = f"{frame}-{component:03d}"
        self._count = 0

    def write(self, rows: "pl.DataFrame") -> None:
        name = f"{self._stem}-{self._count:09d}"
        if self._folder in _held:
            _held[self._folder][name] = rows
        else:
            self._write_file(self._folder / name, rows)
        self._count += 1

    def _write_file(self, path: Path, rows: "pl.DataFrame") -> None:
        try:
            with unobserved(), path.open("wb") as file:
                rows.write_ipc(file, compression="uncompressed" if self._count < UNCOMPRESSED_PARTS else "lz4")
        except OSError as error:
            raise RunError(f"the run's frames were not written to {self._folder}: {error}") from None


@contextmanager
def parts_folder(within: Path | None = None) -> Iterator[Path]:
    """A folder for the parts of one run's frames, which is removed afterwards.

    It lies `within` the folder for Parquet files, if there is one. Otherwise the frames are for `read_frames`.
    """
    with os_errors_as_input(within or "the temporary folder"):
        folder = TemporaryDirectory(prefix=".riclab-", dir=within, ignore_cleanup_errors=True)
    with folder as name:
        parts = Path(name).absolute()
        if within is None:
            _held[parts] = {}
        try:
            yield parts
        finally:
            _held.pop(parts, None)


def read_frames(parts: Path) -> Frames:
    """The frames in memory, from the folder of their parts."""
    return Frames(**{name: scan_parts(parts, name).collect() for name in NAMES})


def check_frame_files(folder: Path, overwrite: bool) -> None:
    """Make the folder, and refuse one that holds the frames of another run."""
    with os_errors_as_input(f"--out {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
    for name in NAMES:
        check_output(folder / f"{name}.parquet", overwrite)


def scan_parts(parts: Path, name: str) -> "pl.LazyFrame":
    """One frame, as a query that has not read its parts yet."""
    import polars as pl

    held = _held.get(parts, {})
    if names := sorted(each for each in held if each.startswith(f"{name}-")):
        rows = pl.concat([held[each] for each in names]).lazy()
    elif names := sorted(file.name for file in parts.glob(f"{name}-*")):
        rows = pl.scan_ipc([parts / each for each in names], glob=False)
    else:
        return pl.LazyFrame(schema=app_schemas()[name])
    # Each app has parts of its own.
    several_writers = len({each.rpartition("-")[0] for each in names}) > 1
    return rows.sort("time_ms", maintain_order=True) if several_writers else rows
