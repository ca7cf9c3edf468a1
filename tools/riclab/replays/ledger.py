"""Matches the controls that apps send now with the recorded ones, UE by UE, and keeps the recorded outcomes."""

from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ric.outcomes import refusals_in
from ric.sdk.session import RIC_TIMEOUT_MS
from ric_schemas.columns import Int64Array
from ric_schemas.e2ap import ControlMessage, Refusal
from ric_schemas.message import Message
from ric_schemas.model import Model

ANYBODY = ""
"""The role of apps that have no namesake in the recording, and of the recorded ones that they stand in for."""


class Row(NamedTuple):
    """One UE's part of a control."""

    role: str
    kind: str
    ue_id: int | None
    values: tuple[tuple[str, int], ...]

    def __str__(self) -> str:
        return " ".join([self.kind, *(f"{name}={value}" for name, value in self.values)])


class Difference(Model):
    """What was asked for one UE at one time, in the recording and now. Null is nothing."""

    time_ms: int
    app: str
    ue_id: int | None
    recorded: str | None
    replayed: str | None


@dataclass(eq=False)
class Recorded:
    """A recorded control, and its outcome once that has been played."""

    time_ms: int
    app: str
    ue_id: Int64Array
    rows: list[Row]
    unmatched: set[int]
    refusals: dict[int, Refusal] | None = None
    """By row."""
    waiting: list[Callable[[], None]] = field(default_factory=list)


Match = tuple[Recorded, int] | None


class Ledger:
    """Two rows match if they are equal and at most `tolerance_ms` apart."""

    def __init__(self, tolerance_ms: int) -> None:
        self.tolerance_ms = tolerance_ms
        self.counts: Counter[str] = Counter()
        """Rows: `recorded`, `replayed` and `matching`."""
        self._recent: deque[Recorded] = deque()
        self._offers: dict[Row, deque[tuple[Recorded, int]]] = {}
        self._unanswered: OrderedDict[object, Recorded] = OrderedDict()
        self.first_difference: Difference | None = None

    def expect(self, time_ms: int, app: str, role: str, control: ControlMessage, transaction: object) -> None:
        """Call before the time has come."""
        rows = _rows(role, control)
        recorded = Recorded(time_ms, app, control.ue_id, rows, set(range(len(rows))))
        self.counts["recorded"] += len(rows)
        self._recent.append(recorded)
        self._unanswered[transaction] = recorded
        for index, row in enumerate(rows):
            self._offers.setdefault(row, deque()).append((recorded, index))

    def answered(self, transaction: object, answer: Message) -> None:
        if recorded := self._unanswered.pop(transaction, None):
            refusals = refusals_in(answer, recorded.ue_id, range(len(recorded.ue_id)))
            recorded.refusals = {refusal.row: refusal for refusal in refusals}
            for wake in recorded.waiting:
                wake()

    def match(self, now_ms: int, app: str, role: str, control: ControlMessage) -> list[Match]:
        self.expire(now_ms)
        matches: list[Match] = []
        for row in _rows(role, control):
            offers = self._offers.get(row)
            if offers and offers[0][0].time_ms <= now_ms + self.tolerance_ms:
                recorded, index = self._take(row)
                recorded.unmatched.remove(index)
                matches.append((recorded, index))
                self.counts["matching"] += 1
            else:
                matches.append(None)
                self._differs(now_ms, app, row, "replayed")
        self.counts["replayed"] += len(matches)
        return matches

    def expire(self, now_ms: int) -> None:
        """Give up on the recorded rows that no app can match any more."""
        while self._recent and self._recent[0].time_ms < now_ms - self.tolerance_ms:
            recorded = self._recent.popleft()
            for index in sorted(recorded.unmatched):
                self._take(recorded.rows[index])
                self._differs(recorded.time_ms, recorded.app, recorded.rows[index], "recorded")
        while self._unanswered and next(iter(self._unanswered.values())).time_ms < now_ms - RIC_TIMEOUT_MS:
            self._unanswered.popitem(last=False)

    def _take(self, row: Row) -> tuple[Recorded, int]:
        offer = self._offers[row].popleft()
        if not self._offers[row]:
            del self._offers[row]
        return offer

    def _differs(self, time_ms: int, app: str, row: Row, side: str) -> None:
        first = self.first_difference
        if first is None or time_ms < first.time_ms:
            first = Difference(time_ms=time_ms, app=app, ue_id=row.ue_id, recorded=None, replayed=None)
        elif row.ue_id != first.ue_id or time_ms > first.time_ms + self.tolerance_ms or getattr(first, side):
            return
        self.first_difference = first.model_copy(update={side: str(row)})


def _rows(role: str, control: ControlMessage) -> list[Row]:
    """A control without UEs, such as the rejection of every handover, is one row."""
    columns = {name: value.tolist() for name, value in vars(control).items() if type(value) is np.ndarray}
    ues = columns.pop("ue_id")
    rows = [
        Row(role, control.kind, ue, tuple(zip(columns, values, strict=True)))
        for ue, *values in zip(ues, *columns.values(), strict=True)
    ]
    return rows or [Row(role, control.kind, None, ())]
