"""What a trace holds: a header, and entries in the order in which the RIC saw them. docs/traces.md defines it.

Files of every released version must open for ever. A new field is optional; any other change is a new version.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import ConfigDict, Field, JsonValue

from ric_schemas import message_types as mt
from ric_schemas.columns import IntColumn, RealMatrix
from ric_schemas.message import Message
from ric_schemas.model import Model
from ric_schemas.rc import Rows

FORMAT_VERSION = 1
MAX_TIME_MS = 2**43
"""MCAP counts nanoseconds in 64 bits."""

RIC = "ric"
APP, NODE = "app/", "node/"
"""What the names of the other parties start with."""

# Types that only a trace has.
SDL_CHANGE = -100
TRACK = -101

_NAMES = mt.NAMES | {SDL_CHANGE: "SDL_CHANGE", TRACK: "TRACK"}
_INTERFACES = {
    "e2": range(1000, 20000),
    "a1": (*range(20000, 20020), mt.RICLAB_A1_READY, mt.RICLAB_A1_REQ, mt.RICLAB_A1_RESP, mt.RICLAB_A1_FAILURE),
    "o1": (mt.RICLAB_O1_DATA, TRACK),
    "sdl": (SDL_CHANGE,),
    "ric": range(mt.RICLAB_APP_LOST, 0),
}


class Entry(NamedTuple):
    """One message. If the RIC passed it on as it was, the receivers are those who got it in the end."""

    time_ms: int
    sender: str
    receivers: tuple[str, ...]
    message: Message


class _Extensible(Model):
    model_config = ConfigDict(extra="ignore")


class RecordedApp(_Extensible):
    name: str
    kind: Literal["xapp", "rapp"] = "xapp"
    source: str = ""
    """As the user named it. It is never loaded from here."""
    companion_of: str | None = None
    version: str = ""
    priority: int = 0
    controls: dict[str, JsonValue] = Field(default_factory=dict)


class Header(_Extensible):
    name: str
    """Of the scenario, or of the file that was imported."""
    origin: str
    """What made the messages: `run`, `up`, or the name of an imported format."""
    lockstep: bool = False
    scenario: dict[str, JsonValue] | None = None
    seed: int = Field(default=0, ge=0, lt=2**63)
    apps: tuple[RecordedApp, ...] = Field(default=(), max_length=1024)
    """In the order in which they act."""
    ue_names: dict[int, str] = Field(default_factory=dict)
    cell_names: dict[int, str] = Field(default_factory=dict)
    """Where an imported file has names in place of numbers."""
    notes: tuple[str, ...] = ()


class RecordPlan(Model):
    """All that a RIC's process needs to record."""

    path: Path
    header: Header
    overwrite: bool = False


class SdlChange(Model):
    """Sets or deletes a key, or deletes all from `key` up to `until`. Keys are in the SDL's format version 1."""

    key: bytes
    value: bytes | None = None
    until: bytes | None = None
    event: bytes | None = None


class TrackPoints(Rows):
    """Where UEs were, in an imported file."""

    time_ms: IntColumn
    ue_id: IntColumn
    position_m: RealMatrix
    """(points, 3) east, north and up. NaN is unknown."""


@dataclass
class Trace:
    """Any source, as messages."""

    path: Path
    header: Header
    entries: Callable[[], Iterator[Entry]]
    """Reads from the start. Time never goes back."""
    notes: list[str]
    """For the user. Reading may add to them."""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def topic(message_type: int) -> str:
    """Apps may make up any number of types, so those that have no name share a topic."""
    if message_type not in _NAMES:
        return "/rmr/other"
    interface = next((name for name, types in _INTERFACES.items() if message_type in types), "rmr")
    return f"/{interface}/{_NAMES[message_type]}"
