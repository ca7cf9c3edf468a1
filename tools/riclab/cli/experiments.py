"""`riclab run` and `riclab compare`."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Annotated

from typer import Option

import riclab
from riclab.cli import options
from riclab.cli.trace import trace_file
from riclab.logs import configure_logging


def compare(
    scenario: options.Scenario = "urban-ring",
    apps: options.Apps = None,
    seeds: Annotated[int, Option(help="How many seeds each app runs on.")] = 30,
    first_seed: Annotated[int, Option(help="The first of them.")] = 0,
    jobs: Annotated[int | None, Option(help="Runs at a time. All cores by default.")] = None,
    settings: options.Settings = None,
    trace: options.Trace = None,
    columns: options.Columns = None,
    altitude_m: options.Altitude = None,
    transport: options.Transport = "inproc",
    app_timeout_s: options.AppTimeout = 30,
    as_json: options.Json = False,
) -> None:
    """Run each app alone on the same seeds, and compare them."""
    from riclab.cli.tables import show_comparison
    from riclab.experiments import DEFAULT_APPS
    from riclab.notation import parse_settings

    configure_logging("warning", once=True)
    with apps_print_to_stderr(), _progress_bar() as progress:
        comparison = riclab.compare(
            scenario,
            apps or DEFAULT_APPS,
            seeds=seeds,
            first_seed=first_seed,
            jobs=jobs,
            settings=parse_settings(settings or []),
            trace=trace_file(trace, columns, altitude_m),
            transport=transport,
            app_timeout_s=app_timeout_s,
            progress=progress,
        )
    print(comparison.model_dump_json()) if as_json else show_comparison(comparison)


def run(
    scenario: options.Scenario = "urban-ring",
    apps: options.Apps = None,
    seed: options.Seed = 0,
    settings: options.Settings = None,
    trace: options.Trace = None,
    columns: options.Columns = None,
    altitude_m: options.Altitude = None,
    transport: options.Transport = "inproc",
    app_timeout_s: options.AppTimeout = 30,
    record: options.Record = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Run the apps together, once. Without --app, a3 runs."""
    from riclab.cli.tables import show_run
    from riclab.notation import parse_settings

    configure_logging("warning", once=True)
    with apps_print_to_stderr():
        result = riclab.run(
            scenario,
            apps or "a3",
            seed=seed,
            settings=parse_settings(settings or []),
            trace=trace_file(trace, columns, altitude_m),
            transport=transport,
            app_timeout_s=app_timeout_s,
            record=record,
            overwrite=overwrite,
        )
    print(result.model_dump_json()) if as_json else show_run(result)


@contextmanager
def apps_print_to_stderr() -> Iterator[None]:
    """Standard output is for the result alone, whether an app writes from Python or from a C library."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True)
    columns = "Runs", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("", total=None)

    def update(done: int, total: int) -> None:
        # Not before, since preparation steps have bars of their own.
        bar.start()
        bar.update(task, completed=done, total=total)

    try:
        yield update
    finally:
        bar.stop()
