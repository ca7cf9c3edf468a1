"""Writes a trace as MCAP.

Chunks are put together here, and a thread packs and writes them. The `mcap` package's writer would do all that in the
run's own thread, a field at a time.
"""

import struct
import zlib
from array import array
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import BinaryIO

import lz4.frame
import msgpack
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

from riclab.traces.format import FORMAT_VERSION, Entry, Header, topic

PROFILE = "riclab"
"""Also the name of the metadata record that holds the header."""
CHUNK_BYTES = 2**19

_MESSAGE = struct.Struct("<BQHIQQ")
"""Opcode, length, channel, sequence, log time and publish time."""
_RECORD_HEAD_BYTES = 9
_version = cache(version)


@dataclass
class _Chunk:
    pieces: list[bytes] = field(default_factory=list)
    size: int = 0
    indices: dict[int, "array[int]"] = field(default_factory=dict)
    """By channel, the time and the offset of each message."""


class TraceWriter:
    """Close it, finished or not. An OSError shows at the latest one chunk after it happened."""

    def __init__(self, file: BinaryIO, header: Header) -> None:
        self._file = _McapFile(file, header)
        self._thread = ThreadPoolExecutor(1, "riclab recording")
        self._writing: Future[None] | None = None
        self._chunk = _Chunk()
        self._channels: dict[str, records.Channel] = {}
        self._channel_of: dict[int, int] = {}
        self._pack = msgpack.Packer().pack
        self._count = 0

    def write(self, entry: Entry) -> None:
        time_ms, sender, receivers, message = entry
        data = self._pack(
            {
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
        )
        channel, time_ns = self._channel_of.get(message.type) or self._channel(message.type), time_ms * 10**6
        chunk, size = self._chunk, _MESSAGE.size + len(data)
        head = _MESSAGE.pack(Opcode.MESSAGE, size - _RECORD_HEAD_BYTES, channel, self._count % 2**32, time_ns, time_ns)
        if channel not in chunk.indices:
            chunk.indices[channel] = array("Q")
        chunk.indices[channel].extend((time_ns, chunk.size))
        chunk.pieces += head, data
        chunk.size += size
        self._count += 1
        if chunk.size > CHUNK_BYTES:
            self._end_chunk()

    def flush(self) -> None:
        """End the chunk, so that all up to here survives this process."""
        self._end_chunk()
        self._wait()

    def finish(self) -> None:
        self.flush()
        self._file.finish(list(self._channels.values()))

    def close(self) -> None:
        self._thread.shutdown()

    def _end_chunk(self) -> None:
        if self._chunk.indices:
            self._wait()
            self._writing = self._thread.submit(self._file.add, self._chunk)
            self._chunk = _Chunk()

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()

    def _channel(self, message_type: int) -> int:
        name = topic(message_type)
        if name not in self._channels:
            number = len(self._channels) + 1
            channel = records.Channel(id=number, topic=name, message_encoding="msgpack", metadata={}, schema_id=0)
            self._channels[name], self._channel_of[message_type] = channel, number
            self._chunk.pieces.append(encoded := _encoded(channel))
            self._chunk.size += len(encoded)
        return self._channels[name].id


class _McapFile:
    """The records around the chunks, with the indices that let other tools seek."""

    def __init__(self, file: BinaryIO, header: Header) -> None:
        self._file = file
        self._offset = 0
        self._chunks: list[records.ChunkIndex] = []
        self._counts: Counter[int] = Counter()
        self._append(MCAP0_MAGIC + _encoded(records.Header(profile=PROFILE, library=f"riclab {_version('riclab')}")))
        values = {"format_version": str(FORMAT_VERSION), "header": header.model_dump_json()}
        metadata = _encoded(records.Metadata(name=PROFILE, metadata=values))
        self._metadata = records.MetadataIndex(offset=self._append(metadata), length=len(metadata), name=PROFILE)
        file.flush()

    def add(self, chunk: _Chunk) -> None:
        data = b"".join(chunk.pieces)
        packed = lz4.frame.compress(data, compression_level=-4)
        start_ns = min(index[0] for index in chunk.indices.values())
        end_ns = max(index[-2] for index in chunk.indices.values())
        head = struct.pack("<QQQII3sQ", start_ns, end_ns, len(data), zlib.crc32(data), 3, b"lz4", len(packed))
        start = self._append(struct.pack("<BQ", Opcode.CHUNK, len(head) + len(packed)) + head)
        end = self._append(packed) + len(packed)

        offsets = {}
        for channel, index in chunk.indices.items():
            pairs = struct.pack(f"<{len(index)}Q", *index)
            head = struct.pack("<BQHI", Opcode.MESSAGE_INDEX, len(pairs) + 6, channel, len(pairs))
            offsets[channel] = self._append(head + pairs)
            self._counts[channel] += len(index) // 2
        self._file.flush()
        self._chunks.append(
            records.ChunkIndex(
                message_start_time=start_ns,
                message_end_time=end_ns,
                chunk_start_offset=start,
                chunk_length=end - start,
                message_index_offsets=offsets,
                message_index_length=self._offset - end,
                compression="lz4",
                compressed_size=len(packed),
                uncompressed_size=len(data),
            )
        )

    def finish(self, channels: list[records.Channel]) -> None:
        chunks = self._chunks
        statistics = records.Statistics(
            message_count=self._counts.total(),
            channel_message_counts=self._counts,
            message_start_time=chunks[0].message_start_time if chunks else 0,
            message_end_time=chunks[-1].message_end_time if chunks else 0,
            channel_count=len(channels),
            chunk_count=len(chunks),
            metadata_count=1,
            schema_count=0,
            attachment_count=0,
        )
        self._append(_encoded(records.DataEnd(data_section_crc=0)))
        summary_start = self._append(_encoded(*channels, statistics, *chunks, self._metadata))
        self._append(_encoded(records.Footer(summary_start, summary_offset_start=0, summary_crc=0)) + MCAP0_MAGIC)

    def _append(self, data: bytes) -> int:
        """Returns where it starts."""
        self._file.write(data)
        self._offset += len(data)
        return self._offset - len(data)


def _encoded(*some: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    for record in some:
        record.write(builder)
    return bytes(builder.end())  # type: ignore[no-untyped-call]
