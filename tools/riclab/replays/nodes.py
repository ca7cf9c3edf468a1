"""The recorded E2 nodes, as the RIC meets them in a replay. They answer everything and carry out nothing."""

from collections.abc import Callable
from itertools import count

from ric.transport.agent import E2Agent, SubscribedAction
from ric.transport.clock import Clock
from ric_schemas import e2ap
from ric_schemas import message_types as mt
from ric_schemas.identifiers import Cause
from ric_schemas.message import Message, Refused
from ric_schemas.service_models import USUAL_FUNCTIONS
from riclab.replays.control_matching import Match
from riclab.replays.feeds import Feeds
from riclab.traces.format import Entry, Trace

REFUSAL_DELAY_MS = 10
"""An app that tries again at once must not stop time."""
_NOT_EXECUTED = e2ap.Failure(
    cause=Cause.CONTROL_FAILED_TO_EXECUTE, detail="not executed: the recording has no such control"
)


class RecordedNodes:
    def __init__(self, trace: Trace, clock: Clock, send: Callable[[Message], None]) -> None:
        self.clock = clock
        self.send = send
        self.feeds = Feeds(trace, send)
        self.matches: dict[int, list[Match]] = {}
        """For the controls on their way here, by the identity of their payload, which the RIC passes on untouched."""
        self._trace = trace
        self._agents: dict[str, _RecordedNode] = {}
        self._open: dict[Callable[[], None], None] = {}
        self._ended = False

    def play(self, entry: Entry) -> None:
        """Play a message that a node sent, other than an indication."""
        message = entry.message
        if message.type == mt.RICLAB_O1_DATA:
            self.send(message)
        elif message.type == mt.RIC_E2_SETUP_REQ and (setup := self._trace.read(entry, e2ap.SetupRequest)):
            self._start_afresh(message.node, setup if self._trace.header.lockstep else _capable(setup)).set_up()
        elif message.type == mt.RAN_E2_RESET_REQ:
            if agent := self._agents.get(message.node):
                self._start_afresh(agent.name, agent.setup)
            self.send(message)

    def receive(self, message: Message) -> None:
        if agent := self._agents.get(message.node):
            agent.receive(message)

    def end(self) -> None:
        """Fail the controls whose recorded outcomes have not been played, since they never will be."""
        self._ended = True
        for answer in list(self._open):
            answer()

    def answer_as_recorded(self, agent: E2Agent, message: Message, control: e2ap.ControlMessage) -> None:
        """Answer a control once the outcomes of the recorded rows that it matches have been played."""
        matches = self.matches.pop(id(message.payload))
        awaited = {match[0] for match in matches if match and match[0].answer is None}

        def answer() -> None:
            if answer not in self._open or not (self._ended or all(each.answer for each in awaited)):
                return
            del self._open[answer]
            failures = enumerate(map(_failure, matches[: control.row_count]))
            refusals = [e2ap.Refusal.of(control, row, why.cause, why.detail) for row, why in failures if why]
            agent.answer_control(message, control, refusals)

        self._open[answer] = None
        for recorded in awaited:
            recorded.waiting.append(answer)
        if any(matches):
            answer()
        else:
            self.clock.call_later(REFUSAL_DELAY_MS, answer)

    def _start_afresh(self, name: str, setup: e2ap.SetupRequest) -> E2Agent:
        self.feeds.forget(name)
        self._agents[name] = _RecordedNode(name, setup, self)
        return self._agents[name]


class _RecordedNode(E2Agent):
    def __init__(self, name: str, setup: e2ap.SetupRequest, nodes: RecordedNodes) -> None:
        super().__init__(name, setup, nodes.clock, nodes.send)
        self._nodes = nodes

    def admit(self, subscribed: SubscribedAction, standing: list[SubscribedAction]) -> None:
        if failure := self._nodes.feeds.refusals.get((self.name, subscribed.request)):
            raise Refused(failure.cause, failure.detail)

    def actions_changed(self) -> None:
        self._nodes.feeds.set_live(self.name, {each.subscription_id: each.request for each in self.actions})

    def take_control(self, message: Message, request: e2ap.ControlRequest) -> None:
        self._nodes.answer_as_recorded(self, message, request.message)


def _failure(match: Match) -> e2ap.Failure | None:
    if match is None:
        return _NOT_EXECUTED
    recorded, row = match
    return e2ap.RUN_ENDED if recorded.answer is None else recorded.refusals.get(row)


def unseen_setup(node: str) -> Message:
    """A made-up Setup Request, for a node whose own came before the capture began."""
    setup = e2ap.SetupRequest(plmn="00101", gnb_id=0, ran_functions=USUAL_FUNCTIONS)
    return Message(mt.RIC_E2_SETUP_REQ, setup, node)


def _capable(setup: e2ap.SetupRequest) -> e2ap.SetupRequest:
    """With all of KPM and RC, so that any app starts, and is told afterwards what the recording lacks."""
    own = {function.short_name: function for function in setup.ran_functions}
    free_ids = (number for number in count(2) if all(function.id != number for function in setup.ran_functions))
    for usual in USUAL_FUNCTIONS:
        function = usual.model_copy(update={"id": next(free_ids)})
        known = own.get(function.short_name, function)
        offered = {(style.service, style.style) for style in known.styles}
        added = (style for style in function.styles if (style.service, style.style) not in offered)
        own[function.short_name] = known.model_copy(update={"styles": (*known.styles, *added)})
    return setup.model_copy(update={"ran_functions": tuple(own.values())})
