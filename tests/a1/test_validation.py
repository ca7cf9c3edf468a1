import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from a1 import engine
from a1.documents import Document
from a1.engine import DRAFT_2020_12
from a1.errors import Invalid
from a1.policy_types import built_in, check_policy
from a1.validation import Schema
from ric_schemas.errors import InputError


def validate(schema, policy):
    Schema.checked(schema).validate(Document.of(policy))


def nested(depth):
    return json.loads('{"a":' * depth + "1" + "}" * depth)


@pytest.mark.parametrize("policy_type", built_in(), ids=lambda policy_type: policy_type.name)
def test_built_in_schema_is_valid_draft_07(policy_type):
    jsonschema.Draft7Validator.check_schema(policy_type.schema.value)
    Schema.checked(policy_type.schema.value)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"FORBID"', '"BAN"', r"\$\.tspResources\[0\]\.preference: .*SHALL.*PREFER.*AVOID.*FORBID"),
        ("17", str(2**36), r"\$\.tspResources\[0\]\.cellIdList\[0\]\.cId\.ncI"),
        ('"ncI": 17', '"ncI": 17, "ecI": 17', r"cId: .*more than 1"),
        ('"000000000000002a"', '"2a"', r"\$\.scope\.ueId"),
        ('"ueId": "000000000000002a"', '"qosId": {"5qI": 9}', r"\$\.scope: .*ueId"),
        ('"preference"', '"colour": 1, "preference"', "colour"),
    ],
)
def test_refusal_names_the_failing_path(forbid, old, new, complaint):
    check_policy(20020, forbid)
    with pytest.raises(InputError, match=complaint):
        check_policy(20020, json.loads(json.dumps(forbid).replace(old, new)))


def test_slice_is_a_scope_too(forbid):
    check_policy(20020, forbid | {"scope": {"sliceId": {"sst": 1, "plmnId": {"mcc": "001", "mnc": "01"}}}})


def test_mistyped_type_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'ORAN_TrafficSteeringPreference"):
        check_policy("TrafficSteeringPreference", {})


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"a": {"items": [{"type": "string"}]}}},
        {"$schema": "https://json-schema.org/draft-07/schema#", "properties": {"a": {"items": [{"type": "string"}]}}},
        {"$schema": DRAFT_2020_12, "properties": {"a": {"prefixItems": [{"type": "string"}]}}},
        {
            "$schema": "http://json-schema.org/draft/2020-12/schema",
            "properties": {"a": {"prefixItems": [{"type": "string"}]}},
        },
        {
            "$schema": DRAFT_2020_12,
            "$id": "urn:example:type",
            "$defs": {"text": {"$anchor": "text", "type": "string"}},
            "properties": {"a": {"prefixItems": [{"$ref": "#text"}]}},
        },
    ],
)
def test_each_draft_has_its_own_way_to_describe_a_tuple(schema):
    validate(schema, {"a": ["x", 1]})
    with pytest.raises(Invalid, match=r"\$\.a\[0\]"):
        validate(schema, {"a": [1]})


DOUBLING = {str(level): {"allOf": [{"$ref": f"#/definitions/{level + 1}"}] * 2} for level in range(60)} | {"60": {}}


@pytest.mark.parametrize(
    ("schema", "complaint"),
    [
        ([], "must be an object"),
        ({"properties": {"a": {"type": "text"}}}, r"\$\.properties\.a\.type"),
        ({"$schema": "http://json-schema.org/draft-04/schema#"}, r"unknown \$schema"),
        ({"$ref": "#/definitions/absent"}, "leads to nothing"),
        ({"$ref": "#"}, "endless loop"),
        ({"properties": {"a": {"not": {"$ref": "#/properties/a"}}}}, "endless loop"),
        ({"definitions": DOUBLING, "$ref": "#/definitions/0"}, "subschemas to one value"),
        ({"pattern": "(?=a)"}, "look-around"),
        ({"pattern": "(a{1000}){1000}"}, "pattern"),
        ({"patternProperties": {f"a{number}": {} for number in range(257)}}, "different patterns"),
        ({"description": "x" * 2**18}, "limit"),
    ],
)
def test_bad_schema_is_refused_when_it_is_registered(schema, complaint):
    with pytest.raises(Invalid, match=complaint):
        Schema.checked(schema)


def test_references_to_servers_and_files_are_never_followed(live, tmp_path):
    asked = []

    async def mock(scope, receive, send):
        asked.append(scope.get("path"))

    (tmp_path / "schema.json").write_text("{}")
    for target in f"{live.serve(mock).base_url}/schema.json", (tmp_path / "schema.json").as_uri():
        for schema in {"$ref": target}, {"definitions": {"unused": {"$ref": target}}}, {"$schema": target}:
            with pytest.raises(Invalid):
                Schema.checked(schema)
    assert "/schema.json" not in asked


