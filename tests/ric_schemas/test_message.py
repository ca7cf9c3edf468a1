import struct

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ric_schemas import e2ap, rc
from ric_schemas.examples import EXAMPLES
from ric_schemas.message import Message, ProtocolError, decode_frame, encode_frame, encode_payload

integers = st.integers(-(2**63), 2**63 - 1)
messages = st.builds(Message, integers, st.binary(), st.text(), integers, integers, integers, st.text())
anything = st.recursive(
    st.none() | st.booleans() | integers | st.floats() | st.text(max_size=5) | st.binary(max_size=16),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.text(max_size=5), inner, max_size=4),
)


@given(st.lists(messages, max_size=5))
def test_frames_round_trip(sent):
    assert decode_frame(encode_frame(sent)) == sent


@given(st.integers(0, 20).flatmap(lambda rows: st.tuples(arrays("<i8", rows), arrays("<i8", rows))))
def test_columns_round_trip_and_arrive_read_only(columns):
    sent = rc.HandoverControl(ue_id=columns[0], target_cell=columns[1])
    received = Message(0, encode_payload(sent)).read(rc.HandoverControl)
    assert received.ue_id.tolist() == columns[0].tolist()
    assert received.target_cell.tolist() == columns[1].tolist()
    assert not received.ue_id.flags.writeable


def test_a_column_is_plain_little_endian_bytes():
    payload = encode_payload(rc.HandoverDecision(call_process_id=1, ue_id=np.array([7, 2**40 - 1])))
    assert msgpack.unpackb(payload)["ue_id"] == {"dtype": "<i8", "shape": [2], "data": struct.pack("<2q", 7, 2**40 - 1)}


@given(st.binary(max_size=64) | anything.map(msgpack.packb) | anything.map(lambda rows: msgpack.packb([1, rows])))
def test_any_bytes_are_a_frame_or_a_protocol_error(frame):
    try:
        decoded = decode_frame(frame)
    except ProtocolError:
        return
    assert msgpack.unpackb(encode_frame(decoded)) == msgpack.unpackb(frame)


@given(st.sampled_from(["ue_id", "dtype", "shape", "data", "kind", "message"]), anything)
def test_a_damaged_payload_is_a_protocol_error_or_still_valid(key, value):
    payload = msgpack.unpackb(EXAMPLES["control-request-handover"].payload_bytes())
    for level in payload, payload["message"], payload["message"]["ue_id"]:
        if key in level:
            level[key] = value
    try:
        control = Message(0, msgpack.packb(payload)).read(e2ap.ControlRequest).message
    except ProtocolError:
        return
    assert control.ue_id.tolist() == [7, 8]


def test_columns_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match="differ in length"):
        rc.HandoverControl(ue_id=np.array([1, 2]), target_cell=np.array([1]))


def test_a_newer_wire_version_is_named():
    with pytest.raises(ProtocolError, match="wire version 2"):
        decode_frame(msgpack.packb([2, []]))


@pytest.mark.parametrize("bomb", [b"\x91" * 100_000, b"\xdd\xff\xff\xff\xff"], ids=["deep", "long"])
def test_bombs_are_refused(bomb):
    with pytest.raises(ProtocolError):
        decode_frame(bomb)
