"""Reads a trace from MCAP, a chunk at a time.

The records are walked here because the `mcap` package trusts every length in a file, and cannot tell a file that was
cut off from a damaged one.
"""

import json
import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import lz4.frame
import msgpack
import zstandard
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

from ric_schemas.errors import InputError
from ric_schemas.message import Message
from riclab.traces.format import FORMAT_VERSION, MAX_TIME_MS, Entry, Header, Trace
from riclab.traces.mcap_writer import PROFILE

MAX_RECORD_BYTES = 128 * 2**20
MAX_EXPANSION = 300
"""Unpacked bytes per byte of the file. Recordings have about 3, and the most repetitive logs 50."""
_EXPANSION_ALLOWANCE_BYTES = 16 * 2**20

_RECORD = struct.Struct("<BQ")
_CHUNK = struct.Struct("<16xQI")
"""The unpacked size and its CRC."""
_MESSAGE = struct.Struct("<H4xQ8x")
"""The channel and the log time."""
_DAMAGE = (ValueError, TypeError, KeyError, RuntimeError, EOFError, struct.error, zstandard.ZstdError)
_FIELD_TYPES = (str, tuple, int, bytes, str, int, int, int, str)


class _CutOff(Exception):
    pass


def read_mcap(path: Path) -> Trace:
    def entries() -> Iterator[Entry]:
        last_ms = 0
        try:
            for entry in _entries(path):
                last_ms = entry.time_ms
                yield entry
        except _CutOff:
            trace.cut_off = True
            trace.note(f"The recording was cut off. It is read up to its last whole chunk, at {last_ms / 1000:g} s.")

    header = _header(path)
    trace = Trace(path, header, entries, list(header.notes))
    return trace


def _header(path: Path) -> Header:
    try:
        for _, opcode, body in _records(path):
            if opcode in (Opcode.CHUNK, Opcode.MESSAGE):
                break
            if opcode == Opcode.METADATA and _sized(record := BytesIO(body)) == PROFILE.encode():
                values = dict(_pairs(_sized(record)))
                if (version := values["format_version"]) != str(FORMAT_VERSION):
                    detail = f"has format version {version!r:.20}, and this release reads {FORMAT_VERSION}"
                    raise InputError(f"{path}: the trace {detail}; upgrade riclab")
                return Header.from_user(json.loads(values["header"]), f"{path}: the header is damaged")
    except _CutOff:
        raise InputError(f"{path}: the file was cut off before its header ended") from None
    except InputError:
        raise
    except _DAMAGE:
        raise InputError(f"{path}: the header is damaged") from None
    raise InputError(f"{path}: an MCAP file, but not one that riclab recorded")


def _entries(path: Path) -> Iterator[Entry]:
    offset = last_ms = unpacked = 0
    try:
        for offset, opcode, body in _records(path):
            if opcode == Opcode.CHUNK:
                unpacked += _CHUNK.unpack_from(body)[0]
                if unpacked > _EXPANSION_ALLOWANCE_BYTES + MAX_EXPANSION * (offset + len(body)):
                    raise ValueError(f"it unpacks to over {MAX_EXPANSION} times its size")
                messages = _messages(_unpacked(body))
            elif opcode == Opcode.MESSAGE:
                messages = iter([memoryview(body)])
            else:
                continue
            for data in messages:
                entry = _entry(data)
                if not last_ms <= entry.time_ms < MAX_TIME_MS:
                    raise ValueError("its messages are not in the order of time")
                last_ms = entry.time_ms
                yield entry
    except InputError:
        raise
    except _DAMAGE as error:
        cause = error if type(error) is ValueError else "it cannot be decoded"
        raise InputError(f"{path}: the record at byte {offset:,} is damaged: {cause}") from None


def _records(path: Path) -> Iterator[tuple[int, int, bytes]]:
    """Each record's offset, opcode and body."""
    try:
        with path.open("rb") as file:
            offset = len(file.read(len(MCAP0_MAGIC)))
            while len(head := file.read(_RECORD.size)) == _RECORD.size:
                opcode, length = _RECORD.unpack(head)
                if opcode == Opcode.FOOTER:
                    return
                if opcode == 0:
                    break  # A file system may fill a lost end with zeros.
                if length > MAX_RECORD_BYTES:
                    limit = f"longer than {MAX_RECORD_BYTES // 2**20} MiB"
                    raise InputError(f"{path}: the record at byte {offset:,} is damaged, or {limit}")
                if len(body := file.read(length)) < length:
                    break
                yield offset, opcode, body
                offset += _RECORD.size + length
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    raise _CutOff


def _unpacked(chunk: bytes) -> bytes:
    record = BytesIO(chunk)
    size, crc = _CHUNK.unpack(record.read(_CHUNK.size))
    compression, data = _sized(record), _sized(record, "<Q")
    if size > MAX_RECORD_BYTES:
        raise ValueError(f"it unpacks to over {MAX_RECORD_BYTES // 2**20} MiB")
    if compression == b"lz4":
        data = lz4.frame.LZ4FrameDecompressor().decompress(data, size + 1)
    elif compression == b"zstd":
        data = zstandard.ZstdDecompressor().stream_reader(data).read(size + 1)
    if len(data) != size or crc not in (0, zlib.crc32(data)):
        raise ValueError("its checksum is wrong")
    return data


def _messages(chunk: bytes) -> Iterator[memoryview]:
    view, end = memoryview(chunk), 0
    while end < len(chunk):
        opcode, length = _RECORD.unpack_from(chunk, end)
        start = end + _RECORD.size
        end = start + length
        if opcode == Opcode.MESSAGE:
            yield view[start:end]
        elif opcode not in (Opcode.CHANNEL, Opcode.SCHEMA):
            raise ValueError("it holds something other than messages")


def _entry(data: memoryview) -> Entry:
    fields = msgpack.unpackb(data[_MESSAGE.size :], use_list=False)
    values = (
        fields["sender"],
        fields["receivers"],
        fields["type"],
        fields["payload"],
        fields["node"],
        fields["subscription_id"],
        fields["transaction_id"],
        fields["time_ms"],
        fields["app"],
    )
    if tuple(map(type, values)) != _FIELD_TYPES or any(type(name) is not str for name in values[1]):
        raise ValueError("a message has a field of the wrong type")
    return Entry(_MESSAGE.unpack_from(data)[1] // 10**6, values[0], values[1], Message(*values[2:]))


def _sized(record: BytesIO, length_format: str = "<I") -> bytes:
    (length,) = struct.unpack(length_format, record.read(struct.calcsize(length_format)))
    return record.read(min(length, MAX_RECORD_BYTES))


def _pairs(data: bytes) -> Iterator[tuple[str, str]]:
    record = BytesIO(data)
    while record.tell() < len(data):
        yield _sized(record).decode(), _sized(record).decode()