def test_large_policy_that_fails_thousands_of_alternatives_is_refused_without_listing_them():
    levels = {str(level): {"anyOf": [{"$ref": f"#/definitions/{level + 1}"}] * 2} for level in range(11)}
    schema = {"definitions": levels | {"11": {"type": "string"}}, "$ref": "#/definitions/0"}
    with pytest.raises(Invalid, match="does not match the schema"):
        validate(schema, {"a": "x" * 10**6})


def test_dependencies_may_mix_lists_and_schemas():
    with pytest.raises(Invalid, match='"d" is a required'):
        validate({"dependencies": {"a": {"required": ["b"]}, "c": ["d"]}}, {"c": 1})


def test_catastrophic_pattern_just_fails_to_match():
    with pytest.raises(Invalid, match="does not match"):
        validate({"properties": {"a": {"pattern": "^(a+)+$"}}}, {"a": "a" * 100_000 + "!"})


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(engine, "MAX_CPU_S", 0.05)


def test_pattern_that_takes_minutes_to_compile_is_refused(impatient):
    with pytest.raises(Invalid, match="to compile"):
        Schema.checked({"pattern": r"\d" * 50_000})


@pytest.mark.parametrize(
    ("schema", "policy"),
    [
        ({"properties": {"a": {"pattern": "a[ab]{5000}c"}}}, {"a": "ab" * 10**6}),
        ({"patternProperties": {"a[ab]{5000}c": True}, "additionalProperties": False}, {"ab" * 10**6: 1}),
    ],
    ids=["value", "name"],
)
def test_policy_whose_patterns_take_minutes_is_refused(impatient, schema, policy):
    with pytest.raises(Invalid, match="patterns take more than"):
        Schema.stored(schema).validate(Document.of(policy))


def test_large_pattern_that_is_quick_judges_a_large_policy():
    schema, names = Schema.checked({"properties": {"names": {"items": {"pattern": "^.{1,200}$"}}}}), ["größe"] * 10_000
    schema.validate(Document.of({"names": names}))
    with pytest.raises(Invalid, match=r"\$\.names\[10000\]: .* does not match"):
        schema.validate(Document.of({"names": [*names, ""]}))


def test_recursive_schema_works_unless_its_cost_explodes_with_depth():
    validate({"properties": {"a": {"$ref": "#"}, "b": {"$ref": "#"}}}, nested(64))
    doubling = {"properties": {"a": {"allOf": [{"$ref": "#"}, {"$ref": "#"}]}}}
    validate(doubling, nested(8))
    with pytest.raises(Invalid, match="too deeply nested"):
        validate(doubling, nested(60))


@pytest.mark.parametrize(
    "text",
    ["NaN", "1e999", "9" * 30, "9" * 100_000, r'"\ud800"', "[" * 66 + "]" * 66, "[" * 10**6, "", b"\xff"],
    ids=len,
)
def test_json_that_an_xapp_might_choke_on_is_refused(text):
    with pytest.raises(Invalid):
        Document.read(text)


def test_document_is_measured_and_its_bad_number_is_located():
    document = Document.read('{"a": [1e300, {"b": []}], "c": "ö"}')
    assert (document.nesting, document.value_count) == (3, 6)
    with pytest.raises(Invalid, match=r"\$\.a\[1\]: nan"):
        Document.read('{"a": [1, NaN]}')


@pytest.mark.parametrize("value", [float("nan"), "\ud800", {1, 2}], ids=ascii)
def test_python_value_that_is_not_json_is_refused(value):
    with pytest.raises(Invalid):
        Document.of({"a": value})


KEYWORDS = st.sampled_from(
    ["$ref", "$dynamicRef", "$id", "$anchor", "$defs", "allOf", "not", "properties", "items", "dependencies", "const"]
)
LEAVES = st.sampled_from(["#", "#/allOf/0", "#/allOf/x", "#/const", "#/not", "#a", "a", 0, True, None])
SCHEMAS = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYWORDS, inner, max_size=3))


@given(st.dictionaries(KEYWORDS, SCHEMAS, max_size=3), st.sampled_from([{}, {"$schema": DRAFT_2020_12}]))
def test_any_schema_is_compiled_or_refused_in_one_line(schema, draft):
    try:
        validate(schema | draft, {"const": [1], "not": {}})
    except Invalid as error:
        assert "\n" not in str(error)
