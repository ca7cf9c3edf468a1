"""O-RAN SC's `config-file.json`. Keys that only a cluster needs, such as `containers`, are ignored."""

import json
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, ConfigDict, Field

from ric_schemas.a1 import TypeId
from ric_schemas.errors import InputError
from ric_schemas.message_types import NUMBERS
from ric_schemas.model import Model
from ric_schemas.session import APP_NAME

FILE_NAME = "config-file.json"
MAX_FILE_BYTES = 4 * 2**20


class _Part(Model):
    model_config = ConfigDict(extra="ignore")


class NamedType(_Part):
    name: str
    id: int


class Port(_Part):
    receives: tuple[str, ...] = Field(default=(), alias="rxMessages")
    mtypes: tuple[NamedType, ...] = ()
    policies: tuple[TypeId, ...] = ()


class Messaging(_Part):
    ports: tuple[Port, ...] = ()


class Descriptor(_Part):
    name: str | None = Field(default=None, pattern=APP_NAME, validation_alias=AliasChoices("name", "xapp_name"))
    version: str | None = None
    priority: int | None = Field(default=None, ge=-(2**31), lt=2**31)
    controls: dict[str, Any] = Field(default_factory=dict)
    messaging: Messaging = Messaging()
    rmr: Port = Port()

    @classmethod
    def read(cls, path: Path) -> "Descriptor":
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"larger than {MAX_FILE_BYTES >> 20} MB")
            values = json.loads(path.read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"{path}: {error}") from None
        return cls.from_user(values, str(path))

    @property
    def policy_types(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(type_id for port in (*self.messaging.ports, self.rmr) for type_id in port.policies))

    @property
    def receives(self) -> tuple[int, ...]:
        """The message types to route to the app. Names that have no number here are left out."""
        ports = (*self.messaging.ports, self.rmr)
        numbers = NUMBERS | {named.name: named.id for port in ports for named in port.mtypes}
        return tuple(numbers[name] for port in ports for name in port.receives if name in numbers)

    @property
    def unknown_messages(self) -> tuple[str, ...]:
        """The names that `receives` leaves out."""
        ports = (*self.messaging.ports, self.rmr)
        known = NUMBERS.keys() | {named.name for port in ports for named in port.mtypes}
        return tuple(name for port in ports for name in port.receives if name not in known)
