"""Clients that are ended at any moment, against a broker that answers by hand and may hang up."""

import asyncio
import gc
import logging

import pytest

from ric.transport import mqtt
from ric_schemas.message import Message

CONNECT, PUBLISH, SUBSCRIBE = 1, 3, 8


async def end_client(make_work, at_packet, hang_up):
    """Cancel the client when the broker has read that kind of packet, and before it answers."""
    served = asyncio.Event()

    async def serve(reader, writer):
        while packet := await reader.read(1000):
            kind = packet[0] >> 4
            if kind == at_packet:
                client.cancel()
                if hang_up:
                    break
                await asyncio.sleep(0.01)
            # MQTT 3.1.1, clauses 3.2 and 3.9.
            writer.write({CONNECT: b"\x20\x02\0\0", SUBSCRIBE: b"\x90\x03" + packet[2:4] + b"\0"}.get(kind, b""))
        writer.close()
        served.set()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        client = asyncio.create_task(make_work(mqtt.Broker(port=server.sockets[0].getsockname()[1])))
        async with asyncio.timeout(30):
            await asyncio.wait([client])
            await served.wait()
    assert client.cancelled()


def publish(broker):
    publisher = mqtt.Publisher(broker, "topic")
    publisher.publish(Message(1))
    return publisher.run()


def subscribe(broker):
    return mqtt.subscribe(broker, "topic", print)


@pytest.mark.parametrize("hang_up", [False, True])
@pytest.mark.parametrize(("work", "packet"), [(publish, CONNECT), (publish, PUBLISH), (subscribe, SUBSCRIBE)])
def test_a_cancelled_client_ends_disconnected_and_logs_nothing(monkeypatch, caplog, work, packet, hang_up):
    monkeypatch.setattr(mqtt, "GRACE_S", 0.05 if hang_up else 30)
    gc.collect()
    caplog.clear()
    with caplog.at_level(logging.WARNING):
        asyncio.run(end_client(work, packet, hang_up))
        gc.collect()
    assert caplog.text == ""
