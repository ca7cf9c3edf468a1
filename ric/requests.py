"""Requests that await an answer. Each gets exactly one: the real one, or a failure made here."""

from collections.abc import Callable, Sequence
from itertools import count

from ric.transport.clock import Clock, Timer
from ric_schemas import message_types as mt
from ric_schemas.columns import Int64Array
from ric_schemas.e2ap import ALL_ADMITTED, ControlAcknowledge, ControlFailure, OpaqueAcknowledge, Refusal
from ric_schemas.identifiers import Cause
from ric_schemas.message import Message, ProtocolError, encode_payload

OnAnswer = Callable[[Message], None]

_ALL_ADMITTED_BYTES = encode_payload(ALL_ADMITTED)
"""The usual answer to a control, which need not be decoded."""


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
        """Give `request` a transaction id and send it. `on_answer` gets its answer, or a failure after the time-out."""
        request.transaction_id = transaction_id = next(self._ids)
        timer = self._clock.call_later(self.timeout_ms, lambda: self._time_out(transaction_id))
        self._open[transaction_id] = request, on_answer, timer
        self._send(request)

    def answer(self, message: Message) -> bool:
        """Hand `message` to its request. False if it answers none that is open."""
        if message.transaction_id not in self._open:
            return False
        request, on_answer, timer = self._open[message.transaction_id]
        if message.type not in mt.ANSWERS[request.type] and message.type != mt.RIC_ERROR_INDICATION:
            return False
        del self._open[message.transaction_id]
        timer.cancel()
        on_answer(message)
        return True

    def fail_all(self, detail: str) -> None:
        """Answer every open request with a failure, as when the other side is lost."""
        for request, _, _ in list(self._open.values()):
            self.answer(request.refuse(Cause.TRANSPORT_UNAVAILABLE, detail))

    def _time_out(self, transaction_id: int) -> None:
        request = self._open[transaction_id][0]
        cause = Cause.CONTROL_TIMER_EXPIRED if request.type == mt.RIC_CONTROL_REQ else Cause.TRANSPORT_UNAVAILABLE
        self.answer(request.refuse(cause, f"{self.other_side} did not answer within {self.timeout_ms} ms"))


def refusals_in(answer: Message, ue_id: Int64Array | None, rows: Sequence[int]) -> list[Refusal]:
    """Read the answer to part of a control: one refusal for each row that was not admitted.

    `rows` are the rows of the whole control that the part consisted of, and `ue_id` is the whole control's, if any.
    """
    payload = answer.payload
    if answer.type == mt.RIC_CONTROL_ACK and (payload is ALL_ADMITTED or payload == _ALL_ADMITTED_BYTES):
        return []
    result: ControlAcknowledge | ControlFailure
    try:
        if answer.type != mt.RIC_CONTROL_ACK:
            result = answer.read(ControlFailure)
        elif isinstance(answer.payload, ControlAcknowledge):
            result = answer.payload
        else:
            result = answer.read(OpaqueAcknowledge)
    except ProtocolError as error:
        result = ControlFailure(cause=error.cause, detail=f"the node's answer is unreadable: {error.detail}")
    whole = result if isinstance(result, ControlFailure) else None
    if whole is None and not result.refusals:
        return []
    listed = {refusal.row: refusal for refusal in result.refusals}
    refusals = []
    for own_row, row in enumerate(rows):
        if why := listed.get(own_row, whole):
            ue = None if ue_id is None else int(ue_id[row])
            refusals.append(Refusal(row=row, ue_id=ue, cause=why.cause, detail=why.detail))
    return refusals
