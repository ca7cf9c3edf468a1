"""A message of a capture, and the account of what became of all the others."""

from collections import Counter
from typing import NamedTuple, TypeVar

from ric_schemas.message import Message

MAX_NOTES = 100

K = TypeVar("K")
V = TypeVar("V")


class Captured(NamedTuple):
    """One message between the RIC and a node."""

    time_ms: int
    """From the start of the capture or run."""
    from_node: bool
    message: Message


class Unsupported(ValueError):
    """Something cannot be translated between E2AP and riclab's models. The text says why."""


class Tally:
    def __init__(self) -> None:
        self.packets = 0
        self.messages = 0
        self.damage = ""
        """Why the file was not read to its end."""
        self._counts: Counter[str] = Counter()

    def count(self, what: str, times: int = 1) -> None:
        if times:
            self._counts[what if what in self._counts or len(self._counts) < MAX_NOTES else "other remarks"] += times

    def notes(self, verb: str) -> list[str]:
        notes = [f"{verb} {self.packets} packets with {self.messages} E2AP messages", self.damage]
        return [*filter(None, notes), *(f"{what}: {count}" for what, count in self._counts.items())]


class Recent(dict[K, V]):
    """Forgets its older half when it is full, so that no file can make it grow without bound."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def __setitem__(self, key: K, value: V) -> None:
        if len(self) >= self._limit:
            for old in list(self)[: self._limit // 2]:
                del self[old]
        super().__setitem__(key, value)
