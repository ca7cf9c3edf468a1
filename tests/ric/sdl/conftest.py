import shutil
import socket
import subprocess
import time

import pytest

from ric.sdl import open_sdl


class RedisServer:
    def __init__(self, folder):
        redis = pytest.importorskip("redis")
        if not shutil.which("redis-server"):
            pytest.skip("redis-server is not installed")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url)
        self.folder = folder

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--dir", self.folder]
        self.process = subprocess.Popen(["redis-server", *options], stdout=subprocess.DEVNULL)
        while True:
            assert self.process.poll() is None, "redis-server did not start"
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.01)

    def stop(self):
        self.client.close()
        self.process.kill()
        self.process.wait()


@pytest.fixture
def redis_server(tmp_path):
    server = RedisServer(tmp_path)
    server.start()
    yield server
    server.stop()


@pytest.fixture(params=["memory", "sqlite", "redis"])
def location(request, tmp_path):
    if request.param == "redis":
        return request.getfixturevalue("redis_server").url
    return str(tmp_path / "sdl.sqlite") if request.param == "sqlite" else None


@pytest.fixture
def sdl(location):
    sdl = open_sdl(location)
    yield sdl
    sdl.close()


@pytest.fixture
def other(sdl, location):
    """A second app's handle: on a connection of its own, where the store allows one."""
    other = open_sdl(location) if location else sdl.view()
    yield other
    other.close()
