"""What the SDL needs of a database: an ordered map of bytes, and a numbered log of events."""

from typing import NamedTuple, Protocol

from ric_schemas.errors import InputError, RiclabError

FORMAT_VERSION = 1
KEPT_EVENTS = 65_536
TIMEOUT_S = 10


class SdlError(RiclabError):
    """The store cannot be reached, or has failed."""


class Span(NamedTuple):
    """The keys from `low` up to, but not including, `high`."""

    low: bytes
    high: bytes


class Expect(NamedTuple):
    """What a key must hold for a write to happen. None means that it must be absent."""

    value: bytes | None


class Backend(Protocol):
    """Each call is atomic. An `event` is logged together with its change, and only if that is made."""

    errors: type[Exception]
    """What the database's library raises."""

    def connect(self) -> None: ...

    def get(self, key: bytes) -> bytes | None: ...

    def keys(self, span: Span) -> list[bytes]: ...

    def items(self, span: Span) -> list[tuple[bytes, bytes]]: ...

    def count(self, span: Span) -> int: ...

    def write(self, key: bytes, value: bytes | None, expect: Expect | None, event: bytes | None) -> bool:
        """Set the key, or delete it if `value` is None. Returns whether the expectation was met."""

    def clear(self, span: Span, event: bytes | None) -> None: ...

    def last_event(self) -> int:
        """Events are numbered from 1 without gaps, and the newest `KEPT_EVENTS` are kept."""

    def events_after(self, number: int) -> list[tuple[int, bytes]]: ...

    def close(self) -> None: ...


def require_version(label: str, version: object) -> None:
    if version != FORMAT_VERSION:
        raise InputError(f"{label}: the SDL has format version {version}, and this release reads {FORMAT_VERSION}")
