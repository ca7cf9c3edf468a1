"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Scenario = Annotated[str, Argument(help="A built-in scenario or a TOML file.")]
Apps = Annotated[
    list[str] | None,
    Option("--app", metavar="APP", help="NAME or FILE.py, optionally with :key=value,key=value. A+B is two apps."),
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a scenario value, such as ues.count=500.")
]
Seed = Annotated[int, Option(help="Draws movement and measurement noise.")]
Trace = Annotated[Path | None, Option(metavar="FILE", help="Take radio levels from a recording.")]
Columns = Annotated[
    Path | None, Option(metavar="MAP.toml", help="What the columns mean, in a table that is not recognised.")
]
Altitude = Annotated[float | None, Option("--altitude", metavar="M", help="The recorded UEs' height above the ground.")]
Record = Annotated[Path | None, Option(metavar="FILE", help="Write every message to this MCAP file.")]
Overwrite = Annotated[bool, Option("--overwrite", "--force", help="Replace an output that exists.")]
Transport = Annotated[
    Literal["inproc", "zmq"], Option(help="With zmq, the simulator, the RIC and each app are processes.")
]
AppTimeout = Annotated[float, Option("--app-timeout", help="Seconds after which a busy app counts as hung.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
LogLevel = Annotated[Literal["debug", "info", "warning", "error"], Option(help="What to log to standard error.")]
Ric = Annotated[str, Option(metavar="HOST:PORT", help="Where the RIC listens.")]
Keys = Annotated[Path | None, Option(metavar="DIR", help="CURVE keys from `riclab keys`. Needed beyond loopback.")]
LogJson = Annotated[bool, Option("--log-json", help="Log one JSON object a line.")]
Token = Annotated[str | None, Option(envvar="RICLAB_TOKEN", help="A bearer token for HTTP. Needed beyond loopback.")]
Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int, Option(min=0, max=65535, metavar="PORT", help="A port to listen on; 0 takes a free one.")]
E2Ric = Annotated[str | None, Option("--e2", metavar="HOST:PORT", help="Connect to a real RIC there, over SCTP.")]
E2Allow = Annotated[
    list[str] | None,
    Option("--e2-allow", metavar="ADDRESS", help="A node's address or network. Needed for E2 beyond loopback."),
]
Speed = Annotated[float, Option(help="Simulated seconds per real second.")]
A1Dialect = Annotated[
    Literal["standard", "osc-go"], Option(help="What /A1-P/v2 serves: O-RAN's A1-P, or O-RAN SC's Go mediator's form.")
]
BuiltinTypes = Annotated[bool, Option(help="Whether the A1 mediator starts with its built-in policy types.")]
State = Annotated[Path | None, Option(metavar="DIR", help="Where A1 policies and the SDL are kept.")]
Sdl = Annotated[
    str | None, Option(metavar="URL", envvar="RICLAB_SDL", help="Keep the SDL in this Redis or SQLite file instead.")
]


def parsed(settings: list[str] | None) -> dict[str, object]:
    """The values of `--set`, by key."""
    from riclab.notation import parse_settings

    return parse_settings(settings or [])
