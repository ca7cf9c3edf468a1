"""The recorded E2 nodes, as the RIC meets them in a replay. They answer everything and carry out nothing."""

from collections.abc import Callable
from itertools import count

from ric.transport.clock import Clock
from ric_schemas import e2ap
from ric_schemas import message_types as mt
from ric_schemas.identifiers import Cause
from ric_schemas.message import Message
from riclab.replays.feeds import Feeds
from riclab.replays.ledger import Match
from riclab.traces.format import Entry, Trace, kpm_function

REFUSAL_DELAY_MS = 10
"""An app that tries again at once must not stop time."""
_NOT_EXECUTED = e2ap.Failure(
    cause=Cause.CONTROL_FAILED_TO_EXECUTE, detail="not executed: the recording has no such control"
)
_ENDED = e2ap.Failure(cause=Cause.SYSTEM_NOT_READY, detail="the replay has ended")


class RecordedNodes:
    def __init__(self, trace: Trace, clock: Clock, send: Callable[[Message], None]) -> None:
        self.feeds = Feeds(trace, send)
        self.matches: dict[int, list[Match]] = {}
        """For the controls on their way here, by the identity of their payload, which the RIC passes on untouched."""
        self._trace = trace
        self._clock = clock
        self._send = send
        self._open: dict[Callable[[], None], None] = {}
        self._ended = False

    def play(self, entry: Entry) -> None:
        """A message that a node sent, other than an indication."""
        message = entry.message
        if message.type == mt.RICLAB_O1_DATA:
            self._send(message)
        elif message.type == mt.RIC_E2_SETUP_REQ and (setup := self._trace.read(entry, e2ap.SetupRequest)):
            self.feeds.forget(message.node)
            self._send(Message(message.type, setup if self._trace.header.lockstep else _capable(setup), message.node))
        elif message.type == mt.RAN_E2_RESET_REQ:
            self.feeds.forget(message.node)
            self._send(message)

    def receive(self, message: Message) -> None:
        match message.type:
            case mt.RIC_CONTROL_REQ:
                self._control(message)
            case mt.RIC_SUB_REQ:
                request = message.read(e2ap.SubscriptionRequest)
                admitted = e2ap.SubscriptionResponse(actions_admitted=tuple(action.id for action in request.actions))
                failure = self.feeds.subscribe(message, request)
                self._send(message.reply(mt.RIC_SUB_FAILURE if failure else mt.RIC_SUB_RESP, failure or admitted))
            case mt.RIC_SUB_DEL_REQ:
                self.feeds.unsubscribe(message)
                self._send(message.reply(mt.RIC_SUB_DEL_RESP))
            case mt.RIC_E2_RESET_REQ:
                self.feeds.forget_live(message.node)
                self._send(message.reply(mt.RIC_E2_RESET_RESP))

    def end(self) -> None:
        """Outcomes that have not been played never will be."""
        self._ended = True
        for answer in list(self._open):
            answer()

    def _control(self, message: Message) -> None:
        ue_id = message.read(e2ap.ControlRequest).message.ue_id.tolist()
        matches = self.matches.pop(id(message.payload))
        awaited = {match[0] for match in matches if match and match[0].answer is None}

        def answer() -> None:
            if answer not in self._open or not (self._ended or all(each.answer for each in awaited)):
                return
            del self._open[answer]
            refusals = tuple(
                e2ap.Refusal(row=row, ue_id=ue, cause=why.cause, detail=why.detail)
                for row, (ue, match) in enumerate(zip(ue_id, matches, strict=False))
                if (why := _failure(match))
            )
            self._send(message.reply(*e2ap.control_outcome(len(ue_id), refusals)))

        self._open[answer] = None
        for recorded in awaited:
            recorded.waiting.append(answer)
        if any(matches):
            answer()
        else:
            self._clock.call_later(REFUSAL_DELAY_MS, answer)


def _failure(match: Match) -> e2ap.Failure | None:
    if match is None:
        return _NOT_EXECUTED
    recorded, row = match
    return _ENDED if recorded.answer is None else recorded.refusals.get(row)


def unseen_setup(node: str) -> Message:
    """For a node whose Setup came before the capture began."""
    return Message(mt.RIC_E2_SETUP_REQ, e2ap.SetupRequest(plmn="00101", gnb_id=0, ran_functions=_standard(2, 3)), node)


def _capable(setup: e2ap.SetupRequest) -> e2ap.SetupRequest:
    """With all of KPM and RC, so that any app starts, and is told afterwards what the recording lacks."""
    own = {function.short_name: function for function in setup.ran_functions}
    free_ids = (number for number in count(2) if all(function.id != number for function in setup.ran_functions))
    for function in _standard(next(free_ids), next(free_ids)):
        known = own.get(function.short_name, function)
        offered = {(style.service, style.style) for style in known.styles}
        added = (style for style in function.styles if (style.service, style.style) not in offered)
        own[function.short_name] = known.model_copy(update={"styles": (*known.styles, *added)})
    return setup.model_copy(update={"ran_functions": tuple(own.values())})


def _standard(kpm_id: int, rc_id: int) -> tuple[e2ap.RanFunction, ...]:
    return kpm_function(kpm_id), e2ap.RC_FUNCTION.model_copy(update={"id": rc_id})
