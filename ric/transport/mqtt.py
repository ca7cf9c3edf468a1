"""O1's bus on the wall clock: frames over MQTT, to a broker that may come and go."""

import asyncio
import logging
import ssl
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

import aiomqtt

from ric.transport.sockets import Address
from ric_schemas.errors import InputError
from ric_schemas.message import Message, ProtocolError, decode_frame, encode_frame

log = logging.getLogger(__name__)

RETRY_S = 0.5
QUEUED_MESSAGES = 16
_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Broker:
    host: str = "127.0.0.1"
    port: int = _PORTS["mqtt"]
    tls: bool = False
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, url: str) -> "Broker":
        try:
            parts = urlsplit(url if "//" in url else f"mqtt://{url}")
            if parts.hostname and parts.scheme in _PORTS:
                username, password = (text and unquote(text) for text in (parts.username, parts.password))
                return cls(
                    parts.hostname, parts.port or _PORTS[parts.scheme], parts.scheme == "mqtts", username, password
                )
        except ValueError:
            pass
        raise InputError("the MQTT broker's URL must look like mqtt[s]://[user:password@]host[:port]")

    def __str__(self) -> str:
        return f"mqtt{'s' * self.tls}://{self.host}:{self.port}"


class Publisher:
    """While the broker is away or slow, the newest messages are kept."""

    def __init__(self, broker: Broker, topic: str) -> None:
        self._broker = broker
        self._topic = topic
        self._queue: deque[Message] = deque(maxlen=QUEUED_MESSAGES)
        self._filled = asyncio.Event()

    def publish(self, message: Message) -> None:
        self._queue.append(message)
        self._filled.set()

    async def run(self) -> None:
        async def send(client: aiomqtt.Client) -> None:
            while True:
                self._filled.clear()
                while self._queue:
                    await client.publish(self._topic, encode_frame([self._queue.popleft()]))
                    _honour_cancellation()
                await self._filled.wait()

        await _stay_connected(self._broker, send)


async def subscribe(broker: Broker, topic: str, take: Callable[[Message], None]) -> None:
    async def receive(client: aiomqtt.Client) -> None:
        await client.subscribe(topic)
        _honour_cancellation()
        async for delivery in client.messages:
            try:
                for message in decode_frame(delivery.payload):
                    take(message)
            except ProtocolError as error:
                log.warning("ignored a message on %s: %s", topic, error.detail)

    await _stay_connected(broker, receive)


async def serve_broker(port: int, on_listening: Callable[[], None]) -> None:
    """An embedded broker. It takes anybody, so it listens on loopback alone."""
    from amqtt.broker import Broker as Server
    from amqtt.errors import BrokerError

    address = f"{Address().host}:{port}"
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    server = Server({"listeners": {"default": {"type": "tcp", "bind": address}}, "plugins": plugins})
    try:
        await server.start()
    except BrokerError as error:
        raise InputError(f"cannot listen on {address}: {error.__cause__ or error}") from None
    on_listening()
    await asyncio.Future()


def _honour_cancellation() -> None:
    """On Python 3.11, the `wait_for` inside aiomqtt loses a cancellation that arrives together with its result."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError


async def _stay_connected(broker: Broker, use: Callable[[aiomqtt.Client], Awaitable[None]]) -> None:
    complaint = ""
    while True:
        client = aiomqtt.Client(
            broker.host,
            broker.port,
            username=broker.username,
            password=broker.password,
            tls_context=ssl.create_default_context() if broker.tls else None,
            max_queued_incoming_messages=QUEUED_MESSAGES,
        )
        try:
            async with client:
                complaint = ""
                _honour_cancellation()
                await use(client)
        except aiomqtt.MqttError as error:
            if complaint != (complaint := str(error)):
                refused = isinstance(error, aiomqtt.MqttCodeError)
                log.log(logging.WARNING if refused else logging.INFO, "waiting for the broker at %s: %s", broker, error)
        await asyncio.sleep(RETRY_S)
