"""Reads timed positions from GPX, and from SUMO's floating-car data."""

import math
import re
from array import array
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from ric_schemas.errors import InputError
from riclab.traces.table import LINE, Table
from riclab.worlds.places import skip_unplaced
from riclab.worlds.points import Points
from riclab.worlds.xml_stream import Visitor, walk

MAX_POINTS = 2_000_000
MAX_ELEMENTS = 30_000_000

_FIELDS = LINE, "#ue", "#time", "#x", "#y", "#elevation", "#speed"
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d):([\d.]+)")


def read_xml(path: Path, start_s: float, end_s: float) -> Points:
    """Of SUMO's output, which can be huge, only the steps that cover `start_s` to `end_s` are kept."""
    reader = _Reader(start_s, end_s)
    notes = ["The file is cut off, and was read up to there."] if walk(path, reader) else []
    if not reader.values:
        raise InputError(f"{path}: no {'trkpt' if reader.is_gpx else 'vehicle or person from tracks.start_s on'} in it")
    rows = pl.DataFrame(np.reshape(reader.values, (-1, len(_FIELDS))), _FIELDS, orient="row", nan_to_null=True)
    rows = rows.cast({LINE: pl.Int64, "#ue": pl.Int64})
    kind = pl.Series("#kind", reader.kinds).gather(rows["#ue"])
    table = Table(path, rows.with_columns(kind, pl.lit(None, pl.Float64).alias("#height")))
    if reader.passed_over:
        table.skipped.append(f"{reader.passed_over:,} before tracks.start_s")
    if reader.done:
        notes.append("Reading stopped at the end of the run.")

    in_degrees = reader.is_gpx or reader.says_degrees or _moves_in_degrees(rows)
    skip_unplaced(table, in_degrees)
    if reader.is_gpx:
        table.rows = table.rows.with_columns(pl.col("#time") - pl.col("#time").min().over("#ue"))
    return Points(table, in_degrees, has_own_frame=True, notes=notes)


class _Reader(Visitor):
    def __init__(self, start_s: float, end_s: float) -> None:
        self.is_gpx = self.says_degrees = False
        self.values = array("d")
        """`_FIELDS` of one point after another. NaN is absent."""
        self.kinds: list[str] = []
        """By UE."""
        self.passed_over = 0
        self._start_s, self._end_s = start_s, end_s
        self._elements = 0
        self._ues: dict[tuple[str, str | None], int] = {}
        self._point: dict[str, float] = {}
        self._first_s: float | None = None
        self._now_s = -math.inf

    def open(self, path: list[str], attributes: Mapping[str, str], line: int) -> None:
        self._elements += 1
        if self._elements > MAX_ELEMENTS:
            raise ValueError(f"more than {MAX_ELEMENTS:,} elements; split the file")
        match path:
            case ["fcd-export", "timestep", "vehicle" | "person" as tag] if not self.done:
                ue = self._ues.setdefault((tag, attributes.get("id")), len(self._ues))
                if ue == len(self.kinds):
                    self.kinds.append(f"{attributes.get('type', '')[:100]} vehicle" if tag == "vehicle" else tag)
                x, y, speed = (_number(name, attributes.get(name)) for name in ("x", "y", "speed"))
                self._add(line, ue, self._now_s, x, y, _number("z", attributes.get("z")), speed)
            case ["fcd-export", "timestep"]:
                self._step(_sumo_seconds(attributes.get("time", "")))
            case ["gpx", "trk", "trkseg", "trkpt"]:
                self._point = {name: _number(name, attributes.get(name)) for name in ("lon", "lat")} | {"line": line}
            case ["gpx", "trk"]:
                self.kinds.append("")
            case [root]:
                if root not in ("gpx", "fcd-export"):
                    raise ValueError(f"the root is <{root[:60]}>, not GPX's <gpx> or SUMO's <fcd-export>")
                self.is_gpx = root == "gpx"

    def close(self, path: list[str], text: str) -> None:
        match path:
            case ["gpx", "trk", "trkseg", "trkpt", "time"] if text:
                self._point["time"] = _unix_seconds(text)
            case ["gpx", "trk", "trkseg", "trkpt", "ele"]:
                self._point["ele"] = _number("ele", text)
            case ["gpx", "trk", "trkseg", "trkpt"]:
                values = (self._point.get(name, math.nan) for name in ("time", "lon", "lat", "ele", "speed"))
                self._add(self._point["line"], len(self.kinds) - 1, *values)
            case ["gpx", "trk", "type"]:
                self.kinds[-1] = text

    def comment(self, text: str) -> None:
        self.says_degrees |= '<fcd-output.geo value="true"' in text

    def _step(self, time_s: float) -> None:
        self._first_s = time_s if self._first_s is None else self._first_s
        self.done |= self._now_s >= self._end_s
        self._now_s = time_s - self._first_s
        if 0 < self._now_s <= self._start_s and not self.done:
            self.passed_over += len(self.values) // len(_FIELDS)
            del self.values[:]

    def _add(self, *values: float) -> None:
        if len(self.values) >= MAX_POINTS * len(_FIELDS):
            hint = "split the file" if self.is_gpx else "choose a part with tracks.start_s and duration_s"
            raise ValueError(f"more than {MAX_POINTS:,} points; {hint}")
        self.values.extend(values)


def _moves_in_degrees(rows: pl.DataFrame) -> bool:
    """With `--fcd-output.geo`, x and y keep their names, and only change 100,000 times slower than `speed` says."""
    dx, dy, dt = (pl.col(name).diff().over("#ue") for name in ("#x", "#y", "#time"))
    moved, driven = rows.select(moved=(dx**2 + dy**2).sqrt().sum(), driven=(pl.col("#speed") * dt).sum()).row(0)
    return bool(0 < moved < driven / 1000)


def _number(name: str, text: str | None) -> float:
    try:
        value = float(text or "nan")
    except ValueError:
        raise ValueError(f"{name} {text!r:.60} is not a number") from None
    return value if math.isfinite(value) else math.nan


def _sumo_seconds(text: str) -> float:
    if clock := _CLOCK.fullmatch(text):
        parts = zip(clock.groups("0"), (86_400, 3600, 60, 1), strict=True)
        return sum(_number("time", part) * seconds for part, seconds in parts)
    if math.isnan(seconds := _number("time", text)):
        raise ValueError("a timestep has no time")
    return seconds


def _unix_seconds(text: str) -> float:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"time {text!r:.60} is not a time such as 2024-01-31T15:08:30Z") from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
