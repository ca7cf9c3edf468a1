"""`riclab prepare`, `riclab train` and `riclab oracle`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import riclab
from riclab.cli import options
from riclab.logs import configure_logging

App = Annotated[str, Argument(metavar="APP", help="NAME or FILE.py, optionally with :key=value,key=value.")]


def prepare(
    app: App,
    scenario: options.Scenario = "urban-ring",
    settings: options.Settings = None,
    out: Annotated[Path | None, Option("--out", "-o", metavar="FILE", help="Copy the model to this new file.")] = None,
) -> None:
    """Fit an app to a scenario, and print the path to give as model=PATH."""
    from riclab.notation import parse_settings

    configure_logging("warning", once=True)
    print(riclab.prepare(app, scenario, settings=parse_settings(settings or []), out=out))


def train(
    app: App,
    scenario: Annotated[str | None, Argument(help="A built-in scenario or a TOML file. Apps have a default.")] = None,
    seed: Annotated[int, Option(help="Draws the first weights and the training runs.")] = 0,
    settings: options.Settings = None,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="DIR", help="A new folder; APP-seedN by default.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the checkpoint in that folder.")] = False,
    start_from: Annotated[Path | None, Option("--from", metavar="MODEL", help="Fine-tune this model.")] = None,
) -> None:
    """Train an app's network, with checkpoints and learning curves."""
    from riclab.cli.tables import show, table
    from riclab.notation import parse_settings

    configure_logging("warning", once=True)
    changes = parse_settings(settings or [])
    training = riclab.train(app, scenario, seed=seed, settings=changes, out=out, resume=resume, start_from=start_from)
    rows = [
        (name, str(len(points)), *(f"{value:.4g}" for _, value in (points[0], points[len(points) // 2], points[-1])))
        for name, points in training.curves.items()
    ]
    show(table(["Curve", "Points", "First", "Halfway", "Last"], rows))
    show(*(f"Wrote {path}" for path in sorted(training.folder.iterdir())))
