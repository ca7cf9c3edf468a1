"""Plays a trace's parties against the RIC, each at its recorded place in the order of turns."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from ric.core import Ric
from ric.sdl import Sdl
from ric.transport.clock import NEVER
from ric.transport.endpoint import Peer
from ric.transport.lockstep import Link
from ric_schemas import a1
from ric_schemas import message_types as mt
from ric_schemas.e2ap import ControlRequest
from ric_schemas.message import Message, ProtocolError
from riclab.replays.casting import Casting
from riclab.replays.ledger import ANYBODY, Ledger
from riclab.replays.nodes import RecordedNodes
from riclab.replays.policies import mediator_requests
from riclab.replays.script import Cue
from riclab.traces.format import APP, NODE, RIC, SDL_CHANGE, Entry, SdlChange, Trace
from riclab.traces.sdl_changes import TracedSdl

WALL_CLOCK_TOLERANCE_MS = 500
_OPENING_CUES_AT_ONCE = 1000

_E2_REQUESTS = {mt.RIC_SUB_REQ, mt.RIC_SUB_DEL_REQ, mt.RIC_CONTROL_REQ, mt.RIC_E2_RESET_REQ}
_OUTCOMES = {mt.RIC_CONTROL_ACK, mt.RIC_CONTROL_FAILURE}
_WHEN_ALL_ARE_IDLE = {mt.RIC_CONTROL_REQ, mt.RICLAB_STOP, mt.RICLAB_STEP}


class Part(Link):
    """A recorded party. It is due when the next cue is its own."""

    def __init__(self, label: str, act: Callable[["Part", list[Message]], None]) -> None:
        super().__init__(label)
        self._act = act

    async def turn(self, now_ms: int, messages: list[Message]) -> list[Message]:
        self._act(self, messages)
        return []


class Player:
    """Also the hub, to see the controls of live apps on their way into the RIC.

    The conductor lets the first link act that can. With the parts in the recorded order, and each live app just before
    the part that it replaces, a replay takes the same turns as a lockstep recording did.
    """

    def __init__(self, trace: Trace, script: Iterator[list[Cue]], ric: Ric, casting: Casting, sdl: Sdl) -> None:
        self.clock = ric.clock
        self.connect, self.disconnect, self.must_answer = ric.connect, ric.disconnect, ric.must_answer
        self.release = ric.release
        self.ledger = Ledger(0 if trace.header.lockstep else WALL_CLOCK_TOLERANCE_MS)
        self._trace, self._script, self._ric, self._casting = trace, script, ric, casting
        self._sdl = TracedSdl(sdl)
        self._cues: deque[Cue] = deque()
        self._live: Sequence[Link] = ()

        self._first, self._opener, self._last = (Part(label, self._act) for label in ("nodes", "opening", RIC))
        self._parts = {APP + name: Part(name, self._act) for name in casting.recorded}
        self._parts[APP + a1.MEDIATOR] = self._opener
        self.nodes = RecordedNodes(trace, ric.clock, partial(ric.receive, self._first))

    def links(self, mediator: Link | None, apps: Mapping[str, Link]) -> list[Link]:
        self._live = list(apps.values())
        links = [self._first, *filter(None, [mediator]), self._opener]
        for name in self._casting.order:
            links += filter(None, (apps.get(name), self._parts.get(APP + name)))
        self._cue_next(self._first)
        return [*links, self._last]

    @property
    def next_ms(self) -> int | None:
        return self._cues[0].time_ms if self._cues else None

    def receive(self, peer: Peer, message: Message) -> None:
        if message.type == mt.RIC_CONTROL_REQ:
            with suppress(ProtocolError):
                control, app = message.read(ControlRequest).message, self._ric.apps.by_peer[peer].name
                role = self._casting.role(app) or ANYBODY
                self.nodes.matches[id(message.payload)] = self.ledger.match(self.clock.now_ms, app, role, control)
        self._ric.receive(peer, message)

    def _act(self, part: Part, messages: list[Message]) -> None:
        now_ms = self.clock.now_ms
        for message in messages if part is self._first else ():
            self.nodes.receive(message)
        if part is self._last:
            self.release()
        played = 0
        while part.due_ms <= now_ms:
            cue = self._cues.popleft()
            self._play(cue)
            part.due_ms = NEVER
            self._cue_next(part)
            played += cue.opening
            # Give way, so that the mediator's queue stays short and a pause is one.
            if played > _OPENING_CUES_AT_ONCE or cue.entry.message.type == mt.RICLAB_STEP:
                break

    def _cue_next(self, acting: Part) -> None:
        cues = self._cues
        while not cues or cues[-1].entry.time_ms < cues[0].entry.time_ms + self.ledger.tolerance_ms:
            if not (instant := next(self._script, None)):
                break
            for cue in instant:
                self._preview(cue.entry)
            cues += instant
            self.ledger.expire(self.clock.now_ms)
        if cues:
            self._owner(cues[0], acting).due_ms = cues[0].time_ms

    def _owner(self, cue: Cue, acting: Part) -> Part:
        sender, kind = cue.entry.sender, cue.entry.message.type
        if cue.opening:
            return self._opener
        if sender != RIC:
            return self._first if sender.startswith(NODE) else self._parts.get(sender, self._last)
        # The RIC refuses a control that lost a conflict when it passes on the others.
        lost = kind == mt.RIC_CONTROL_FAILURE and acting is not self._first
        return self._last if lost or kind in _WHEN_ALL_ARE_IDLE else acting

    def _preview(self, entry: Entry) -> None:
        message = entry.message
        if self._trace.is_control(entry):
            app = entry.sender.removeprefix(APP)
            role = self._casting.role(app)
            if role is not None and (control := self._trace.read(entry, ControlRequest)):
                self.ledger.expect(entry.time_ms, app, role, control.message, _transaction(entry.sender, message))
        elif message.type in (mt.RIC_SUB_REQ, *mt.ANSWERS[mt.RIC_SUB_REQ]) and _is_on_e2(entry):
            self.nodes.feeds.preview(entry)

    def _play(self, cue: Cue) -> None:
        entry = cue.entry
        message = entry.message
        if message.type in _OUTCOMES:
            for receiver in entry.receivers:
                self.ledger.answered(_transaction(receiver, message), message)
        elif entry.sender.startswith(NODE):
            self.nodes.play(entry)
        elif entry.sender != RIC:
            self._play_app(entry, cue.opening)
        elif message.type in (mt.RIC_SUB_REQ, mt.RIC_SUB_DEL_REQ):
            self.nodes.feeds.recorded(entry)
        elif message.type == mt.RICLAB_STOP:
            for link in self._live:
                link.send(message)

    def _play_app(self, entry: Entry, opening: bool) -> None:
        """Its E2 traffic is left out: the reports and outcomes that came of it are in the trace."""
        message, name = entry.message, entry.sender.removeprefix(APP)
        replaced = self._casting.role(name) is not None
        if message.type == SDL_CHANGE:
            if (opening or not replaced) and (change := self._trace.read(entry, SdlChange)):
                self._sdl.apply(change)
        elif name == a1.MEDIATOR:
            for request in () if self._trace.header.lockstep else mediator_requests(message):
                self._ric.receive(self._opener, request)
        elif not replaced and message.type not in _E2_REQUESTS and entry.sender in self._parts:
            self._ric.receive(self._parts[entry.sender], message)


def _transaction(party: str, message: Message) -> object:
    return party, message.node, message.subscription_id, message.transaction_id


def _is_on_e2(entry: Entry) -> bool:
    return not any(party.startswith(APP) for party in (entry.sender, *entry.receivers))
