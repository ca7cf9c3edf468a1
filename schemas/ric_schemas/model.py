"""The base of every payload and settings model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from ric_schemas.errors import InputError, unknown


class Model(BaseModel):
    """Frozen, and refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def from_user(cls, values: Mapping[str, object], source: str, key_kind: str = "key") -> Self:
        """Validate what a person wrote, or raise one line naming `source`, the place and the cause."""
        try:
            model = cls.model_validate(values)
        except ValidationError as error:
            raise InputError(f"{source}: {explain(error, cls, key_kind)}") from None
        if path := next(_booleans_read_as_numbers(values, model), None):
            raise InputError(f"{source}: {'.'.join(map(str, path))}: Input should be a number, not true or false")
        return model


M = TypeVar("M", bound=Model)


def unchecked(model: type[M], **fields: object) -> M:
    """Build a payload that is sent at every tick, from values that are known to be valid: all its fields, in order.

    Pydantic's own way to do so, `model_construct`, takes longer than validation.
    """
    payload = model.__new__(model)
    object.__setattr__(payload, "__dict__", fields)
    object.__setattr__(payload, "__pydantic_fields_set__", set(fields))
    object.__setattr__(payload, "__pydantic_extra__", None)
    object.__setattr__(payload, "__pydantic_private__", None)
    return payload


def explain(error: ValidationError, model: type[BaseModel], key_kind: str = "key") -> str:
    """The most telling of a validation's errors, as one line."""
    # A mistyped key also makes the intended one missing; the typo is the cause.
    first = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
    path = [str(part) for part in first["loc"]]
    if first["type"] == "extra_forbidden":
        prefix = "".join(f"{part}." for part in path[:-1])
        return unknown(key_kind, prefix + path[-1], [prefix + key for key in _keys_at(model, path[:-1])])
    if first["type"] == "model_type" and path:
        return f"{'.'.join(path)}: expected a table with the keys {', '.join(_keys_at(model, path))}"
    cause = first["msg"].removeprefix("Value error, ")
    if isinstance(first["input"], str | int | float):
        cause += f", got {first['input']!r:.80}"
    return f"{'.'.join(path)}: {cause}" if path else cause


def _booleans_read_as_numbers(given: object, read: object, *path: object) -> Iterator[tuple[object, ...]]:
    if isinstance(given, bool) and type(read) in (int, float):
        yield path
    elif isinstance(given, Mapping) and isinstance(read, BaseModel):
        for key, value in given.items():
            yield from _booleans_read_as_numbers(value, vars(read).get(key), *path, key)
    elif isinstance(given, list) and isinstance(read, list | tuple):
        for index, (value, item) in enumerate(zip(given, read, strict=False)):
            yield from _booleans_read_as_numbers(value, item, *path, index)


def _keys_at(annotation: object, path: Sequence[str]) -> list[str]:
    """The keys allowed at `path`, looking through lists, mappings and unions."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return [key for inner in get_args(annotation) for key in _keys_at(inner, path)]
    fields = {field.alias or name: field for name, field in annotation.model_fields.items()}
    for depth, part in enumerate(path):
        if part in fields:
            return _keys_at(fields[part].annotation, path[depth + 1 :])
    return list(fields)
