"""`serve`: one component on the wall clock. Each runs until it is cancelled, and they may start in any order."""

import logging
from pathlib import Path

from ric.core import Ric
from ric.transport import sockets
from ric.transport.endpoint import Endpoint
from ric.transport.wall_endpoint import WallEndpoint
from ric.transport.wall_hub import WallHub
from ric_schemas.session import Welcome

log = logging.getLogger(__name__)


async def serve_ric(address: sockets.Address, speed: float = 1.0, keys: Path | None = None) -> None:
    welcome = Welcome.from_user({"lockstep": False, "speed": speed}, "serve ric")
    socket, bound = sockets.listen(address, keys)
    print(f"RIC listening on {bound}", flush=True)
    await WallHub(Ric(welcome), socket).run()


async def serve_endpoint(endpoint: Endpoint, ric: sockets.Address, keys: Path | None = None) -> None:
    socket = sockets.dial(ric, keys)
    log.info("%s connects to the RIC at %s", endpoint.name, ric)
    await WallEndpoint(endpoint, socket).run()
