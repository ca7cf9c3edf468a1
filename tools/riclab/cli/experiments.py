"""`riclab run`, `compare` and `repeat`."""

import atexit
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import riclab
from riclab.cli import options
from riclab.cli.streams import apps_print_to_stderr
from riclab.cli.trace import trace_file
from riclab.cli.view import listen, show_in_browser
from riclab.logs import configure_logging

Jobs = Annotated[int | None, Option(help="Runs at a time. All cores by default.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this dask.distributed scheduler.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Save runs here as they finish, and write a report.")]
Kpis = Annotated[list[Path] | None, Option("--kpi", metavar="FILE.py", help="A file with KPIs of your own.")]


def compare(
    scenario: options.Scenario = "urban-ring",
    apps: options.Apps = None,
    seeds: Annotated[int, Option(help="How many seeds each app runs on.")] = 30,
    first_seed: Annotated[int, Option(help="The first of them.")] = 0,
    site_seeds: Annotated[
        int, Option(min=1, help="Run the seeds on so many draws of the shadowing, and pool them.")
    ] = 1,
    settings: options.Settings = None,
    sweep: Annotated[
        list[str] | None,
        Option(metavar="KEY=V1,V2", help="Values to try: of a scenario key, of APP:control, or of scenario itself."),
    ] = None,
    kpis: Kpis = None,
    rank_by: Annotated[str | None, Option(metavar="KPI", help="What decides, in place of the scenario's KPI.")] = None,
    limits: Annotated[
        list[str] | None,
        Option(
            "--limit", metavar="'KPI<=X'", help="What an app must keep to win, in place of the scenario's; or none."
        ),
    ] = None,
    trace: options.Trace = None,
    columns: options.Columns = None,
    altitude_m: options.Altitude = None,
    transport: options.Transport = "inproc",
    app_timeout_s: options.AppTimeout = 30,
    jobs: Jobs = None,
    cluster: Cluster = None,
    out: Out = None,
    log_level: options.LogLevel = "warning",
    as_json: options.Json = False,
) -> None:
    """Run each app alone on the same seeds, and compare them. Without --app, the scenario's usual apps run."""
    from riclab.notation import parse_sweep

    study = partial(
        riclab.compare,
        scenario,
        apps or None,
        seeds=seeds,
        first_seed=first_seed,
        site_seeds=site_seeds,
        settings=options.parsed(settings),
        sweep=parse_sweep(sweep or []),
        kpis=kpis or (),
        rank_by=rank_by,
        limits=[] if limits == ["none"] else limits or None,
        trace=trace_file(trace, columns, altitude_m),
        transport=transport,
        app_timeout_s=app_timeout_s,
        log_level=log_level,
    )
    _log_as(log_level)
    _show_study(study, jobs, cluster, out, as_json)


def repeat(
    manifest: Annotated[Path, Argument(help="A study's folder, or its manifest.json.")],
    jobs: Jobs = None,
    cluster: Cluster = None,
    out: Out = None,
    as_json: options.Json = False,
) -> None:
    """Run a saved study again, and fail unless every KPI is the same."""
    _log_as("warning")
    _show_study(partial(riclab.repeat, manifest), jobs, cluster, out, as_json)
    print("Every KPI of every run equals the saved study's.", file=sys.stderr)


def _show_study(
    study: Callable[..., "riclab.Comparison"], jobs: int | None, cluster: str | None, out: Path | None, as_json: bool
) -> None:
    """If some runs fail, the others are shown before the error."""
    from riclab.cli.tables import show_comparison

    def show(comparison: riclab.Comparison) -> None:
        print(comparison.model_dump_json()) if as_json else show_comparison(comparison)
        if out:
            print(f"Report: {(out / 'report.html').resolve()}", file=sys.stderr if as_json else sys.stdout)

    try:
        with (
            _if_interrupted(out, f"The same command resumes the study in {out}."),
            apps_print_to_stderr(),
            _progress_bar(may_prompt=jobs == 1) as progress,
        ):
            comparison = study(jobs=jobs, cluster=cluster, out=out, progress=progress)
    except riclab.StudyError as error:
        if any(row.ranked for row in error.comparison.apps):
            show(error.comparison)
        raise
    show(comparison)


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
    kpis: Kpis = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write the run's five frames here, as Parquet.")] = None,
    overwrite: options.Overwrite = False,
    view: Annotated[bool, Option("--view", help="Afterwards, open the run in a browser, until Ctrl-C.")] = False,
    http_port: Annotated[int, Option(min=0, max=65535, help="The port for --view. 0 takes a free one.")] = 0,
    log_level: options.LogLevel = "info",
    as_json: options.Json = False,
) -> None:
    """Run the apps together, once. Without --app, a3 runs."""
    _import_simulator()
    from riclab.cli.tables import show_run

    _log_as(log_level)
    listening = listen(http_port) if view else None
    with _if_interrupted(record, f"What was recorded so far is in {record}.partial."), apps_print_to_stderr():
        result = riclab.run(
            scenario,
            apps or "a3",
            seed=seed,
            settings=options.parsed(settings),
            trace=trace_file(trace, columns, altitude_m),
            transport=transport,
            app_timeout_s=app_timeout_s,
            record=record,
            frames=view,
            kpis=kpis or (),
            out=out,
            overwrite=overwrite,
            log_level=log_level,
        )
    print(result.model_dump_json()) if as_json else show_run(result)
    if listening:
        show_in_browser(result, listening)


@cache
def _import_simulator() -> None:
    """Imports make objects that last. Searching those for garbage, again and again, takes a sixth of a short run."""
    gc.disable()
    try:
        _compile_ahead()
        import_module("riclab.experiments")
        gc.freeze()
    finally:
        gc.enable()


def _compile_ahead() -> None:
    """The first time after installing, have a second core compile half of the simulator's kernels."""
    from e2sim.ran.compiled import start_numba
    from ric_schemas.kernels import awaits_compilation
    from riclab.child_process import ChildProcess, cores

    if cores() > 1 and awaits_compilation(start_numba):
        atexit.register(ChildProcess("e2sim.ran.compile_ahead").stop)


def _log_as(apps_level: str) -> None:
    """Below warnings, `--log-level` is for apps alone: the platform and its libraries would drown them out."""
    configure_logging("error" if apps_level == "error" else "warning", once=True)


@contextmanager
def _if_interrupted(output: Path | None, advice: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("Interrupted.", advice if output else "Nothing was saved.", file=sys.stderr)
        raise


@contextmanager
def _progress_bar(may_prompt: bool) -> Iterator[Callable[[int, int], None]]:
    """With `may_prompt`, the bar is drawn only as a run ends, and leaves the terminal to a debugger meanwhile."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True)
    columns = "Runs", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    bar = Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        auto_refresh=not may_prompt,
        redirect_stdout=not may_prompt,
    )
    task = bar.add_task("", total=None)

    def update(done: int, total: int) -> None:
        is_first = bar.tasks[0].total is None
        if is_first and done:
            print(f"Resuming the study: {done} of its {total} runs are already saved.", file=sys.stderr)
        # Not before, since preparation steps have bars of their own.
        bar.start()
        bar.update(task, completed=done, total=total, refresh=may_prompt)
        if may_prompt:
            console.show_cursor()

    try:
        yield update
    finally:
        bar.stop()
