import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import httpx
import pytest

from a1.store import Store
from ric_schemas.errors import InputError

SERVER = """
import asyncio, pathlib, sys
from a1.mediator import Mediator
from a1.rest import create_app
from a1.store import Store
from ric.transport import http, sockets

app = create_app(Mediator(Store(pathlib.Path(sys.argv[1]))))
listener = http.listen(sockets.Address(port=0), None)
print(listener.getsockname()[1], flush=True)
asyncio.run(http.serve(app, listener, None))
"""


@contextmanager
def killed_afterwards(path):
    with subprocess.Popen([sys.executable, "-c", SERVER, path], stdout=subprocess.PIPE) as server:
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{int(server.stdout.readline())}", trust_env=False) as client:
                yield client
        finally:
            server.kill()


def test_what_was_acknowledged_survives_kill_9(tmp_path):
    path, policies = tmp_path / "state" / "a1.sqlite", "/A1-P/v2/policytypes/mine/policies"
    with killed_afterwards(path) as client:
        with pytest.raises(InputError, match="another A1 mediator"):
            Store(path)
        client.put("/riclab/policytypes/mine", json={"policySchema": {"required": ["n"]}})
        client.post("/data-delivery", json={"job": "plan", "payload": [1]})
        for number, policy_id in enumerate("abca"):
            client.put(f"{policies}/{policy_id}", json={"n": number})
        assert client.delete("/a1-p/policytypes/21000/policies/b").status_code == 202

    with killed_afterwards(path) as client:
        assert client.get(policies).json() == ["c", "a"]
        assert client.get(f"{policies}/a").json() == {"n": 3}
        assert client.put(f"{policies}/a", json={}).status_code == 400
    with closing(Store(path)) as store:
        assert store.enrichment() == {"plan": "[1]"}


def test_newer_store_is_refused_by_its_version(tmp_path):
    Store(tmp_path / "a1").close()
    with closing(sqlite3.connect(tmp_path / "a1")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="has version 2"):
        Store(tmp_path / "a1")


def test_other_files_are_refused_and_left_alone(tmp_path):
    (tmp_path / "text").write_text("some notes of mine\n" * 10)
    with closing(sqlite3.connect(tmp_path / "other")) as database:
        database.execute("CREATE TABLE mine (x)")
    for path in tmp_path / "text", tmp_path / "other":
        before = path.read_bytes()
        with pytest.raises(InputError, match=path.name):
            Store(path)
        assert path.read_bytes() == before
    with pytest.raises(InputError, match="cannot open"):
        Store(tmp_path)
