"""Watches a RIC: every message that reaches or leaves it becomes an entry."""

from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from ric.core import Ric
from ric.transport.endpoint import Peer
from ric_schemas import message_types as mt
from ric_schemas.message import Message, ProtocolError
from ric_schemas.session import Registration
from riclab.traces.format import APP, NODE, RIC, SDL_CHANGE, Entry

_OF_THE_LINK = {mt.RICLAB_WELCOME, mt.E2_TERM_KEEP_ALIVE_REQ}
_TO_RIC = (RIC,)
_SIGHTINGS_AT_ONCE, _WAIT_S = 64, 0.1


class Tap:
    """A hub that does what `ric` does. On the wall clock, `speed` turns the RIC's real time into the run's.

    Messages never change once sent, so they can wait. Many in one go cost half as much as each between a run's steps.
    """

    def __init__(self, ric: Ric, write: Callable[[list[Entry]], None], speed: float = 1) -> None:
        self.clock = ric.clock
        self.disconnect, self.release, self.must_answer = ric.disconnect, ric.release, ric.must_answer
        self._ric = ric
        self._write = write
        self._speed = speed
        self._seen: list[tuple[int, str, tuple[str, ...] | None, Message]] = []
        """The time, the peer's label, the receivers unless the peer is the one, and the message."""
        self._due_s = 0.0

    def connect(self, peer: Peer) -> None:
        deliver, see, clock = peer.send, self._seen.append, self.clock

        def send(message: Message) -> None:
            see((clock.now_ms, peer.label, None, message))
            deliver(message)

        peer.send = send  # type: ignore[method-assign]
        self._ric.connect(peer)

    def receive(self, peer: Peer, message: Message) -> None:
        if len(self._seen) > _SIGHTINGS_AT_ONCE or monotonic() > self._due_s:
            self.flush()
        self._seen.append((self.clock.now_ms, peer.label, _TO_RIC, message))
        if message.type != SDL_CHANGE:
            self._ric.receive(peer, message)

    def overhear(self, message: Message) -> None:
        """Take O1 data that went past the RIC, as it does on the wall clock."""
        self._seen.append((self.clock.now_ms, "", (), message))

    def flush(self) -> None:
        entries: list[Entry] = []
        for now_ms, label, receivers, message in self._seen:
            party = _party(label, message)
            if receivers is not None:
                entries.append(Entry(round(now_ms * self._speed), party, receivers, message))
            elif entries and (message is (last := entries[-1]).message or _is_routed(last, party, message)):
                earlier = () if last.receivers is _TO_RIC else last.receivers
                entries[-1] = Entry(last.time_ms, last.sender, (*earlier, party), last.message)
            elif message.type not in _OF_THE_LINK:
                entries.append(Entry(round(now_ms * self._speed), RIC, (party,), message))
        self._seen.clear()
        self._due_s = monotonic() + _WAIT_S
        self._write(entries)


def _party(label: str, message: Message) -> str:
    """The RIC labels a peer when it registers."""
    if label.startswith("app "):
        return APP + label.removeprefix("app ")
    if message.type == mt.RICLAB_REGISTER_REQ:
        with suppress(ProtocolError):
            return APP + message.read(Registration).name
    return NODE + message.node


def _is_routed(entry: Entry, receiver: str, message: Message) -> bool:
    """Between apps, the RIC changes only the header's `app`, to name the sender."""
    same = message.type == entry.message.type and message.payload is entry.message.payload
    return same and receiver.startswith(APP) and entry.sender == APP + message.app
