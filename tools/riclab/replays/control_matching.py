"""Matches the controls that apps send now with the recorded ones, row by row, and keeps the recorded outcomes."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ric.requests import refusals_in
from ric.sdk.session import RIC_TIMEOUT_MS
from ric_schemas.e2ap import ControlMessage, Refusal
from ric_schemas.message import Message
from ric_schemas.model import Model

ANYBODY = ""
"""The role of apps that have no namesake in the recording, and of the recorded ones that they stand in for."""

Row = tuple[Any, ...]
"""One row of a control: the role, the kind, the target, and the values of all columns."""


class Difference(Model):
    """What was asked for one UE at one time, in the recording and now. Null is nothing."""

    time_ms: int
    app: str
    ue_id: int | None
    recorded: str | None
    replayed: str | None


@dataclass(eq=False)
class RecordedControl:
    """A recorded control, and its outcome once that has been played."""

    time_ms: int
    app: str
    role: str
    control: ControlMessage
    transaction: object
    matched: set[int] = field(default_factory=set)
    answer: Message | None = None
    waiting: list[Callable[[], None]] = field(default_factory=list)

    @cached_property
    def rows(self) -> list[Row]:
        return _rows(self.role, self.control)

    @cached_property
    def refusals(self) -> dict[int, Refusal]:
        """The refusals in the answer, by row. The answer must have been played."""
        assert self.answer
        refusals = refusals_in(self.answer, self.control.ues, range(self.control.row_count))
        return {refusal.row: refusal for refusal in refusals}


Match = tuple[RecordedControl, int] | None


class ControlMatcher:
    """Two rows match if they are equal and at most `tolerance_ms` apart."""

    def __init__(self, tolerance_ms: int) -> None:
        self.tolerance_ms = tolerance_ms
        self.counts: Counter[str] = Counter()
        """Rows: `recorded`, `replayed` and `matching`."""
        self.first_difference: Difference | None = None
        self._expected: deque[RecordedControl] = deque()
        self._on_offer: deque[RecordedControl] = deque()
        """Recorded controls whose time has come. Their rows enter `_offers` only when an app sends a control."""
        self._offers: dict[Row, deque[tuple[RecordedControl, int]]] = {}
        self._unanswered: dict[object, RecordedControl] = {}
        self._asked: deque[RecordedControl] = deque()

    def expect(self, recorded: RecordedControl) -> None:
        """Take note of a recorded control, before the time at which it was sent."""
        self.counts["recorded"] += recorded.control.row_count or 1
        self._expected.append(recorded)
        self._asked.append(recorded)
        self._unanswered[recorded.transaction] = recorded

    def answered(self, transaction: object, answer: Message) -> None:
        if recorded := self._unanswered.pop(transaction, None):
            recorded.answer = answer
            for wake in recorded.waiting:
                wake()

    def match(self, now_ms: int, app: str, role: str, control: ControlMessage) -> list[Match]:
        self.expire(now_ms)
        while self._expected and self._expected[0].time_ms <= now_ms + self.tolerance_ms:
            recorded = self._expected.popleft()
            self._on_offer.append(recorded)
            for index, row in enumerate(recorded.rows):
                self._offers.setdefault(row, deque()).append((recorded, index))

        matches: list[Match] = []
        for row in _rows(role, control):
            if row in self._offers:
                recorded, index = self._take(row)
                recorded.matched.add(index)
                matches.append((recorded, index))
            else:
                matches.append(None)
                self._differs(now_ms, app, control, row, "replayed")
        self.counts["replayed"] += len(matches)
        self.counts["matching"] += len(matches) - matches.count(None)
        return matches

    def expire(self, now_ms: int) -> None:
        """Give up on the recorded rows that no app can match any more."""
        too_old_ms = now_ms - self.tolerance_ms
        while self._on_offer and self._on_offer[0].time_ms < too_old_ms:
            for row in self._missed(self._on_offer.popleft()):
                self._take(row)
        while self._expected and self._expected[0].time_ms < too_old_ms:
            recorded = self._expected.popleft()
            first = self.first_difference
            if not first or recorded.time_ms <= first.time_ms + self.tolerance_ms:
                self._missed(recorded)
        while self._asked and (self._asked[0].answer or self._asked[0].time_ms < now_ms - RIC_TIMEOUT_MS):
            recorded = self._asked.popleft()
            if self._unanswered.get(recorded.transaction) is recorded:
                del self._unanswered[recorded.transaction]

    def _take(self, row: Row) -> tuple[RecordedControl, int]:
        offer = self._offers[row].popleft()
        if not self._offers[row]:
            del self._offers[row]
        return offer

    def _missed(self, recorded: RecordedControl) -> list[Row]:
        if len(recorded.matched) == len(recorded.rows):
            return []
        rows = [row for index, row in enumerate(recorded.rows) if index not in recorded.matched]
        for row in rows:
            self._differs(recorded.time_ms, recorded.app, recorded.control, row, "recorded")
        return rows

    def _differs(self, time_ms: int, app: str, control: ControlMessage, row: Row, side: str) -> None:
        first = self.first_difference
        _, kind, target, *values = row
        ue_id = target if control.scope == "ue" else None
        if first is None or time_ms < first.time_ms:
            first = Difference(time_ms=time_ms, app=app, ue_id=ue_id, recorded=None, replayed=None)
        elif ue_id != first.ue_id or time_ms > first.time_ms + self.tolerance_ms or getattr(first, side):
            return
        asked = (f"{name}={value}" for name, value in zip(control.columns(), values, strict=False) if name != "ue_id")
        self.first_difference = first.model_copy(update={side: " ".join([kind, *asked])})


def _rows(role: str, control: ControlMessage) -> list[Row]:
    """A control without targets, such as the rejection of every handover, is one row."""
    rows = control.rows()
    if not rows:
        return [(role, control.kind, None)]
    return [(role, control.kind, target, *values) for target, values in zip(control.targets(), rows, strict=True)]
