import asyncio
import signal
import socket
from contextlib import asynccontextmanager, suppress

import httpx
import pytest

from ric.transport import http
from ric.transport.sockets import Address
from ric_schemas.errors import InputError


async def count_bytes(scope, receive, send):
    if scope["type"] == "http":
        body = (await receive())["body"]
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b"%d" % len(body)})


@asynccontextmanager
async def served(token=None, port=0):
    listener = http.listen(Address(port=port), token)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    task = asyncio.create_task(http.serve(count_bytes, listener, token))
    async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as client:
        try:
            yield client
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task


def post(token=None, **request):
    async def exchange():
        async with served(token) as client:
            return await client.post("/", **request)

    return asyncio.run(exchange())


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "[::1]:80"}, 200),
        ({"Host": "localhost:80", "Origin": "http://localhost:80", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "localhost:80", "Origin": "http://localhost:81"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example", "Sec-Fetch-Site": "same-origin"}, 403),
    ],
)
def test_pages_on_other_origins_are_refused(headers, status):
    assert post(headers=headers).status_code == status


@pytest.mark.parametrize(("given", "status"), [(b"Bearer right", 200), (b"Bearer wr\xf6ng", 401), (b"right", 401)])
def test_token_is_checked_and_makes_any_host_name_safe(given, status):
    assert post("right", headers={"Authorization": given, "Host": "ric.example"}).status_code == status


@pytest.mark.parametrize("chunked", [False, True])
def test_body_is_refused_one_byte_past_the_limit(chunked):
    async def chunks(body):
        yield body[:1000]
        yield body[1000:]

    at, past = (post(content=chunks(bytes(size)) if chunked else bytes(size)) for size in (2**22, 2**22 + 1))
    assert (at.text, past.status_code) == (str(2**22), 413)


def test_restart_can_take_the_same_port_and_signals_are_left_alone():
    async def twice():
        handler = signal.getsignal(signal.SIGTERM)
        async with served() as client:
            await client.get("/")
            assert signal.getsignal(signal.SIGTERM) is handler
        async with served(port=client.base_url.port) as client:
            assert (await client.get("/")).status_code == 200

    asyncio.run(twice())


def test_port_in_use_is_one_line():
    with http.listen(Address(port=0), None) as first, pytest.raises(InputError, match=r"^cannot listen on .* in use$"):
        http.listen(Address(port=first.getsockname()[1]), None)


def test_other_addresses_need_a_token():
    with pytest.raises(InputError, match="needs a token"):
        http.listen(Address("0.0.0.0", 0), None)


def test_connections_do_not_wait_to_fill_a_packet():
    with http.listen(Address(port=0), None) as listener, socket.create_connection(listener.getsockname()):
        accepted, _ = listener.accept()
        with accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
