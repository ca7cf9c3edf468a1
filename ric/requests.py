"""Requests that await an answer. Each gets exactly one: the real one, or a failure made here."""

from collections.abc import Callable
from itertools import count

from ric.transport.clock import Clock, Timer
from ric_schemas import message_types as mt
from ric_schemas.identifiers import Cause
from ric_schemas.message import Message

OnAnswer = Callable[[Message], None]


class Requests:
    def __init__(self, clock: Clock, send: Callable[[Message], None], timeout_ms: int, other_side: str) -> None:
        self.timeout_ms = timeout_ms
        self._clock = clock
        self._send = send
        self.other_side = other_side
        self._ids = count(1)
        self._open: dict[int, tuple[Message, OnAnswer, Timer]] = {}

    def __len__(self) -> int:
        return len(self._open)

    def __contains__(self, transaction_id: int) -> bool:
        return transaction_id in self._open

    def send(self, request: Message, on_answer: OnAnswer) -> None:
        request.transaction_id = transaction_id = next(self._ids)
        timer = self._clock.call_later(self.timeout_ms, lambda: self._time_out(transaction_id))
        self._open[transaction_id] = request, on_answer, timer
        self._send(request)

    def answer(self, message: Message) -> bool:
        """Hand `message` to its request. False if it answers none that is open."""
        entry = self._open.get(message.transaction_id)
        if entry is None or not (message.type in mt.ANSWERS[entry[0].type] or message.type == mt.RIC_ERROR_INDICATION):
            return False
        del self._open[message.transaction_id]
        entry[2].cancel()
        entry[1](message)
        return True

    def fail_all(self, detail: str) -> None:
        for request, _, _ in list(self._open.values()):
            self.answer(request.refuse(Cause.TRANSPORT_UNAVAILABLE, detail))

    def _time_out(self, transaction_id: int) -> None:
        request = self._open[transaction_id][0]
        cause = Cause.CONTROL_TIMER_EXPIRED if request.type == mt.RIC_CONTROL_REQ else Cause.TRANSPORT_UNAVAILABLE
        self.answer(request.refuse(cause, f"{self.other_side} did not answer within {self.timeout_ms} ms"))
