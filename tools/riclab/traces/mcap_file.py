"""The records around a trace's chunks, with the indices that let other tools seek."""

import struct
from collections import Counter
from functools import cache
from importlib.metadata import version
from typing import BinaryIO

import lz4.frame
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from zlib_ng import zlib_ng

from ric_schemas.errors import RunError
from riclab.traces.format import FORMAT_VERSION, MAX_RECORD_BYTES, MCAP_MAGIC, PROFILE, Header

Indices = dict[int, list[int]]
"""By channel, the time and the offset of each message in a chunk."""

_version = cache(version)


class McapFile:
    def __init__(self, file: BinaryIO, header: Header, packed: bool) -> None:
        self._file = file
        self._compression = "lz4" if packed else ""
        self._offset = 0
        self._chunk_indices = bytearray()
        self._chunks = self._start_ns = self._end_ns = 0
        self._counts: Counter[int] = Counter()
        self._append(MCAP_MAGIC + encoded(records.Header(profile=PROFILE, library=f"riclab {_version('riclab')}")))
        values = {"format_version": str(FORMAT_VERSION), "header": header.model_dump_json()}
        metadata = encoded(records.Metadata(name=PROFILE, metadata=values))
        self._metadata = records.MetadataIndex(offset=self._append(metadata), length=len(metadata), name=PROFILE)
        file.flush()

    def add(self, data: bytes, indices: Indices) -> None:
        if len(data) > MAX_RECORD_BYTES - 2**20:
            raise RunError(f"a trace cannot hold a message of {len(data) / 2**20:.0f} MiB")
        stored = lz4.frame.compress(data, compression_level=-4) if self._compression else data
        start_ns, self._end_ns = (
            min(index[0] for index in indices.values()),
            max(index[-2] for index in indices.values()),
        )
        name = struct.pack("<I", len(self._compression)) + self._compression.encode()
        times = struct.pack("<QQ", start_ns, self._end_ns)
        head = times + struct.pack("<QI", len(data), zlib_ng.crc32(data)) + name + struct.pack("<Q", len(stored))
        start = self._append(_record(Opcode.CHUNK, head, len(stored)))
        end = self._append(stored) + len(stored)

        offsets = b""
        for channel, index in indices.items():
            pairs = struct.pack(f"<HI{len(index)}Q", channel, 8 * len(index), *index)
            offsets += struct.pack("<HQ", channel, self._append(_record(Opcode.MESSAGE_INDEX, pairs)))
            self._counts[channel] += len(index) // 2
        self._file.flush()

        place = struct.pack("<QQI", start, end - start, len(offsets)) + offsets + struct.pack("<Q", self._offset - end)
        self._chunk_indices += _record(
            Opcode.CHUNK_INDEX, times + place + name + struct.pack("<QQ", len(stored), len(data))
        )
        self._start_ns = self._start_ns if self._chunks else start_ns
        self._chunks += 1

    def finish(self, channels: list[records.Channel]) -> None:
        statistics = records.Statistics(
            message_count=self._counts.total(),
            channel_message_counts=self._counts,
            message_start_time=self._start_ns,
            message_end_time=self._end_ns,
            channel_count=len(channels),
            chunk_count=self._chunks,
            metadata_count=1,
            schema_count=0,
            attachment_count=0,
        )
        self._append(encoded(records.DataEnd(data_section_crc=0)))
        summary_start = self._append(encoded(*channels, statistics) + self._chunk_indices + encoded(self._metadata))
        self._append(encoded(records.Footer(summary_start, summary_offset_start=0, summary_crc=0)) + MCAP_MAGIC)

    def _append(self, data: bytes) -> int:
        """Returns where it starts."""
        self._file.write(data)
        self._offset += len(data)
        return self._offset - len(data)


def _record(opcode: int, body: bytes, more_bytes: int = 0) -> bytes:
    return struct.pack("<BQ", opcode, len(body) + more_bytes) + body


def encoded(*some: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    for record in some:
        record.write(builder)
    return bytes(builder.end())  # type: ignore[no-untyped-call]
