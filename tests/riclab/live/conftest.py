import json
import subprocess
from contextlib import ExitStack

import httpx
import psutil
import pytest

import riclab
from processes import COMMAND, eventually

PROBE = """
import json, time
from ric.sdk import XApp

class Probe(XApp):
    '''Writes down what it hears, and misbehaves on request.'''

    class Controls(XApp.Controls):
        journal: str
        fault: str = ""

    def note(self, *entry):
        with open(self.controls.journal, "a") as file:
            print(json.dumps(entry), file=file)

    async def on_start(self):
        self.a1.subscribe_policies(lambda policy: self.note("policy", policy.operation, policy.id), 20008)
        await self.rc.subscribe_measurements(self.take, 100)

    def on_node_down(self, node):
        self.note("down", node.name)

    def on_indications_dropped(self, subscription, count):
        self.note("dropped", count)

    def take(self, report):
        self.note("report", report.time_ms, dict(zip(report.ue_id.tolist()[:3], report.serving_cell.tolist())))
        if self.controls.fault == "raise":
            raise RuntimeError("on purpose")
        if self.controls.fault == "block":
            time.sleep(3)
        if self.controls.fault == "flood":
            for _ in range(2000):
                self.rc.handover(99, 5)
                self.rmr_send(b"x" * 100, 100)
"""


class Probe:
    def __init__(self, folder, name, fault):
        self._journal = folder / f"{name}.journal"
        self._journal.touch()
        (folder / f"{name}.py").write_text(PROBE)
        self.entry = f"{folder / name}.py:journal={self._journal},fault={fault}"

    def entries(self):
        return list(map(json.loads, self._journal.read_text().split("\n")[:-1]))

    def heard(self, kind):
        return [entry[1:] for entry in self.entries() if entry[0] == kind]

    def wait_for_reports(self, count=3):
        before = len(self.heard("report"))
        eventually(lambda: len(self.heard("report")) >= before + count)
        return self.heard("report")[before:]


@pytest.fixture
def probe(tmp_path):
    return lambda name="probe", fault="": Probe(tmp_path, name, fault)


@pytest.fixture
def up():
    with ExitStack() as stack:
        ports = {"ric_port": 0, "a1_port": 0, "http_port": 0, "mqtt_port": 0}
        yield lambda *apps, **options: stack.enter_context(riclab.up(apps=apps, **ports, **options))


@pytest.fixture
def start():
    """Starts a `riclab` command, or another program, that is ended after the test."""
    started = []

    def start(*arguments, program=COMMAND):
        started.append(subprocess.Popen([*program, *map(str, arguments)], stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        family = psutil.Process(process.pid).children() if process.poll() is None else []
        for each in process, *family:
            each.kill()
        process.communicate()


@pytest.fixture
def http():
    with httpx.Client(trust_env=False, timeout=30) as client:
        yield client
