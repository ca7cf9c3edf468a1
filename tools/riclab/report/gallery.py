"""Decides which figures a study gets, and saves them. One that fails leaves a note in its place."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ric_schemas.errors import InputError
from riclab.report import charts, scenes
from riclab.report.drawing import Chart, Empty, Look, house_style, save
from riclab.report.metrics import by_point, describe, labels, short, yardstick
from riclab.report.observing import Observation, observe, shortened
from riclab.results import Comparison, EntryResult
from riclab.runs.job import Job
from riclab.studies.design import Cell

log = logging.getLogger("riclab")

MAX_APPS = 20
MAX_INLINE_BYTES = 6_000_000
"""Of all figures. Base64 adds a third, and the page must stay under 10 MB."""
_OURS = re.compile(r"(kpis|trade-offs|throughput|modes|map|one-ue|decision-time|sweep-\d+)\.(svg|pdf)")


class Exhibit(NamedTuple):
    name: str
    heading: str
    caption: str
    """Without a figure, why there is none."""
    saved: bool = False
    svg: bytes = b""


class Gallery:
    """All figures but the sweep's are of the first point."""

    def __init__(self, comparison: Comparison, cells: Sequence[Cell]) -> None:
        self.notes: list[str] = []
        label = labels(comparison)
        labelled = tuple(row.model_copy(update={"name": label[row.name]}) for row in comparison.apps)
        self._comparison = comparison = comparison.model_copy(update={"apps": labelled})
        self.point, rows = next(iter(by_point(comparison).items()))
        self._rows = rows[:MAX_APPS]
        self._jobs = {label.get(cell.name): cell.job for cell in cells if describe(cell.point) == self.point}
        if len(rows) > MAX_APPS:
            self.notes.append(f"Figures show the first {MAX_APPS} of {len(rows)} apps.")

    def save(self, folder: Path) -> list[Exhibit]:
        try:
            folder.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: {error.strerror}") from None
        exhibits, inline_bytes = [], 0
        for name, heading, draw in self._plan():
            with house_style():
                exhibit = _exhibit(folder, name, heading, draw)
            fits = inline_bytes + len(exhibit.svg) <= MAX_INLINE_BYTES
            inline_bytes += fits * len(exhibit.svg)
            exhibits.append(exhibit if fits else exhibit._replace(svg=b"", caption="It is too large for this page."))
        saved = {exhibit.name for exhibit in exhibits if exhibit.saved}
        for path in list(folder.iterdir()):
            if _OURS.fullmatch(path.name) and path.stem not in saved and path.is_file():
                path.unlink()
        return exhibits

    def _plan(self) -> Iterator[tuple[str, str, Callable[[], Chart]]]:
        everything, measure = self._comparison.apps, yardstick(self._comparison)
        rows = [*self._rows, *(row for row in everything if not row.ranked)]
        names = dict.fromkeys(row.name for row in (*rows, *everything))
        looks = {name: Look.nth(index) for index, name in enumerate(names)}
        drawn = set(list(names)[:MAX_APPS])
        swept = [row for row in everything if row.ranked and row.name in drawn]

        yield "kpis", "KPIs", partial(charts.kpis, rows, looks, measure)
        for number, key in enumerate(rows[0].point, start=1):
            yield f"sweep-{number}", f"Sweep of {key}", partial(charts.sweep, swept, looks, measure, key)
        yield "trade-offs", "Trade-offs", partial(charts.trade_offs, rows, looks, measure)

        job = self._job(rows[0])
        seen = self._watch()

        def scene(draw: Callable[[], Chart]) -> Chart:
            if not seen:
                raise Empty("No run could be watched; see the notes.")
            if not len(next(iter(seen.values())).first_cell):
                raise Empty("These runs have no UEs.")
            return draw()

        yield "throughput", "Throughput over UEs", partial(scene, partial(scenes.throughput, seen, looks, job))
        yield "modes", "Mobility modes", partial(charts.modes, rows, looks)
        yield "map", "Where handovers and failures happen", partial(scene, partial(scenes.event_map, seen, job))
        yield "one-ue", "One UE over time", partial(scene, partial(scenes.one_ue, seen, job))
        run_s = self._jobs[rows[0].name].end_ms / 1000
        yield "decision-time", "Decision time", partial(charts.decision_time, rows, looks, run_s)

    def _watch(self) -> dict[str, Observation]:
        """A run that failed in the study is never made again here, where it could take this process with it."""
        seen, seed = {}, self._comparison.seeds[self._seed_index]
        for row in self._rows:
            try:
                if row.kpis["handovers"].values[self._seed_index] is None:
                    raise Empty(f"it failed on seed {seed}")
                seen[row.name] = observe(self._job(row))
            except Exception as error:
                self.notes.append(f"{short(row.name)} is missing from the figures of single runs: {short(error, 300)}")
        return seen

    @cached_property
    def _seed_index(self) -> int:
        """The first seed of those on which most entries ran."""
        ran = np.array([row.kpis["handovers"].values for row in self._rows], float)
        return int(np.isfinite(ran).sum(axis=0).argmax())

    def _job(self, row: EntryResult) -> Job:
        return shortened(self._jobs[row.name].model_copy(update={"seed": self._comparison.seeds[self._seed_index]}))


def _exhibit(folder: Path, name: str, heading: str, draw: Callable[[], Chart]) -> Exhibit:
    try:
        figure, caption = draw()
        return Exhibit(name, heading, caption, saved=True, svg=save(figure, folder / name))
    except Empty as reason:
        return Exhibit(name, heading, str(reason))
    except Exception as error:
        log.warning("the figure %s was not drawn: %r", name, error)
        return Exhibit(name, heading, f"This figure could not be drawn: {short(error, 300)}")
