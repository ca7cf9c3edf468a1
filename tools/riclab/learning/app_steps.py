"""Surrounds an app's own preparation or training with a progress bar, and reports its failure as the app's."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ric_schemas.errors import AppError, RiclabError


@contextmanager
def app_step(app_name: str, title: str) -> Iterator[Callable[[float, float], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=None)
        try:
            yield lambda done, total: bar.update(task, completed=done, total=total)
        except RiclabError:
            raise
        except Exception as error:
            frames = error.__traceback__ and error.__traceback__.tb_next
            text = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
            raise AppError(f"{title}: app {app_name} raised:\n{text}") from None
