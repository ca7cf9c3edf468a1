"""Writes a study's page and its figures."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from riclab.outputs import output_file
from riclab.report.answer import answer
from riclab.report.gallery import Exhibit, Gallery
from riclab.report.markup import render
from riclab.report.metrics import describe
from riclab.results import Comparison, Failure
from riclab.studies.design import Cell
from riclab.studies.manifest import Manifest

_UNFINISHED = Exhibit("kpis", "KPIs", "The figures were not finished. Run the study again with the same --out.")


def write_page(folder: Path, comparison: Comparison, cells: Sequence[Cell], manifest: Manifest) -> None:
    gallery, verdict = Gallery(comparison, cells), answer(comparison)
    failures: dict[tuple[str, str], list[Failure]] = {}
    for failure in comparison.failures:
        failures.setdefault((failure.name, describe(failure.point)), []).append(failure)

    def write(exhibits: Sequence[Exhibit]) -> None:
        page = render(
            "report.html",
            comparison,
            answer=verdict,
            exhibits=[(exhibit, b64encode(exhibit.svg).decode()) for exhibit in exhibits],
            first_point=gallery.point,
            notes=[*comparison.notes, *gallery.notes],
            failures=list(failures.values()),
            manifest=manifest,
        )
        with output_file(folder / "report.html", overwrite=True) as draft:
            draft.write_text(page, encoding="utf-8", errors="replace")

    # The figures run users' apps in this process. Whatever those do to it, the answer is already on disk.
    write([_UNFINISHED])
    write(gallery.save(folder / "figures"))
