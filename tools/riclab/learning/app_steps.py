"""Surrounds an app's own preparation or training with a progress bar, and reports its failure as the app's."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ric_schemas.errors import AppError, RiclabError


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, float], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def app_step(title: str) -> Iterator[Callable[[float, float], None]]:
    try:
        with progress_bar(title) as on_progress:
            yield on_progress
    except RiclabError:
        raise
    except Exception as error:
        raise AppError(f"{title} failed:\n{''.join(traceback.format_exception(error)).rstrip()}") from None
