"""Lockstep across processes: each turn is one frame to the endpoint and one back.

Both frames end with a step message. Its time is the present on the way out, and the endpoint's next timer on the way
back. An empty frame each way ends the run.
"""

from ric.transport.lockstep import Link, LocalLink
from ric.transport.sockets import MORE, Socket
from ric_schemas.message import Message, decode_frame, encode_frame
from ric_schemas.message_types import RICLAB_STEP


class RemoteLink(Link):
    def __init__(self, socket: Socket, identity: bytes, label: str) -> None:
        super().__init__(label)
        self._socket = socket
        self._identity = identity

    async def turn(self, now_ms: int, messages: list[Message]) -> list[Message]:
        *sent, step = decode_frame(self._exchange(_frame(messages, now_ms)))
        self.due_ms = step.time_ms
        return sent

    def finish(self) -> None:
        """Waits for the answer, since an endpoint loses what it has not read when the connection closes."""
        self._exchange(b"")

    def _exchange(self, frame: bytes) -> bytes:
        socket = self._socket
        socket.send(self._identity, MORE)
        socket.send(frame)
        while socket.recv() != self._identity:
            socket.recv_multipart()
        return socket.recv()


def accept(socket: Socket, labels: dict[bytes, str]) -> list[RemoteLink]:
    """Wait until every identity has connected, and return their links in the order given."""
    missing = set(labels)
    while missing:
        missing.discard(socket.recv_multipart()[0])
    return [RemoteLink(socket, identity, label) for identity, label in labels.items()]


async def follow(socket: Socket, link: LocalLink) -> None:
    """Give a local endpoint the turns that a remote conductor sends. Nothing may run in between, so this blocks."""
    while frame := socket.recv():
        *messages, step = decode_frame(frame)
        sent = await link.turn(step.time_ms, messages)
        socket.send(_frame(sent, link.due_ms))
    socket.send(b"")


def _frame(messages: list[Message], time_ms: int) -> bytes:
    return encode_frame([*messages, Message(RICLAB_STEP, time_ms=time_ms)])
