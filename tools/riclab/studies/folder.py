"""A study's folder: the saved runs, and the files that are written from them."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ric_schemas.errors import InputError
from riclab.outputs import output_file
from riclab.results import Comparison
from riclab.studies import manifest, store
from riclab.studies.design import Cell, Design
from riclab.watching import Observation

OUTPUTS = (manifest.FILE_NAME, "comparison.json", "runs.parquet", "runs.csv", "report.html", "figures")


def claim_folder(folder: Path, resume: bool) -> None:
    """Only a study that is resumed has its files replaced. A repeat would replace the results that it is to check."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out {folder}: {error.strerror}") from None
    if resume and (folder / store.FILE_NAME).exists():
        return
    for name in OUTPUTS:
        if (folder / name).exists():
            cause = "is not from a study that can be resumed" if resume else "a repeat replaces nothing"
            raise InputError(f"{folder / name} exists, and {cause}; choose another --out")


def write_outputs(
    folder: Path, design: Design, cells: Sequence[Cell], comparison: Comparison, observations: Mapping[str, Observation]
) -> None:
    description = manifest.Manifest.of(design, cells, comparison, folder)
    # An interruption must not leave an earlier page beside the new results.
    (folder / "report.html").unlink(missing_ok=True)
    with output_file(folder / manifest.FILE_NAME, overwrite=True) as draft:
        draft.write_text(description.model_dump_json(indent=1), encoding="utf-8")
    with output_file(folder / "comparison.json", overwrite=True) as draft:
        draft.write_text(comparison.model_dump_json(), encoding="utf-8")

    with _without_garbage_collection():
        from riclab.report.frames import write_runs
        from riclab.report.gallery import Gallery
        from riclab.report.page import write_page

        write_runs(comparison, folder)
        write_page(folder, comparison, Gallery(comparison, cells, observations), description)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Loading and using matplotlib makes so many objects that searching them for cycles takes a sixth of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
