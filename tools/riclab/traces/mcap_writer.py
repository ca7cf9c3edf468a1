"""Writes a trace as MCAP.

Chunks are put together here. The `mcap` package's writer would do that a field at a time.
"""

import struct
from itertools import chain, pairwise, starmap
from typing import BinaryIO

import msgspec
import numpy as np
from mcap import records
from mcap.opcode import Opcode
from numpy.typing import NDArray

from ric_schemas import message_types as mt
from ric_schemas.columns import Int64Array
from riclab.traces.format import NODE, RIC, Burst, Header, PlainEntry, Stored, topic
from riclab.traces.mcap_file import Indices, McapFile, encoded

CHUNK_BYTES = 2**19

_MESSAGE = struct.Struct("<BQHIQQ")
"""Opcode, length, channel, sequence, log time and publish time."""
_RECORD_HEAD_BYTES = 9
_NO_SEQUENCE = 0
_encode = msgspec.msgpack.Encoder().encode


class TraceWriter:
    """Packing is slow. It saves a third of a run's noisy levels, and nine tenths of a table's messages."""

    def __init__(self, file: BinaryIO, header: Header, packed: bool = True) -> None:
        self._file = McapFile(file, header, packed)
        self._channels: dict[str, records.Channel] = {}
        self._size = 0
        self._begin_chunk()

    def write(self, *entries: PlainEntry) -> None:
        head, head_bytes, opcode = _MESSAGE.pack, _MESSAGE.size, int(Opcode.MESSAGE)
        payload: object = b""
        payload_bytes = b""
        for time_ms, sender, receivers, m in entries:
            # A control and its outcome each make two hops.
            if m.payload is not payload:
                payload, payload_bytes = m.payload, m.payload_bytes()
            header = m.type, m.node, m.subscription_id, m.transaction_id, m.time_ms, m.app
            data = _encode(Stored(sender, receivers, *header, payload_bytes))
            channel, index = self._by_type.get(m.type) or self._channel(m.type)
            time_ns, size = time_ms * 1_000_000, head_bytes + len(data)
            index += time_ns, self._size
            self._pieces += head(opcode, size - _RECORD_HEAD_BYTES, channel, _NO_SEQUENCE, time_ns, time_ns), data
            self._size += size
            if self._size > CHUNK_BYTES:
                self.flush()

    def write_burst(self, burst: Burst) -> None:
        """The same as writing its entries, but with every number at its full width."""
        sizes = np.fromiter(map(len, burst.payloads), np.int64)
        heads = _heads(burst, sizes, self._channel(mt.RIC_INDICATION)[0])
        sizes += heads.itemsize
        starts = np.flatnonzero(np.diff((self._size + sizes.cumsum() - sizes) // CHUNK_BYTES, prepend=-1))
        for part in starmap(slice, pairwise([*starts, len(sizes)])):
            ends = self._size + sizes[part].cumsum()
            index = np.column_stack([burst.time_ms[part] * 1_000_000, ends - sizes[part]])
            self._channel(mt.RIC_INDICATION)[1].extend(index.ravel().tolist())
            self._pieces += chain.from_iterable(zip(heads[part].tolist(), burst.payloads[part], strict=True))
            self._size = int(ends[-1])
            self.flush()

    def flush(self) -> None:
        """End the chunk, so that all up to here survives this process."""
        pieces, indices = self._pieces, self._indices
        self._begin_chunk()
        if indices:
            self._file.add(b"".join(pieces), indices)

    def finish(self) -> None:
        self.flush()
        self._file.finish(list(self._channels.values()))

    def _begin_chunk(self) -> None:
        self._pieces: list[bytes] = []
        self._size = 0
        self._indices: Indices = {}
        self._by_type: dict[int, tuple[int, list[int]]] = {}
        """The channel, and its index."""

    def _channel(self, message_type: int) -> tuple[int, list[int]]:
        name = topic(message_type)
        if name not in self._channels:
            number = len(self._channels) + 1
            channel = records.Channel(id=number, topic=name, message_encoding="msgpack", metadata={}, schema_id=0)
            self._channels[name] = channel
            self._pieces.append(record := encoded(channel))
            self._size += len(record)
        number = self._channels[name].id
        self._by_type[message_type] = number, self._indices.setdefault(number, [])
        return self._by_type[message_type]


def _heads(burst: Burst, payload_bytes: Int64Array, channel: int) -> NDArray[np.void]:
    """Each message's record, up to its payload."""
    widest = 2**63 - 1
    stored = _encode(Stored(NODE + burst.node, (RIC,), mt.RIC_INDICATION, burst.node, widest, 0, widest, "", b""))
    # The empty payload's two bytes give way to the head of a bin 32.
    template = _MESSAGE.pack(Opcode.MESSAGE, 0, channel, _NO_SEQUENCE, 0, 0) + stored[:-2] + b"\xc6\0\0\0\0"
    marker = widest.to_bytes(8)
    heads = np.tile(np.frombuffer(template, np.uint8), (len(payload_bytes), 1))
    for offset, dtype, values in (
        (1, "<u8", payload_bytes + len(template) - _RECORD_HEAD_BYTES),
        (15, "<u8", burst.time_ms * 1_000_000),
        (23, "<u8", burst.time_ms * 1_000_000),
        (template.index(marker), ">u8", burst.subscription_id),
        (template.rindex(marker), ">u8", burst.time_ms),
        (len(template) - 4, ">u4", payload_bytes),
    ):
        heads[:, offset : offset + int(dtype[2])].view(dtype)[:, 0] = values
    return heads.view(f"V{len(template)}")[:, 0]
