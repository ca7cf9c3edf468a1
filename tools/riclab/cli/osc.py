"""`riclab osc`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from riclab.cli import options
from riclab.logs import configure_logging

PASS_ARGUMENTS_ON = {"allow_interspersed_args": False}


def osc(
    file: Annotated[Path, Argument(metavar="FILE.py", help="An xApp that imports lib.xAppBase.")],
    arguments: Annotated[list[str] | None, Argument(metavar="[ITS ARGUMENTS]...", help="Passed on as typed.")] = None,
    ric: options.Ric = "127.0.0.1:4560",
    name: Annotated[str | None, Option(help="To register under, in place of the file's name and process id.")] = None,
    priority: Annotated[int, Option(help="Higher wins when apps control the same UE.")] = 0,
    keys: options.Keys = None,
    log_level: options.LogLevel = "info",
) -> None:
    """Run an xApp written for srsRAN's oran-sc-ric, unchanged, against `riclab up srsran-lab`.

    Options before FILE.py are riclab's, and all after it are the xApp's.
    """
    from riclab.osc.script import run_script

    configure_logging(log_level)
    run_script(file, arguments or [], ric=ric, name=name, priority=priority, keys=keys)
