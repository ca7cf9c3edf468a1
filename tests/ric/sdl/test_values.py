import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ric.sdl import open_sdl
from ric_schemas.errors import InputError

scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats(allow_nan=False)
scalars |= st.text() | st.binary()
keys = scalars | st.tuples(scalars, scalars)


@pytest.fixture
def location():
    return None


@given(st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=10))
def test_a_value_comes_back_and_serves_as_a_condition(value):
    sdl = open_sdl(None)
    sdl.set("ns", "key", value)
    assert sdl.get("ns", "key") == value
    assert sdl.delete_if("ns", "key", sdl.get("ns", "key"))
    sdl.close()


def test_values_are_plain_msgpack(sdl):
    sdl.set("ns", "key", {"compact": True, "schema": 0})
    assert sdl.get("ns", "key", usemsgpack=False) == b"\x82\xa7compact\xc3\xa6schema\x00"


def test_numpy_scalars_are_python_numbers(sdl):
    sdl.set("ns", "key", {np.int64(7): [np.float32(-80.5), np.True_]})
    assert sdl.get("ns", "key") == {7: [-80.5, True]}
    sdl.add_member("ns", "ues", np.int64(7))
    assert sdl.is_member("ns", "ues", 7)


@pytest.mark.parametrize(
    "array", [np.array([[1, np.nan], [3, 4]], np.float32).T, np.arange(9)[::2], np.empty((0, 8)), np.array(["a", "bc"])]
)
def test_an_array_keeps_its_type_and_shape(sdl, array):
    sdl.set("ns", "key", {"levels": array})
    found = sdl.get("ns", "key")
    np.testing.assert_array_equal(found["levels"], array, strict=True)
    assert found["levels"].flags.writeable
    assert sdl.set_if("ns", "key", found, 0)


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda sdl: sdl.set("ns", "key", {1, 2}), "'key': cannot store a value of type set"),
        (lambda sdl: sdl.set("ns", "key", np.array([None])), "array of Python objects"),
        (lambda sdl: sdl.set("ns", "key", np.ma.array([1])), "MaskedArray"),
        (lambda sdl: sdl.set("ns", "key", 2**64), "64 bits"),
        (lambda sdl: sdl.set("ns", "key", nested(5000)), "recursion limit"),
        (lambda sdl: sdl.set("ns", "key", "text", usemsgpack=False), "is bytes, not str"),
        (lambda sdl: sdl.set("ns", "key", bytes(2**26 + 1), usemsgpack=False), "limit of 67108864"),
        (lambda sdl: sdl.set("ns", 7, 1), "key is a str, not int"),
        (lambda sdl: sdl.set("ns", "k" * 4097, 1), "at most 4096 bytes"),
        (lambda sdl: sdl.set("\ud800", "key", 1), "not valid Unicode"),
        (lambda sdl: sdl.set_and_publish("ns", "channel", 5, "key", 1), "event is a str"),
        (lambda sdl: sdl.add_member("ns", "group", {"a": 1}), "cannot hold dicts"),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(sdl, call, words):
    sdl.set("ns", "key", "before")
    with pytest.raises(InputError, match=words):
        call(sdl)
    assert sdl.find_and_get("ns", "") == {"key": "before"}
    assert sdl.get_members("ns", "group") == set()


def test_reading_raw_bytes_as_msgpack_names_the_way_out(sdl):
    sdl.set("ns", "key", b"\xc1", usemsgpack=False)
    with pytest.raises(InputError, match="usemsgpack=False"):
        sdl.get("ns", "key")


@pytest.mark.parametrize("location", ["memory"], indirect=True)
def test_members_are_popped_in_their_order_while_the_set_changes(sdl):
    for member in "dbac":
        sdl.add_member("ns", "group", member)
    members = sdl.get_members("ns", "group")
    assert members.pop() == "a"
    members.discard("b")
    members.add("e")
    assert [members.pop() for _ in range(3)] == ["c", "d", "e"]
    with pytest.raises(KeyError):
        members.pop()
