"""JSON and ids from users, within limits that every xApp can take."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from pydantic_core import from_json

from a1.errors import Invalid

MAX_BYTES = 4 * 2**20
MAX_NESTING = 64
MAX_INTEGER = 2**64

_ID = re.compile(r"(?!\.\.?\Z)[^/\x00-\x1f\x7f\ud800-\udfff]{1,200}")


def parse(text: str | bytes) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError) as error:
        raise Invalid(f"not JSON: {error}") from None


def is_id(text: str) -> bool:
    """Whether it can be one segment of a URL's path."""
    return bool(_ID.fullmatch(text))


def check_id(kind: str, text: str) -> None:
    if not is_id(text):
        raise Invalid(f"a {kind} is 1 to 200 characters with no slash or control character, got {text!r:.80}")


def json_path(steps: Iterable[str | int]) -> str:
    """Such as `$.tspResources[0].preference`."""
    return "$" + "".join(f".{step:.80}" if str(step).isidentifier() else f"[{step!r:.80}]" for step in steps)


@dataclass(frozen=True)
class Document:
    value: Any
    text: str
    nesting: int
    value_count: int

    @classmethod
    def of(cls, value: object, max_bytes: int = MAX_BYTES) -> Self:
        nesting, value_count = _measure(value, ())
        try:
            text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
            size = len(text.encode())
        except (TypeError, ValueError) as error:
            raise Invalid(f"not JSON: {error}") from None
        if size > max_bytes:
            raise Invalid(f"the JSON has {size} bytes, and the limit is {max_bytes}")
        return cls(parse(text), text, nesting, value_count)


def _measure(value: object, steps: tuple[str | int, ...]) -> tuple[int, int]:
    """How many steps lead to the deepest value, and how many values there are."""
    if len(steps) > MAX_NESTING:
        raise Invalid(f"{json_path(steps[:8])}...: nested more than {MAX_NESTING} deep")
    nesting, count = len(steps), 1
    if isinstance(value, dict | list | tuple):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            plain = type(inner) is str or (type(inner) in (int, float) and abs(inner) <= MAX_INTEGER)
            if plain and nesting > len(steps):
                count += 1
                continue
            inner_nesting, inner_count = _measure(inner, (*steps, step))
            nesting, count = max(nesting, inner_nesting), count + inner_count
    elif isinstance(value, float) and not math.isfinite(value):
        raise Invalid(f"{json_path(steps)}: {value} is not a finite number")
    elif isinstance(value, int) and abs(value) > MAX_INTEGER:
        raise Invalid(f"{json_path(steps)}: the integer has more than 64 bits")
    return nesting, count
