"""Writes a study's page and its figures."""

from base64 import b64encode
from pathlib import Path

from riclab.outputs import output_file
from riclab.report.answer import answer
from riclab.report.gallery import Gallery
from riclab.report.markup import render
from riclab.results import Comparison, Failure, describe
from riclab.studies.manifest import Manifest


def write_page(folder: Path, comparison: Comparison, gallery: Gallery, manifest: Manifest) -> None:
    failures: dict[tuple[str, str], list[Failure]] = {}
    for failure in comparison.failures:
        failures.setdefault((failure.name, describe(failure.point)), []).append(failure)

    page = render(
        "report.html",
        comparison,
        answer=answer(comparison),
        exhibits=[(exhibit, b64encode(exhibit.svg).decode()) for exhibit in gallery.save(folder / "figures")],
        first_point=gallery.point,
        notes=[*comparison.notes, *gallery.notes],
        failures=list(failures.values()),
        manifest=manifest,
    )
    with output_file(folder / "report.html", overwrite=True) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
