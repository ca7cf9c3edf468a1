"""Watches a RIC: every message that reaches or leaves it becomes an entry."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from time import monotonic

from ric.core import Ric
from ric.transport.endpoint import Peer
from ric_schemas import message_types as mt
from ric_schemas.message import Message, ProtocolError
from ric_schemas.session import Registration
from riclab.traces.format import APP, NODE, RIC, SDL_CHANGE, PlainEntry

_OF_THE_LINK = {mt.RICLAB_WELCOME, mt.E2_TERM_KEEP_ALIVE_REQ}
_TO_RIC = (RIC,)
_SIGHTINGS_AT_ONCE, _WAIT_S = 64, 0.1


class Tap:
    """A hub that does what `ric` does.

    Messages never change once sent, so they can wait. Many in one go cost less than each between a run's steps.
    """

    def __init__(self, ric: Ric, write: Callable[[list[PlainEntry]], None]) -> None:
        self.clock = ric.clock
        self.disconnect, self.release, self.must_answer = ric.disconnect, ric.release, ric.must_answer
        self._ric = ric
        self._write = write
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
        entries: list[PlainEntry] = []
        latest = None
        for now_ms, label, receivers, message in self._seen:
            party = _app(label) or _other_party(message)
            if receivers is None:
                if latest and (message is latest[3] or _is_routed(latest, party, message)):
                    latest = latest[0], latest[1], (party,) if latest[2] is _TO_RIC else (*latest[2], party), latest[3]
                    entries[-1] = latest
                    continue
                if message.type in _OF_THE_LINK:
                    continue
                party, receivers = RIC, (party,)
            entries.append(latest := (now_ms, party, receivers, message))
        self._seen.clear()
        self._due_s = monotonic() + _WAIT_S
        self._write(entries)


@lru_cache(maxsize=4096)
def _app(label: str) -> str | None:
    """The RIC labels a peer when it registers."""
    return APP + label.removeprefix("app ") if label.startswith("app ") else None


def _other_party(message: Message) -> str:
    if message.type == mt.RICLAB_REGISTER_REQ:
        with suppress(ProtocolError):
            return APP + message.read(Registration).name
    return NODE + message.node


def _is_routed(entry: PlainEntry, receiver: str, message: Message) -> bool:
    """Between apps, the RIC changes only the header's `app`, to name the sender."""
    _, sender, _, received = entry
    same = message.payload is received.payload and message.type == received.type
    return same and receiver.startswith(APP) and sender == APP + message.app
