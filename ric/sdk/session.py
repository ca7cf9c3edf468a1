"""An app's standing with the RIC: its registration and routes, its open requests, and the nodes that it knows."""

import logging
from abc import abstractmethod
from collections.abc import Callable

from ric.requests import Requests
from ric.sdk.handlers import Handlers
from ric.sdk.nodes import Node
from ric.transport.endpoint import Endpoint
from ric_schemas import message_types as mt
from ric_schemas.e2ap import Failure, SetupRequest
from ric_schemas.message import NO_SUBSCRIPTION, Message, ProtocolError
from ric_schemas.session import Registered, Registration, Welcome

RIC_TIMEOUT_MS = 5000
REGISTER_RETRY_MS = 500


class Session(Endpoint):
    def __init__(self, name: str, version: str = "", priority: int = 0) -> None:
        super().__init__(name)
        self.logger = logging.getLogger(f"app.{name}")
        self.handlers = Handlers(self, self.logger)
        self.requests = Requests(self.clock, self.send, RIC_TIMEOUT_MS, "the RIC")
        self.nodes: dict[str, Node] = {}
        self.lockstep = True
        self.speed = 1.0
        self.timeout_ms = RIC_TIMEOUT_MS
        """For requests, in real time."""
        self.registered = False
        self.readers: dict[int, Callable[[Message], None]] = {
            mt.RICLAB_WELCOME: self._welcomed,
            mt.RAN_CONNECTED: lambda message: self._add_node(message.node, message.read(SetupRequest)),
            mt.RIC_SCTP_CONNECTION_FAILURE: lambda message: self._remove_node(message.node),
            mt.RIC_ERROR_INDICATION: self._note_error,
        }
        """What happens to each type of message that answers no request."""
        self._registration = Registration.from_user(
            {"name": name, "version": version, "priority": priority}, f"app {name!r}"
        )
        self._welcomes = 0
        self._noted: set[str] = set()

    @abstractmethod
    def joined(self) -> None:
        """The RIC has accepted the registration, for the first time or after a restart."""

    def node_up(self, node: Node) -> None:
        """A node connected, or came back from a Reset."""

    def node_down(self, node: Node) -> None:
        """A node, and all that was subscribed there, is gone."""

    def real_ms(self, milliseconds: int) -> int:
        """So many real milliseconds, on this endpoint's clock."""
        return max(round(milliseconds * self.speed), 1)

    def add_route(self, message_type: int, subscription_id: int = NO_SUBSCRIPTION) -> None:
        """Have the RIC send this kind of message here when another app sends it."""
        routes = self._registration.routes
        if (message_type, subscription_id) not in routes:
            values = self._registration.model_dump() | {"routes": (*routes, (message_type, subscription_id))}
            self._registration = Registration.model_validate(values)
            if self._welcomes:
                self._register()

    def warn_once(self, text: str, key: str | None = None) -> None:
        if (key or text) not in self._noted and len(self._noted) < 1000:
            self._noted.add(key or text)
            self.logger.warning("%s", text)

    def receive(self, message: Message) -> None:
        try:
            if not (message.transaction_id and self.requests.answer(message)) and message.type in self.readers:
                self.readers[message.type](message)
        except ProtocolError as error:
            self.warn_once(f"ignored message type {message.type} from {message.node or message.app}: {error.detail}")

    def _welcomed(self, message: Message) -> None:
        welcome = message.read(Welcome)
        self.lockstep = self.handlers.strict = welcome.lockstep
        self.speed = welcome.speed
        self.requests.timeout_ms = self.real_ms(self.timeout_ms)
        self.registered = False
        self._welcomes += 1
        for name in list(self.nodes):
            self._remove_node(name)
        self.requests.fail_all("the connection to the RIC was lost")
        self._register()

    def _register(self) -> None:
        welcomes = self._welcomes

        def answered(answer: Message) -> None:
            if welcomes != self._welcomes:
                return
            if answer.type != mt.RICLAB_REGISTER_RESP:
                self.warn_once(f"not registered, and trying again: {answer.read(Failure).detail}")
                self.clock.call_later(self.real_ms(REGISTER_RETRY_MS), self._register)
            elif not self.registered:
                self.registered = True
                for name, setup in answer.read(Registered).nodes.items():
                    self._add_node(name, setup)
                self.joined()

        self.requests.send(Message(mt.RICLAB_REGISTER_REQ, self._registration), answered)

    def _add_node(self, name: str, setup: SetupRequest) -> None:
        node = self.nodes[name] = Node.from_setup(name, setup)
        self.node_up(node)

    def _remove_node(self, name: str) -> None:
        if node := self.nodes.pop(name, None):
            self.node_down(node)

    def _note_error(self, message: Message) -> None:
        detail = message.read(Failure).detail
        # A mediator that is away asks for every status again when it comes back.
        if not detail.endswith(f"type {mt.A1_POLICY_RESP}"):
            self.warn_once(f"the RIC reports: {detail}")
