"""Indications that have reached an app's process and wait for their handlers."""

import math
from collections import deque
from collections.abc import Callable
from time import perf_counter

from ric.sdk.handlers import MAX_RUNNING
from ric.sdk.session import Session
from ric_schemas.errors import AppError
from ric_schemas.message import Message, ProtocolError

MAX_WAITING = 8192
MAX_LAG_MS = 2000
"""On the wall clock, in real time: how much older than its subscription's newest an indication may be."""
CATCH_UP_S = 2.0
SLICE_S = 0.02
"""On the wall clock, handlers give way this often, so that answers and newer reports are read."""


class Backlog:
    def __init__(self, session: Session, deliver: Callable[[Message], None], drop: Callable[[int, int], None]) -> None:
        self.delivered = 0
        self._slice_end_s = self._last_delivery_s = 0.0
        self._session = session
        self._deliver = deliver
        self._drop = drop
        self._waiting: deque[Message] = deque()
        self._newest_ms: dict[int, int] = {}

    def add(self, message: Message) -> None:
        self._waiting.append(message)
        self._newest_ms[message.subscription_id] = message.time_ms

    def open_slice(self) -> None:
        """Only the wall clock does this."""
        self._slice_end_s = perf_counter() + SLICE_S

    def deliver_next(self) -> bool:
        """False if nothing waits, or if it has to wait longer."""
        session, waiting = self._session, self._waiting
        if not waiting:
            return False
        if len(waiting) > 1:
            self._shed()
        if len(session.handlers.running) >= MAX_RUNNING or session.error:
            return False
        if not session.lockstep and perf_counter() > self._slice_end_s:
            session.clock.call_later(1, lambda: None)
            return False
        message = waiting.popleft()
        if not waiting:
            self._newest_ms.clear()
        self.delivered += 1
        started_s = perf_counter()
        try:
            self._deliver(message)
        except ProtocolError as error:
            session.warn_once(f"ignored a report from {message.node}: {error.detail}")
        self._last_delivery_s = perf_counter() - started_s
        return True

    def _shed(self) -> None:
        session, waiting = self._session, self._waiting
        if session.lockstep:
            if len(waiting) > MAX_WAITING:
                session.error = AppError(f"app {session.name} has {MAX_RUNNING} handlers that do not finish")
            return
        # A node that catches up sends old reports in a burst. An app that can work them off at once loses none.
        slow = len(waiting) * self._last_delivery_s > CATCH_UP_S or len(session.handlers.running) >= MAX_RUNNING
        lag_ms = session.real_ms(MAX_LAG_MS) if slow else math.inf
        dropped: dict[int, int] = {}
        while len(waiting) > MAX_WAITING or self._newest_ms[waiting[0].subscription_id] - waiting[0].time_ms > lag_ms:
            subscription_id = waiting.popleft().subscription_id
            dropped[subscription_id] = dropped.get(subscription_id, 0) + 1
        for subscription_id, count in dropped.items():
            self._drop(subscription_id, count)
