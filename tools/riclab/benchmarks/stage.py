"""Starts `riclab serve` processes for a benchmark, on free loopback ports."""

from contextlib import ExitStack

from ric.transport import http
from ric.transport.sockets import Address
from riclab.live.supervisor import Component


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(http.listen(Address(port=0), None)).getsockname()[1] for _ in range(count)]


def serve(stack: ExitStack, *arguments: str) -> None:
    """The process ends with `stack`. It takes no setting from the user's environment."""
    defaults = {"RICLAB_TOKEN": "", "RICLAB_SDL": "", "RICLAB_MQTT": ""}
    stack.callback(Component(arguments[0], [*arguments, "--log-level=error"], defaults).kill)
