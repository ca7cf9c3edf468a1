"""Writes a trace as MCAP."""

from importlib.metadata import version
from typing import BinaryIO

import msgpack
from mcap.writer import CompressionType, Writer

from riclab.traces.format import FORMAT_VERSION, Entry, Header, topic

PROFILE = "riclab"
"""Also the name of the metadata record that holds the header."""
CHUNK_BYTES = 2**19


class TraceWriter:
    def __init__(self, file: BinaryIO, header: Header) -> None:
        self._writer = writer = Writer(file, CHUNK_BYTES, CompressionType.LZ4)
        self._channels: dict[str, int] = {}
        self._channel_of: dict[int, int] = {}
        self._pack = msgpack.Packer().pack
        self._count = 0
        writer.start(PROFILE, f"riclab {version('riclab')}")
        writer.add_metadata(PROFILE, {"format_version": str(FORMAT_VERSION), "header": header.model_dump_json()})
        self.flush()

    def write(self, entry: Entry) -> None:
        time_ms, sender, receivers, message = entry
        fields = {
            "sender": sender,
            "receivers": receivers,
            "type": message.type,
            "node": message.node,
            "subscription_id": message.subscription_id,
            "transaction_id": message.transaction_id,
            "time_ms": message.time_ms,
            "app": message.app,
            "payload": message.payload_bytes(),
        }
        channel, time_ns = self._channel_of.get(message.type) or self._channel(message.type), time_ms * 10**6
        self._writer.add_message(channel, time_ns, self._pack(fields), time_ns, self._count % 2**32)
        self._count += 1

    def flush(self) -> None:
        """End the chunk, so that all up to here survives this process."""
        self._writer.flush()  # type: ignore[no-untyped-call]

    def finish(self) -> None:
        self._writer.finish()  # type: ignore[no-untyped-call]

    def _channel(self, message_type: int) -> int:
        name = topic(message_type)
        if name not in self._channels:
            self._channels[name] = self._channel_of[message_type] = self._writer.register_channel(name, "msgpack", 0)
        return self._channels[name]
