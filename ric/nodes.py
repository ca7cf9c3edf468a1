"""The E2 nodes that have completed Setup."""

from dataclasses import dataclass

from ric.requests import Requests
from ric.transport.clock import Clock
from ric.transport.endpoint import Peer
from ric_schemas.e2ap import SetupRequest
from ric_schemas.errors import unknown
from ric_schemas.identifiers import Cause
from ric_schemas.message import Refused

NODE_TIMEOUT_MS = 2000
MAX_NODES = 4096


@dataclass(eq=False)
class ConnectedNode:
    name: str
    peer: Peer
    setup: SetupRequest
    requests: Requests

    def require_function(self, ran_function_id: int) -> None:
        functions = self.setup.ran_functions
        for function in functions:
            if function.id == ran_function_id:
                return
        known = [f"{function.id} {function.short_name}" for function in functions]
        raise Refused(Cause.RAN_FUNCTION_ID_INVALID, f"{self.name}: {unknown('RAN function', ran_function_id, known)}")


class NodeRegistry:
    """The connected E2 nodes, by name. One connection may carry several."""

    def __init__(self, clock: Clock) -> None:
        self.by_name: dict[str, ConnectedNode] = {}
        self._clock = clock

    def __getitem__(self, name: str) -> ConnectedNode:
        if name not in self.by_name:
            raise Refused(Cause.NODE_UNKNOWN, unknown("node", name, self.by_name))
        return self.by_name[name]

    def add(self, name: str, peer: Peer, setup: SetupRequest) -> ConnectedNode:
        if not 0 < len(name) <= 200:
            raise Refused(Cause.SEMANTIC_ERROR, "a node's name, in the header, has 1 to 200 characters")
        if name in self.by_name:
            raise Refused(Cause.WRONG_STATE, f"a node named {name!r} is already connected")
        if len(self.by_name) >= MAX_NODES:
            raise Refused(Cause.RIC_RESOURCE_LIMIT, f"the RIC takes at most {MAX_NODES} nodes")
        requests = Requests(self._clock, peer.send, NODE_TIMEOUT_MS, f"node {name}")
        node = self.by_name[name] = ConnectedNode(name, peer, setup, requests)
        return node

    def on(self, peer: Peer) -> list[ConnectedNode]:
        return [node for node in self.by_name.values() if node.peer is peer]
