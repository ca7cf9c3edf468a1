"""Measures what open pages cost a RIC that serves 1,000 UEs. Run it with Python; it takes about three minutes.

Two equal platforms run side by side, and the pages change over from one to the other in each round. A node in this
process sends indications through each RIC in turn to an app in this process, so both meet the same load on the machine.
A page is a process that asks as the real one does, and draws nothing.
"""

import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import httpx
import numpy as np
import psutil

import riclab
from e2sim.node import KPM_FUNCTION
from ric.transport import sockets
from ric_schemas import e2ap, kpm
from ric_schemas import message_types as mt
from ric_schemas.message import Message, decode_frame, encode_frame
from ric_schemas.session import Registration

UES, PAGES, ROUNDS, ROUND_S, GAP_S = 1000, 3, 4, 15, 0.003
NODE = "bench"


def wait_for(socket, message_type):
    while True:
        for message in decode_frame(socket.recv()):
            if message.type == message_type:
                return message


def join(address):
    node, app = (sockets.dial(sockets.Address.parse(address)) for _ in range(2))
    for socket in node, app:
        socket.rcvtimeo = 60_000
        wait_for(socket, mt.RICLAB_WELCOME)
    setup = e2ap.SetupRequest(plmn="00101", gnb_id=99, ran_functions=(KPM_FUNCTION,))
    node.send(encode_frame([Message(mt.RIC_E2_SETUP_REQ, setup, NODE)]))
    wait_for(node, mt.RIC_E2_SETUP_RESP)
    action = e2ap.Action(definition=kpm.KpmDefinition(style=1, measurements=(kpm.Measurement(name="value"),)))
    request = e2ap.SubscriptionRequest(ran_function_id=KPM_FUNCTION.id, actions=(action,))
    app.send(encode_frame([Message(mt.RICLAB_REGISTER_REQ, Registration(name=NODE))]))
    app.send(encode_frame([Message(mt.RIC_SUB_REQ, request, NODE)]))
    asked = wait_for(node, mt.RIC_SUB_REQ)
    node.send(encode_frame([asked.reply(mt.RIC_SUB_RESP, e2ap.SubscriptionResponse(actions_admitted=(1,)))]))
    return node, app, wait_for(app, mt.RIC_SUB_RESP).subscription_id


def latencies_us(addresses):
    """(indications, RICs)"""
    links = [join(address) for address in addresses]
    taken, end_s = [], time.monotonic() + ROUND_S
    while time.monotonic() < end_s:
        for node, app, subscription_id in links:
            # The RIC never reads it. Its size is that of ten measurements and three ids for each UE.
            frame = encode_frame([Message(mt.RIC_INDICATION, bytes(13 * 8 * UES), NODE, subscription_id)])
            sent_s = time.perf_counter()
            node.send(frame)
            wait_for(app, mt.RIC_INDICATION)
            taken.append(1e6 * (time.perf_counter() - sent_s))
            time.sleep(GAP_S)
    for node, app, _ in links:
        node.close()
        app.close()
    return np.reshape(taken, (-1, len(links)))


def be_a_page(url):
    with httpx.Client(trust_env=False, timeout=60) as client:
        frame_id = ""
        while True:
            if frame := client.get(f"{url}/live/update", params={"frame": frame_id, "ue": 7}).json()["frame"]:
                frame_id = frame["id"]
                print(frame_id, flush=True)
            time.sleep(0.5)


@contextmanager
def pages_open(url, count):
    with ExitStack() as stack:
        for _ in range(count):
            page = subprocess.Popen([sys.executable, __file__, url], stdout=subprocess.PIPE, start_new_session=True)
            stack.enter_context(page)
            stack.callback(page.kill)
            page.stdout.readline()
        yield


def cpu_s(processes):
    return np.array([sum(process.cpu_times()[:2]) for process in processes])


def measure_round(unwatched, watched):
    rics = [psutil.Process(platform.pids["ric"]) for platform in (unwatched, watched)]
    with pages_open(watched.http_url, PAGES):
        while rics[0].children():
            time.sleep(1)
        processes = [*rics, *rics[1].children()]
        before_s = cpu_s(processes)
        taken = latencies_us([unwatched.ric, watched.ric])
        load_pct = 100 * (cpu_s(processes) - before_s) / ROUND_S
    print(f"{describe(taken)}; CPU % of both RICs and the worker {load_pct.round(1)}", flush=True)
    return taken


def describe(taken):
    without, with_pages = np.percentile(taken, [10, 50, 90, 99], axis=0).round().T
    return f"p10, p50, p90, p99 in µs: without pages {without}, with {with_pages}"


def main():
    options = {"ric_port": 0, "a1_port": 0, "http_port": 0, "mqtt_port": 0, "settings": {"ues.count": UES}}
    with ExitStack() as stack:
        pair = [stack.enter_context(riclab.up("hex-macro", ["a3"], log_level="error", **options)) for _ in range(2)]
        taken = np.concatenate([measure_round(*pair[::step]) for step in (1, -1) * (ROUNDS // 2)])
    print(f"All {len(taken)} pairs: {describe(taken)}")


if __name__ == "__main__":
    be_a_page(sys.argv[1]) if sys.argv[1:] else main()
