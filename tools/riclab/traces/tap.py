"""Watches a RIC: every message that reaches or leaves it becomes an entry."""

from collections.abc import Callable
from contextlib import suppress

from ric.core import Ric
from ric.transport.endpoint import Peer
from ric_schemas import message_types as mt
from ric_schemas.message import Message, ProtocolError
from ric_schemas.session import Registration
from riclab.traces.format import APP, NODE, RIC, SDL_CHANGE, Entry

_OF_THE_LINK = {mt.RICLAB_WELCOME, mt.E2_TERM_KEEP_ALIVE_REQ}


class Tap:
    """A hub that does what `ric` does. On the wall clock, `speed` turns the RIC's real time into the run's."""

    def __init__(self, ric: Ric, write: Callable[[Entry], None], speed: float = 1) -> None:
        self.clock = ric.clock
        self.disconnect, self.release, self.must_answer = ric.disconnect, ric.release, ric.must_answer
        self._ric = ric
        self._write = write
        self._speed = speed
        self._open: Entry | None = None
        """The latest message, which may get more receivers."""

    def connect(self, peer: Peer) -> None:
        deliver = peer.send

        def send(message: Message) -> None:
            if message.type not in _OF_THE_LINK:
                self._sent(self._party(peer, message), message)
            deliver(message)

        peer.send = send  # type: ignore[method-assign]
        self._ric.connect(peer)

    def receive(self, peer: Peer, message: Message) -> None:
        self._begin(self._party(peer, message), (RIC,), message)
        if message.type != SDL_CHANGE:
            self._ric.receive(peer, message)

    def overhear(self, message: Message) -> None:
        """Take O1 data that went past the RIC, as it does on the wall clock."""
        self._begin(NODE + message.node, (), message)

    def flush(self) -> None:
        if entry := self._open:
            self._open = None
            self._write(entry)

    def _begin(self, sender: str, receivers: tuple[str, ...], message: Message) -> None:
        self.flush()
        self._open = Entry(round(self.clock.now_ms * self._speed), sender, receivers, message)

    def _sent(self, receiver: str, message: Message) -> None:
        entry = self._open
        if entry and (message is entry.message or _is_routed(entry, receiver, message)):
            earlier = () if entry.receivers == (RIC,) else entry.receivers
            self._open = Entry(entry.time_ms, entry.sender, (*earlier, receiver), entry.message)
        else:
            self._begin(RIC, (receiver,), message)

    def _party(self, peer: Peer, message: Message) -> str:
        if app := self._ric.apps.by_peer.get(peer):
            return APP + app.name
        if peer.label.startswith("app "):
            # It has been lost, and this answers one of its last requests.
            return APP + peer.label.removeprefix("app ")
        if message.type == mt.RICLAB_REGISTER_REQ:
            with suppress(ProtocolError):
                return APP + message.read(Registration).name
        return NODE + message.node


def _is_routed(entry: Entry, receiver: str, message: Message) -> bool:
    """Between apps, the RIC changes only the header's `app`, to name the sender."""
    same = message.type == entry.message.type and message.payload is entry.message.payload
    return same and receiver.startswith(APP) and entry.sender == APP + message.app
