import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from ric.sdl import SdlError, open_sdl
from ric_schemas.errors import InputError

COUNT = """
print(flush=True)
input()
sdl.set_if_not_exists("ns", "count", 0)
for _ in range(200):
    while not sdl.set_if("ns", "count", count := sdl.get("ns", "count"), count + 1):
        pass
"""

WRITE_FOR_EVER = """
for number in range(10**9):
    sdl.set("ns", str(number), number)
    print(number, flush=True)
"""


def start(script, location):
    opening = "import sys; from ric.sdl import open_sdl; sdl = open_sdl(sys.argv[1])"
    command = [sys.executable, "-c", opening + script, location]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


@pytest.mark.parametrize("location", ["sqlite", "redis"], indirect=True)
def test_processes_that_start_together_lose_no_increment(sdl, location):
    processes = [start(COUNT, location) for _ in range(4)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0] * 4
    assert sdl.get("ns", "count") == 800


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_a_killed_process_loses_no_completed_write(sdl, location):
    with start(WRITE_FOR_EVER, location) as process:
        printed = b"".join(process.stdout.readline() for _ in range(500))
        process.kill()
        completed = (printed + process.stdout.read()).split()
    assert len(completed) >= 500
    assert set(sdl.find_and_get("ns", "").values()) >= set(range(len(completed)))
    assert sdl.set_if_not_exists("ns", "afterwards", 1)


def test_nothing_is_made_before_the_first_call(tmp_path):
    sdl = open_sdl(str(tmp_path / "state" / "sdl.sqlite"))
    sdl.view().handle_events()
    assert list(tmp_path.iterdir()) == []
    sdl.set("ns", "key", 1)
    sdl.close()
    assert [path.name for path in (tmp_path / "state").iterdir()] == ["sdl.sqlite"]


def test_stores_in_memory_are_private():
    with closing(open_sdl(None)) as one, closing(open_sdl(None)) as two:
        one.set("ns", "key", 1)
        assert two.get("ns", "key") is None


def test_a_newer_file_is_refused(tmp_path):
    path = str(tmp_path / "sdl.sqlite")
    with closing(open_sdl(path)) as sdl:
        sdl.set("ns", "key", 1)
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match=r"sdl\.sqlite: .* version 2, and this release reads 1"):
        open_sdl(path).get("ns", "key")


def test_newer_data_in_redis_is_refused(redis_server):
    with closing(open_sdl(redis_server.url)) as sdl:
        sdl.set("ns", "key", 1)
    redis_server.client.incr("riclab:sdl:version")
    with pytest.raises(InputError, match="version 2, and this release reads 1"):
        open_sdl(redis_server.url).get("ns", "key")


def test_other_peoples_files_are_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "theirs.db")) as database:
        database.execute("CREATE TABLE theirs (x)")
    (tmp_path / "notes.txt").write_text("some notes")
    for name, error, words in [("theirs.db", InputError, "not an SDL"), ("notes.txt", SdlError, "not a database")]:
        before = (tmp_path / name).read_bytes()
        with pytest.raises(error, match=f"{name}: .*{words}"):
            open_sdl(str(tmp_path / name)).set("ns", "key", 1)
        assert (tmp_path / name).read_bytes() == before


def test_a_redis_that_comes_back_is_used_again(redis_server):
    with closing(open_sdl(redis_server.url)) as sdl:
        sdl.subscribe_channel("ns", lambda *_: None, "a")
        for event in "12":
            sdl.set_and_publish("ns", "a", event, "key", 1)
        sdl.handle_events()

        redis_server.stop()
        assert not sdl.healthcheck()
        with pytest.raises(SdlError, match=redis_server.url):
            sdl.get("ns", "key")

        redis_server.start()
        sdl.set_and_publish("ns", "a", "3", "key", 1)
        assert sdl.handle_events() == ("a", ["3"])


@pytest.mark.parametrize(
    "url",
    ["redis://me:secret@{}", "redis://{}?password=secret@secret", "redis://:secret@{}x", "redis://:secret@{}?typo=1"],
)
def test_errors_never_show_the_password(redis_server, url):
    redis_server.client.config_set("requirepass", "another")
    address = f"127.0.0.1:{redis_server.port}"
    with pytest.raises((SdlError, InputError), match="redis://") as raised:
        open_sdl(url.format(address)).get("ns", "key")
    assert "secret" not in str(raised.value)


def test_redis_without_its_extra_names_the_command(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "redis", None)
    with pytest.raises(InputError, match=r"pip install .*redis"):
        open_sdl(f"unix://{tmp_path}/redis.sock")


def test_a_mistyped_scheme_is_not_taken_for_a_path():
    with pytest.raises(InputError, match="did you mean 'redis'"):
        open_sdl("reddis://127.0.0.1")


def test_version_1_file_opens_whole(tmp_path):
    with closing(open_sdl(shutil.copy(Path(__file__).with_name("version-1.sqlite"), tmp_path))) as sdl:
        found = sdl.find_and_get("steering", "")
        np.testing.assert_array_equal(found.pop("levels"), np.array([[1.5, 2], [3, 4]], np.float32), strict=True)
        assert found == {
            "größe": "höhe",
            "ue/7": {"cell": 17, "rsrp_dbm": -80.5, 3: [None, True], (1, 2): b"\xff"},
            "ue/8": 18,
        }
        assert sdl.get("raw", "bytes", usemsgpack=False) == b"\xc1\x00"
        assert sdl.get_members("steering", "watched") == {7, "seven", (7, 8)}

        sdl.subscribe_channel("steering", lambda *_: None, "moves")
        assert sdl.set_if_and_publish("steering", "moves", "again", "ue/8", 18, 19)
        assert sdl.handle_events() == ("moves", ["again"])
