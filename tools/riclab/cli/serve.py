"""`riclab serve`."""

from typing import Annotated

from typer import Argument, Option, Typer

from riclab.cli import options
from riclab.logs import configure_logging

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Run one component on the wall clock.")


@app.command()
def ric(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option("--ric-port", min=0, max=65535, help="0 takes a free one.")] = 4560,
    speed: Annotated[float, Option(help="Simulated seconds per real second, for all that connect.")] = 1,
    keys: options.Keys = None,
    log_level: options.LogLevel = "info",
) -> None:
    """The near-RT RIC."""
    from ric.transport.pump import run_until_signalled
    from ric.transport.sockets import Address
    from riclab.serving import serve_ric

    configure_logging(log_level)
    run_until_signalled(serve_ric(Address(host, port), speed, keys))


@app.command()
def e2sim(
    scenario: options.Scenario = "urban-ring",
    ric: options.Ric = "127.0.0.1:4560",
    seed: options.Seed = 0,
    settings: options.Settings = None,
    trace: options.Trace = None,
    keys: options.Keys = None,
    log_level: options.LogLevel = "info",
) -> None:
    """The E2 simulator. A scenario runs until it is stopped."""
    from ric.transport.pump import run_until_signalled
    from ric.transport.sockets import Address
    from riclab.experiments import plan
    from riclab.notation import parse_settings
    from riclab.runs.local import build_simulator
    from riclab.serving import serve_endpoint

    configure_logging(log_level)
    address = Address.parse(ric)
    job = plan(scenario, parse_settings(settings or []), trace, seed=seed)
    run_until_signalled(serve_endpoint(build_simulator(job, endless=trace is None), address, keys))


@app.command("app")
def xapp(
    entry: Annotated[str, Argument(metavar="APP", help="NAME or FILE.py, optionally with :key=value,key=value.")],
    ric: options.Ric = "127.0.0.1:4560",
    seed: options.Seed = 0,
    keys: options.Keys = None,
    log_level: options.LogLevel = "info",
) -> None:
    """An app."""
    import asyncio

    from ric.sdk.host import XAppHost
    from ric.transport.pump import run_until_signalled
    from ric.transport.sockets import Address
    from riclab.notation import parse_entry
    from riclab.runs.job import cast_apps
    from riclab.serving import serve_endpoint

    configure_logging(log_level)
    address = Address.parse(ric)
    hosts = [XAppHost(configured, seed) for _, configured in cast_apps(parse_entry(entry))]

    async def serve_all() -> None:
        await asyncio.gather(*(serve_endpoint(host, address, keys) for host in hosts))

    run_until_signalled(serve_all())
