"""A policy type's JSON Schema, compiled. Limits bound the work of validating, whatever the schema."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, Self

import jsonschema_rs

from a1.documents import MAX_NESTING, Document, json_path
from a1.errors import Invalid
from ric_schemas.errors import unknown

DRAFT_07 = "http://json-schema.org/draft-07/schema"
DRAFT_2020_12 = "https://json-schema.org/draft/2020-12/schema"
MAX_SCHEMA_BYTES = 256 * 2**10
MAX_VISITS_PER_VALUE = 10_000
MAX_VISITS_PER_POLICY = 50_000_000
MAX_PATTERNS = 256
MAX_CHARACTERS_EXPLAINED = 4_000_000
"""An error under anyOf or oneOf holds a copy of the value for each failure in each alternative."""

_VALIDATORS = {DRAFT_07: jsonschema_rs.Draft7Validator, DRAFT_2020_12: jsonschema_rs.Draft202012Validator}
# Errors are worded here too: the jsonschema package would run the patterns again, on an engine that backtracks.
_LINEAR_TIME = jsonschema_rs.RegexOptions(size_limit=2**20)


class Schema:
    def __init__(self, value: dict[str, Any], visits_by_nesting: Sequence[int] = (1,) * (MAX_NESTING + 1)) -> None:
        """Of a schema that is known to be sound. Any other goes through `checked`."""
        self.value = value
        self._visits_by_nesting = visits_by_nesting
        self._has_alternatives = bool(re.search('"(any|one)Of"', json.dumps(value)))
        self._validator = _VALIDATORS[_draft(value)](value, retriever=_never_fetch, pattern_options=_LINEAR_TIME)

    @classmethod
    def checked(cls, value: object) -> Self:
        from a1.schema_cost import visits_by_nesting

        try:
            schema = Document.of(value, MAX_SCHEMA_BYTES).value
            if not isinstance(schema, dict):
                raise Invalid("$: must be an object")
            draft = _draft(schema)
            if len(set(_patterns(schema))) > MAX_PATTERNS:
                raise Invalid(f"it has more than {MAX_PATTERNS} different patterns")
            jsonschema_rs.meta.validate(schema | {"$schema": draft})
            visits = visits_by_nesting(schema, draft)
            if visits[1] > MAX_VISITS_PER_VALUE:
                raise Invalid(f"it applies more than {MAX_VISITS_PER_VALUE} subschemas to one value")
            return cls(schema, visits)
        except jsonschema_rs.ValidationError as error:
            hint = " (patterns have no look-around or back-references)" if '"regex"' in error.message else ""
            raise Invalid(f"bad schema: {_explain(error)}{hint}") from None
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise Invalid(f"bad schema: {error}") from None

    def validate(self, policy: Document) -> None:
        if not isinstance(policy.value, dict):
            raise Invalid("$: a policy must be an object")
        visits = self._visits_by_nesting[policy.nesting]
        if visits > MAX_VISITS_PER_VALUE or visits * policy.value_count > MAX_VISITS_PER_POLICY:
            raise Invalid("$: too large or too deeply nested to be checked against a schema with so many branches")
        if self._validator.is_valid(policy.value):
            return
        if self._has_alternatives and visits * len(policy.text) > MAX_CHARACTERS_EXPLAINED:
            raise Invalid("$: does not match the schema, and is too large to find out where")
        try:
            self._validator.validate(policy.value)
        except jsonschema_rs.ValidationError as error:
            raise Invalid(_explain(error)) from None


def _draft(schema: dict[str, Any]) -> str:
    named = str(schema.get("$schema", DRAFT_07))
    for draft in _VALIDATORS:
        if named.rstrip("#").partition("://")[2] == draft.partition("://")[2]:
            return draft
    raise Invalid(unknown("$schema", named, _VALIDATORS))


def _patterns(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(value.get("pattern"), str):
            yield value["pattern"]
        if isinstance(value.get("patternProperties"), dict):
            yield from value["patternProperties"]
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from _patterns(inner)


def _never_fetch(uri: str) -> NoReturn:
    raise LookupError("nothing is fetched")


def _explain(error: jsonschema_rs.ValidationError) -> str:
    # The message starts with the whole value, and ends with the cause.
    message = error.message if len(error.message) <= 300 else f"{error.message[:100]} ... {error.message[-200:]}"
    return f"{json_path(error.instance_path)}: {' '.join(message.splitlines())}"
