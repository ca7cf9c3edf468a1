"""What goes wrong in a running platform, and that the rest carries on."""

import os
import signal
from itertools import pairwise

import httpx
import msgpack
import psutil
import zmq

from processes import eventually
from ric_schemas import message_types as mt
from ric_schemas.message import MAX_FRAME_BYTES, decode_frame

POLICY = "/a1-p/policytypes/20008/policies/p"


def subscribers(http, platform):
    return [sorted(each["ClientEndpoint"]) for each in http.get(f"{platform.http_url}/ric/v1/subscriptions").json()]


def unbroken(reports):
    return all(later[0] - earlier[0] == 100 for earlier, later in pairwise(reports))


def test_after_any_restart_subscriptions_and_policies_return_exactly_once(up, probe, http):
    watcher = probe()
    platform = up(watcher.entry)
    http.put(platform.a1_url + POLICY, json={"threshold": 5})

    def in_effect():
        return http.get(f"{platform.a1_url}{POLICY}/status").json()["instance_status"] == "IN EFFECT"

    eventually(in_effect)
    for name, deliveries in ("ric", 1), ("e2sim", 1), ("a1", 1), ("app probe", 2):
        psutil.Process(killed := platform.pids[name]).kill()
        eventually(lambda: platform.pids[name] != killed)  # noqa: B023
        assert unbroken(watcher.wait_for_reports(5)[1:])
        eventually(in_effect, ignoring=[httpx.TransportError])
        assert subscribers(http, platform) == [["probe"]]
        assert watcher.heard("policy") == [["CREATE", "p"]] * deliveries


def test_a_dead_apps_subscriptions_go_and_a_silent_node_is_reported(up, start, probe, http):
    watcher = probe()
    platform = up(watcher.entry)
    visitor = start("serve", "app", "greedy", "--ric", platform.ric)
    eventually(lambda: len(subscribers(http, platform)) == 2)
    visitor.kill()
    eventually(lambda: subscribers(http, platform) == [["probe"]])

    os.kill(platform.pids["e2sim"], signal.SIGSTOP)
    assert eventually(lambda: watcher.heard("down")) == [["gnb_001_001_00000001"]]
    os.kill(platform.pids["e2sim"], signal.SIGCONT)
    watcher.wait_for_reports()


def test_apps_that_raise_block_or_flood_leave_the_others_unharmed(up, probe):
    good, raising, blocking, flooding = (probe(f"app_{fault}", fault) for fault in ("", "raise", "block", "flood"))
    up(good.entry, raising.entry, blocking.entry, flooding.entry)
    raising.wait_for_reports()
    eventually(lambda: blocking.heard("dropped"))
    blocking.wait_for_reports(1)
    good.wait_for_reports(10)
    assert good.heard("down") == good.heard("dropped") == []
    assert unbroken(good.heard("report"))

    next_ms = blocking.heard("report")[0][0]
    for kind, value, *_ in blocking.entries():
        assert kind == "dropped" or value == next_ms
        next_ms += 100 * (value if kind == "dropped" else 1)


def test_malformed_and_oversized_input_is_refused(up, probe, http):
    watcher = probe()
    platform = up(watcher.entry)
    bad_setup = msgpack.packb([1, [[mt.RIC_E2_SETUP_REQ, -1, 1, "x", "", 0, b"\xc1"]]])
    with zmq.Context() as context, context.socket(zmq.DEALER) as stranger:
        stranger.linger, stranger.rcvtimeo = 0, 30_000
        stranger.connect(platform.ric)
        for parts in [b"\xc1"], [b"two", b"parts"], [msgpack.packb([1, [[1]]])], [bad_setup]:
            stranger.send_multipart(parts)
        answers = []
        while len(answers) < 4:
            answers += [m.type for m in decode_frame(stranger.recv()) if m.type > mt.E2_TERM_KEEP_ALIVE_REQ]
        assert answers == [mt.RIC_ERROR_INDICATION] * 3 + [mt.RIC_E2_SETUP_FAILURE]

        with stranger.get_monitor_socket(zmq.EVENT_DISCONNECTED) as monitor:
            stranger.send(bytes(MAX_FRAME_BYTES + 1))
            assert monitor.poll(30_000)

    as_json = {"content-type": "application/json"}
    assert http.put(platform.a1_url + POLICY, content=b"{", headers=as_json).status_code == 400
    assert http.put(platform.a1_url + POLICY, content=bytes(5 * 2**20), headers=as_json).status_code == 413
    watcher.wait_for_reports()
    assert unbroken(watcher.heard("report"))
