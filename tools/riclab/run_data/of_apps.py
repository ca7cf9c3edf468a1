"""The frames that an app's host fills, `controls` and `metrics`, and the summary of what the app recorded."""

import math
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from ric.sdk.app import App
from ric.sdk.controls import ControlSender, Outcome
from ric.sdk.promises import Promise
from ric_schemas.e2ap import ControlMessage, is_after_the_end
from ric_schemas.model import Model
from ric_schemas.slices import Slice
from riclab.run_data.frames import ROWS_PER_PART, PartWriter, app_schemas

MAX_NAMES = 1000
MAX_SERIES_VALUES = 10_000


class Recorded(Model):
    """The finite values that an app passed to `self.record` under one name, in the scored time."""

    count: int
    mean: float
    time_ms: tuple[int, ...] = Field(default=(), exclude_if=lambda value: not value, repr=False)
    values: tuple[float, ...] = Field(default=(), exclude_if=lambda value: not value, repr=False)
    """Only a study with a folder keeps these. Of more than `MAX_SERIES_VALUES` it keeps every 2nd, 4th or so."""


class _Series:
    def __init__(self, keep_values: bool) -> None:
        self._keep_values = keep_values
        self._count = 0
        self._mean = 0.0
        self._stride = 1
        self._time_ms: list[int] = []
        self._values: list[float] = []

    def add(self, time_ms: int, value: float) -> None:
        if self._keep_values and self._count % self._stride == 0:
            self._time_ms.append(time_ms)
            self._values.append(value)
            if len(self._values) > MAX_SERIES_VALUES:
                del self._time_ms[1::2], self._values[1::2]
                self._stride *= 2
        self._count += 1
        self._mean += value / self._count - self._mean / self._count

    def summary(self) -> Recorded:
        return Recorded(count=self._count, mean=self._mean, time_ms=tuple(self._time_ms), values=tuple(self._values))


class _Sent(NamedTuple):
    time_ms: int
    control: ControlMessage
    outcome: Outcome
    """It is complete once `answer` is done."""
    answer: Promise[Outcome]


class _Rows:
    """One app's rows of one frame, on their way into parts."""

    def __init__(self, folder: Path, frame: str, place: int) -> None:
        self._frame = frame
        self._writer = PartWriter(folder, frame, place)
        self._rows: list[tuple[Any, ...]] = []

    def add(self, *row: object) -> None:
        self._rows.append(row)
        if len(self._rows) >= ROWS_PER_PART // 4:
            self.write()

    def write(self) -> None:
        import polars as pl

        if self._rows:
            self._writer.write(pl.DataFrame(self._rows, app_schemas()[self._frame], orient="row"))
            self._rows = []


class AppRecorder:
    """Takes what an app records in the scored time. With `write_frames`, it also writes that and the app's controls."""

    def __init__(self, app: App, scored_from_ms: int, keep_values: bool) -> None:
        self._app = app
        self._scored_from_ms = scored_from_ms
        self._keep_values = keep_values
        self._series: dict[str, _Series] = {}
        self._metrics: _Rows | None = None
        self._controls: _Rows | None = None
        self._slice_names: dict[int, str] = {}
        self._unanswered: deque[_Sent] = deque()
        app._on_record = self._on_record

    def write_frames(self, folder: Path, place: int, sender: ControlSender | None, slices: Iterable[Slice]) -> None:
        """Call it before the run. `place` is the app's among the run's apps."""
        self._slice_names = {each.id: each.name for each in slices}
        self._metrics = _Rows(folder, "metrics", place)
        self._controls = _Rows(folder, "controls", place)
        if sender:
            sender.watchers.append(self._on_control)

    def finish(self) -> dict[str, Recorded]:
        """Write the last rows, and sum up what the app recorded under each name."""
        if self._metrics and self._controls:
            while self._unanswered:
                self._add_control(self._unanswered.popleft())
            self._metrics.write()
            self._controls.write()
        return {name: series.summary() for name, series in self._series.items()}

    def _on_record(self, name: str, value: float) -> None:
        now_ms = self._app.now_ms
        if now_ms < self._scored_from_ms:
            return
        if self._metrics:
            self._metrics.add(now_ms, self._app.name, name, value)
        if not math.isfinite(value):
            return
        if name not in self._series:
            if len(self._series) >= MAX_NAMES:
                raise ValueError(f"an app records under at most {MAX_NAMES:,} names")
            self._series[name] = _Series(self._keep_values)
        self._series[name].add(now_ms, value)

    def _on_control(self, control: ControlMessage, outcome: Outcome, answer: Promise[Outcome]) -> None:
        """Controls become rows in the order in which they were sent, once they have their answers."""
        while self._unanswered and self._unanswered[0].answer.done:
            self._add_control(self._unanswered.popleft())
        if self._app.now_ms >= self._scored_from_ms:
            self._unanswered.append(_Sent(self._app.now_ms, control, outcome, answer))

    def _add_control(self, sent: _Sent) -> None:
        assert self._controls
        control = sent.control
        columns = control.columns()
        absent = [None] * control.row_count
        targets: list[list[Any]] = [
            columns[name].tolist() if name in columns else absent for name in ("ue_id", "cell", "target_cell")
        ]
        slice_ids = columns["slice_id"].tolist() if "slice_id" in columns else []
        targets.append([self._slice_names.get(each, str(each)) for each in slice_ids] or absent)
        refusals = {refusal.row: refusal for refusal in sent.outcome.refusals}
        for row, asked in enumerate(zip(*targets, control.describe(), strict=True)):
            refusal = refusals.get(row)
            if refusal is None:
                answer = ["admitted" if sent.answer.done else "unanswered", "", ""]
            elif is_after_the_end(refusal):
                answer = ["unanswered", "", ""]
            else:
                answer = ["refused", str(refusal.cause), refusal.detail]
            self._controls.add(sent.time_ms, self._app.name, control.kind, *asked, *answer)
