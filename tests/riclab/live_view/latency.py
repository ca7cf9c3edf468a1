"""Measures what open pages cost a RIC that serves 1,000 UEs. Run it with Python; it takes about three minutes.

Beside the simulator and `a3`, a node in this process sends indications of 1,000 UEs through the RIC to an app in this
process. Rounds with and without pages alternate. A page is a client that asks as the real one does, and draws nothing.
"""

import subprocess
import sys
import time
from collections import defaultdict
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

UES, PAGES, ROUNDS, ROUND_S, GAP_S = 1000, 3, 4, 10, 0.005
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


def latencies_us(address):
    node, app, subscription_id = join(address)
    # The RIC never reads it: only the size counts, which is that of ten measurements and three ids for each UE.
    frame = encode_frame([Message(mt.RIC_INDICATION, bytes(13 * 8 * UES), NODE, subscription_id)])
    taken, end_s = [], time.monotonic() + ROUND_S
    with node, app:
        while time.monotonic() < end_s:
            sent_s = time.perf_counter()
            node.send(frame)
            wait_for(app, mt.RIC_INDICATION)
            taken.append(1e6 * (time.perf_counter() - sent_s))
            time.sleep(GAP_S)
    return taken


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


def main():
    ports = {"ric_port": 0, "a1_port": 0, "http_port": 0, "mqtt_port": 0}
    with riclab.up("hex-macro", ["a3"], settings={"ues.count": UES}, log_level="error", **ports) as platform:
        ric, taken = psutil.Process(platform.pids["ric"]), defaultdict(list)
        print("pages  median µs  p90 µs  p99 µs  CPU % of the RIC, then the worker")
        for count in (0, PAGES) * ROUNDS:
            with pages_open(platform.http_url, count):
                processes = [ric, *ric.children()]
                before_s = cpu_s(processes)
                taken[count] += (latest := latencies_us(platform.ric))
                load_pct = 100 * (cpu_s(processes) - before_s) / ROUND_S
            print(count, np.percentile(latest, [50, 90, 99]).round(), load_pct.round(1), flush=True)
            time.sleep(1)
            while ric.children():
                time.sleep(1)
        for count, values in taken.items():
            print(count, np.percentile(values, [50, 90, 99]).round(), f"over all {len(values)} indications")


if __name__ == "__main__":
    be_a_page(sys.argv[1]) if sys.argv[1:] else main()
