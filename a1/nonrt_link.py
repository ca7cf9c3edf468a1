"""Runs an rApp's host on the wall clock: O1 data comes over MQTT, and requests go to the mediator's REST interface."""

import asyncio
import json
import logging
from contextlib import suppress
from time import monotonic
from urllib.parse import quote

import httpx

from a1.nonrt import RAppHost
from ric.transport import mqtt
from ric_schemas import a1
from ric_schemas import message_types as mt
from ric_schemas.identifiers import Cause
from ric_schemas.message import Message, Refused
from ric_schemas.o1 import MQTT_TOPIC
from ric_schemas.session import Registered, Welcome

log = logging.getLogger(__name__)

RETRY_S = 0.25
MAX_QUEUED_REQUESTS = 20_000
REQUEST_TIMEOUT_MS = 30_000
"""Long enough for a mediator to restart, or to work off a full queue."""


class NonRtLink:
    """It stands where the RIC does in lockstep, so the host cannot tell the difference."""

    def __init__(self, host: RAppHost, mediator: httpx.AsyncClient, broker: mqtt.Broker, speed: float) -> None:
        self._host = host
        self._rest = _RestClient(mediator)
        self._broker = broker
        self._speed = speed
        self._inbox: list[Message] = []
        self._requests: asyncio.Queue[Message] = asyncio.Queue(MAX_QUEUED_REQUESTS)
        self._stirred = asyncio.Event()
        host.stir = self._stirred.set
        host.timeout_ms = REQUEST_TIMEOUT_MS

    async def run(self) -> None:
        """Until cancelled, or until the rApp fails to start. It starts when the mediator answers."""
        await self._rest.wait_until_up()
        self._post(Message(mt.RICLAB_WELCOME, Welcome(lockstep=False, speed=self._speed)))
        work = self._drive(), self._send_requests(), mqtt.subscribe(self._broker, MQTT_TOPIC, self._take_o1)
        tasks = [asyncio.create_task(each) for each in work]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        except asyncio.CancelledError:
            await self._host.close()
            raise
        finally:
            for task in tasks:
                task.cancel()

    def _take_o1(self, message: Message) -> None:
        if message.type == mt.RICLAB_O1_DATA:
            self._post(message)

    def _post(self, message: Message) -> None:
        self._inbox.append(message)
        self._stirred.set()

    async def _drive(self) -> None:
        host, origin_s, ms_per_s = self._host, monotonic(), 1000 * self._speed
        while True:
            self._stirred.clear()
            inbox, self._inbox = self._inbox, []
            host.step(round((monotonic() - origin_s) * ms_per_s), inbox)
            if host.error:
                raise host.error
            sent, host.outbox = host.outbox, []
            for message in sent:
                self._pass_on(message)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(origin_s + host.clock.next_due_ms() / ms_per_s - monotonic(), 60)):
                    await self._stirred.wait()
            await asyncio.sleep(0)

    def _pass_on(self, message: Message) -> None:
        if message.type == mt.RICLAB_REGISTER_REQ:
            self._post(message.reply(mt.RICLAB_REGISTER_RESP, Registered(nodes={})))
        elif self._requests.full():
            self._post(message.refuse(Cause.OVERLOAD, f"{MAX_QUEUED_REQUESTS} requests already wait for the mediator"))
        else:
            self._requests.put_nowait(message)

    async def _send_requests(self) -> None:
        while True:
            message = await self._requests.get()
            # A request that the rApp has been told timed out must not take effect after all.
            while message.transaction_id in self._host.requests:
                try:
                    response = await self._rest.carry_out(message.read(a1.MediatorRequest).action)
                    self._post(message.reply(mt.RICLAB_A1_RESP, response))
                    break
                except Refused as refusal:
                    self._post(message.refuse(refusal.cause, refusal.detail))
                    break
                except httpx.TransportError:
                    await asyncio.sleep(RETRY_S)


class _RestClient:
    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client
        self._types: dict[int | str | None, a1.PutType] = {}

    async def wait_until_up(self) -> None:
        log.info("waiting for the A1 mediator at %s", self._client.base_url)
        while True:
            with suppress(httpx.TransportError):
                await self._client.get("/a1-p/healthcheck")
                return
            await asyncio.sleep(RETRY_S)

    async def carry_out(self, action: a1.Action) -> a1.MediatorResponse:
        response = await self._send(action)
        if response.status_code == 404 and isinstance(action, a1.PutPolicy) and action.policy_type in self._types:
            # A mediator without a state folder has restarted, and forgotten the type.
            await self._send(self._types[action.policy_type])
            response = await self._send(action)
        if response.is_error:
            raise Refused(Cause.SEMANTIC_ERROR, _reason(response))
        if isinstance(action, a1.GetStatus):
            status = response.json()
            enforced = status.get("enforceStatus") == "ENFORCED" or status.get("instance_status") == "IN EFFECT"
            return a1.MediatorResponse(enforced=enforced)
        return a1.MediatorResponse()

    async def _send(self, action: a1.Action) -> httpx.Response:
        client, as_json = self._client, {"content-type": "application/json"}
        match action:
            case a1.PutType():
                self._types[action.name] = self._types[action.id] = action
                body = {"policySchema": json.loads(action.schema_json_text), "description": action.description}
                body |= {"id": action.id} if action.id else {}
                return await client.put(f"/riclab/policytypes/{quote(action.name, safe='')}", json=body)
            case a1.PutPolicy():
                return await client.put(_path(action), content=action.body_json_text, headers=as_json)
            case a1.DeletePolicy():
                return await client.delete(_path(action))
            case a1.GetStatus():
                return await client.get(f"{_path(action)}/status")
            case a1.PutEnrichment():
                body = {"job": action.job, "payload": json.loads(action.payload_json_text)}
                return await client.post("/data-delivery", json=body)
        raise Refused(Cause.ACTION_NOT_SUPPORTED, f"an rApp cannot send {action.kind}")


def _path(action: a1.PutPolicy | a1.DeletePolicy | a1.GetStatus) -> str:
    dialect = "/a1-p" if isinstance(action.policy_type, int) else "/A1-P/v2"
    return (
        f"{dialect}/policytypes/{quote(str(action.policy_type), safe='')}/policies/{quote(action.policy_id, safe='')}"
    )


def _reason(response: httpx.Response) -> str:
    with suppress(ValueError, KeyError, TypeError):
        return str(response.json()["detail"])
    return f"the mediator answered {response.status_code}: {response.text[:500]}"
